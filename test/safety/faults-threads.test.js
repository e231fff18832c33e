const { runNode } = require('./support/child');
const { sanitized } = require('./support/footprint');

// A thread's stack has this size by default, which is far more than the program leaves free.
const launcher = ['prlimit', `--stack=${2 ** 30}`];

const scenarios = [
  'dispose() after running out of memory',
  'a long copy',
  'a synchronous copy',
  'a wait for an event',
];

// A sanitizer needs terabytes of address space. The driver has threads of its own to fail on.
(sanitized ? describe.skip : describe).each(['cpu', 'simulated'])(
  'when no thread can start [%s]',
  (name) => {
    describe.each(['before', 'after'])('from %s the device opens', (when) => {
      test.each(scenarios)('%s goes on, or fails with a CudaError', async (scenario) => {
        const child = await runNode(
          [require.resolve('./programs/no-threads'), name, when, scenario],
          { launcher },
        );
        expect(child).toEqual({
          status: 0,
          stdout: expect.stringMatching(/^(done|refused)\n$/),
          stderr: '',
        });
      });
    });
  },
);
