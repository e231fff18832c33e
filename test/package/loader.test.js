// Each case loads a copy of the package whose addon is missing or unfit.
const { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { dirname, join } = require('node:path');
const { runNode } = require('../safety/support/child');

const SYSTEM = `${process.platform}-${process.arch}`;
const PREBUILT = `prebuilds/${SYSTEM}/cuda_memcpy3d.node`;
const COMPILE = 'run "npx cuda-memcpy3d build"';

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'loader-'));
  for (const name of ['package.json', 'dist']) {
    cpSync(join(__dirname, '../..', name), join(folder, name), { recursive: true });
  }
});
afterEach(() => rmSync(folder, { recursive: true }));

function plant(file) {
  mkdirSync(dirname(join(folder, file)), { recursive: true });
  writeFileSync(join(folder, file), 'not a library');
}

const run = (args, addon = '') => runNode(args, { env: { CUDA_MEMCPY3D_ADDON: addon } });

test.each([
  ['an install from git', 'README.md', ['installed from source', COMPILE]],
  ['another system', 'prebuilds/aix-ppc64/x', [`no prebuilt addon for ${SYSTEM}`, COMPILE]],
  ['a prebuilt addon that does not load', PREBUILT, ['glibc 2.28', COMPILE]],
  ['a build that does not load', 'build/Release/cuda_memcpy3d.node', ['another system, delete']],
])('the error for %s gives its remedy', async (_, file, phrases) => {
  plant(file);
  const { stderr } = await run([folder]);
  for (const phrase of ['ERR_UNSUPPORTED', ...phrases]) expect(stderr).toContain(phrase);
});

test('where addons are forbidden, the error names the flag', async () => {
  plant(PREBUILT);
  const { stderr } = await run(['--no-addons', folder]);
  expect(stderr).toContain('--allow-addons');
  expect(stderr).not.toContain(COMPILE);
});

test('a wrong CUDA_MEMCPY3D_ADDON is named', async () => {
  const { stderr } = await run([folder], join(folder, 'absent.node'));
  expect(stderr).toContain('unset CUDA_MEMCPY3D_ADDON');
});

test('the command line starts without an addon', async () => {
  const { stdout } = await run([join(folder, 'dist/cli/main.js'), '--help']);
  expect(stdout).toContain('cuda-memcpy3d build');
});
