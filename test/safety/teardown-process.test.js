const { describeDevices } = require('../support/devices');
const { runNode } = require('./support/child');

const uncaught = {
  status: 1,
  stderr: expect.stringMatching(/catches this[\s\S]*Node\.js v.*\s+$/),
};

const endings = {
  idle: { status: 0 },
  natural: { status: 0, stdout: 'all copies ended\n' },
  'exit at once': { status: 7 },
  'exit mid-way': { status: 7 },
  'exit with a held stream': { status: 7 },
  'exit while promises settle': { status: 7 },
  'copies from an exit listener': { status: 0 },
  'uncaught exception': uncaught,
  'unhandled rejection': uncaught,
};

describeDevices('the end of a process', ({ name }) => {
  test.each(Object.entries(endings))('%s', async (ending, expected) => {
    const child = await runNode([require.resolve('./programs/ending'), name, ending]);
    expect(child).toEqual({ stdout: '', stderr: '', ...expected });
  });

  test('after workers, the only ones to load the addon, were terminated', async () => {
    const child = await runNode([require.resolve('./programs/terminate-workers'), name]);
    expect(child).toEqual({ status: 0, stdout: 'all workers ended\n', stderr: '' });
  });
});
