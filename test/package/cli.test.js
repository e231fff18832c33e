const { spawnSync } = require('node:child_process');
const path = require('node:path');
const { listDevices } = require('cuda-memcpy3d');
const { bin, version } = require('../../package.json');

const CLI = path.join(__dirname, '../..', bin['cuda-memcpy3d']);
const RATE = /^ {2}\w+ → \w+ +\d+\.\d GB\/s$/gm;

function run(args, env = {}) {
  return spawnSync(process.execPath, [CLI, ...args], {
    encoding: 'utf8',
    env: { ...process.env, ...env },
  });
}

test('without a GPU, info gives the reason and measures the CPU device', () => {
  const { status, stdout } = run(['info'], { CUDA_VISIBLE_DEVICES: '' });
  expect(stdout).toContain(`cuda-memcpy3d ${version}`);
  expect(stdout).toMatch(/^cuda:0 is not usable \(ERR_NO_DEVICE\): \S+/m);
  expect(stdout).toMatch(/^cpu: .+ GiB free$/m);
  expect(stdout.match(RATE)).toHaveLength(5);
  expect(status).toBe(0);
});

const gpus = listDevices();
(gpus.length > 0 ? test : test.skip)('info gives the driver and the rates of every GPU', () => {
  const { status, stdout } = run(['info']);
  expect(stdout).toMatch(/^CUDA driver: .*\d+\.\d+/m);
  for (const { ordinal, name } of gpus) expect(stdout).toContain(`cuda:${ordinal}: ${name}`);
  expect(stdout.match(RATE)).toHaveLength(5 * gpus.length);
  expect(status).toBe(0);
});

test.each([
  ['cuda:999', 'ERR_NO_DEVICE'],
  ['abacus', 'ERR_INVALID_ARGUMENT'],
])('info %s fails with %s', (name, code) => {
  const { status, stdout } = run(['info', name]);
  expect(stdout).toContain(`${name} is not usable (${code})`);
  expect(status).toBe(1);
});

test.each([
  [['--help'], 'stdout', 0],
  [[], 'stderr', 2],
  [['copy'], 'stderr', 2],
  [['info', 'cpu', 'cpu'], 'stderr', 2],
])('the arguments %j print the usage on %s', (args, stream, status) => {
  expect(run(args)).toMatchObject({ status, [stream]: expect.stringMatching(/^Usage: /) });
});
