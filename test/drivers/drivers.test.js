const { execFileSync } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { runNode } = require('../safety/support/child');
const { hasGpu } = require('../support/devices');
const { besideLibraries, otherGpus } = require('./scenarios');

async function expectToPass(name, env, program = './scenarios') {
  const outcome = await runNode([require.resolve(program), name], { env, timeout: 300_000 });
  expect(outcome).toEqual({ status: 0, stdout: 'passed\n', stderr: '' });
}

/** Programs of scenarios, as support.js describes them. */
const PROGRAMS = ['./compiling', './releasing', './exporting'];

function testPrograms(groups, driverEnv) {
  for (const program of PROGRAMS) {
    const scenarios = groups.flatMap((group) => Object.entries(require(program)[group] ?? {}));
    for (const [name, { env }] of scenarios) {
      test(name, () => expectToPass(name, { ...driverEnv(), ...env }, program));
    }
  }
}

const TRITON =
  'the Triton example lends its volume to a server, and takes it back after an error too';

async function expectTritonToWork(env) {
  const { stdout, stderr } = await runNode([require.resolve('../examples/triton-stand-in')], {
    env,
  });
  expect([stderr, ...stdout.split('\n')]).toEqual([
    '',
    'The output ends with 524282 524284 524286',
    '0 regions are left',
    expect.stringMatching(/answered 400.*unknown model absent/),
    '0 regions are left',
    '',
  ]);
}

(hasGpu ? describe : describe.skip)('the driver [cuda]', () => {
  for (const name of Object.keys(besideLibraries)) {
    // Under compute-sanitizer, unloading a module ends a capture, even in a program that does no more.
    const isSkipped = process.env.COMPUTE_SANITIZER && name.includes('wait for an idle GPU');
    (isSkipped ? test.skip : test)(name, () => expectToPass(name));
  }
  testPrograms(['onAnyDriver'], () => ({}));
  test(TRITON, () => expectTritonToWork());
});

(process.platform === 'linux' ? describe : describe.skip)('a stand-in for the driver', () => {
  let folder;

  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'stand-in-'));
    const flags = '-std=c++20 -O1 -shared -fPIC -fno-strict-aliasing -ffp-contract=off -Icpp';
    const sources = [
      'test/drivers/stand-in.cpp',
      'cpp/backend/allocation.cpp',
      'cpp/backend/array_shape.cpp',
      'cpp/base/tuning.cpp',
      'cpp/platform/threads.cpp',
      'cpp/platform/posix/threads.cpp',
    ];
    const output = [
      '-Wl,-Bsymbolic',
      '-Wl,-soname,libcuda.so.1',
      '-o',
      join(folder, 'libcuda.so.1'),
    ];
    execFileSync('c++', [...flags.split(' '), ...sources, ...output], {
      cwd: join(__dirname, '../..'),
      env: { ...process.env, LD_PRELOAD: '' },
    });
  }, 300_000);

  afterAll(() => rmSync(folder, { recursive: true }));

  test.each([...Object.keys(besideLibraries), ...Object.keys(otherGpus)])('%s', (name) =>
    expectToPass(name, { LD_LIBRARY_PATH: folder, ...otherGpus[name]?.[0] }),
  );
  testPrograms(['onAnyDriver', 'onStandIn'], () => ({ LD_LIBRARY_PATH: folder }));
  test(TRITON, () => expectTritonToWork({ LD_LIBRARY_PATH: folder }));
});
