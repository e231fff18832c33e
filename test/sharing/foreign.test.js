const { spawnSync } = require('node:child_process');
const { hasGpu } = require('../support/devices');
const { titles } = require('./support/foreign-scenarios');

(hasGpu ? describe : describe.skip)('beside the driver called through koffi [cuda]', () => {
  let child;
  let outcomes;

  beforeAll(() => {
    const args = ['--expose-gc', require.resolve('./support/foreign-scenarios')];
    const options = { encoding: 'utf8', timeout: 30_000, killSignal: 'SIGKILL' };
    child = spawnSync(process.execPath, args, options);
    const lines = child.stdout.split('\n').filter((line) => line.startsWith('["'));
    outcomes = new Map(lines.map((line) => JSON.parse(line)));
  });

  test.each(titles)('%s', (title) => {
    expect(outcomes.get(title) ?? `not finished: ${child.signal} ${child.stderr}`).toBe('passed');
  });

  test('the process ends cleanly', () => {
    expect([child.status, child.signal]).toEqual([0, null]);
  });
});
