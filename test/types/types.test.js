const { spawnSync } = require('node:child_process');

test('the declarations accept and refuse what test/types says', () => {
  const tsc = require.resolve('typescript/bin/tsc');
  const { status, stdout, stderr } = spawnSync(process.execPath, [tsc, '-p', __dirname], {
    encoding: 'utf8',
  });
  expect(stdout + stderr).toBe('');
  expect(status).toBe(0);
});
