const fs = require('node:fs');
const { dirname } = require('node:path');
const { runNode } = require('../safety/support/child');
const { expectBytes, noise } = require('../support/bytes');
const { describeDevices } = require('../support/devices');
const { disk, preloadBadDisk } = require('./support/bad-disk');

preloadBadDisk();

const BYTES = noise(3 * 2 ** 20);
const printed = (...lines) => ({ status: 0, stdout: `${lines.join('\n')}\n`, stderr: '' });

const run = (deviceName, scenario, path, ...launcher) =>
  runNode([require.resolve('./programs/fault'), deviceName, scenario, path], { launcher });

describeDevices('files and the process', ({ name }) => {
  test('process.exit() does not wait for a stalled read', async () => {
    const child = await run(name, 'exit in mid-read', disk('stalled', BYTES).path);
    expect(child).toEqual({ status: 7, stdout: '', stderr: '' });
  });

  test('a killed saveNpy leaves the old file whole', async () => {
    const { path } = disk('stalled', BYTES);
    expect(await run(name, 'killed in mid-save', path)).toMatchObject({ status: 'SIGKILL' });
    expectBytes(fs.readFileSync(path), BYTES);
  });

  test('a limit on the size of files', async () => {
    const { folder, path } = disk('sound', BYTES);
    const child = await run(name, 'no room', path, 'prlimit', `--fsize=${2 ** 20}`);
    const refusals = [path, path, `${folder}/new`].map((file) => `CudaError EFBIG ${file}`);
    expect(child).toEqual(printed(...refusals));
    expect(fs.readdirSync(folder)).toEqual(['file']);
    expect(fs.statSync(path).size).toBe(BYTES.length);
  });
});

test('a protected file is neither opened nor replaced', async () => {
  const { folder, path } = disk('sound', 'old');
  for (const open of [process.env.DISKS, dirname(folder), folder]) fs.chmodSync(open, 0o777);
  fs.chmodSync(path, 0);
  const child = await run('cpu', 'no permission', path);
  expect(child).toEqual(printed(...Array(3).fill(`CudaError EACCES ${path}`)));
  expect(fs.readdirSync(folder)).toEqual(['file']);
  expect(fs.statSync(path).size).toBe(3);
});

test('forgotten files do not use up a low limit of descriptors', async () => {
  const { path } = disk('sound', 'bytes');
  expect(await run('cpu', 'forgotten files', path, 'prlimit', '--nofile=256')).toEqual(
    printed('done'),
  );
});
