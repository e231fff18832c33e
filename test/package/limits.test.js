// Each case runs in a process that is shown a machine of 64 cores, and a container's limits.
const { totalmem } = require('node:os');
const { runNode } = require('../safety/support/child');

const MIB = 2 ** 20;

/** Runs in the child, before the library is loaded. */
function pretend({ files = {}, memoryLimit = 0 }) {
  const fs = require('node:fs');
  const { readFileSync } = fs;
  fs.readFileSync = (path, ...rest) =>
    files[path] ?? readFileSync(/^\/(sys|proc)\//.test(path) ? '/absent' : path, ...rest);
  require('node:os').availableParallelism = () => 64;
  process.constrainedMemory = () => memoryLimit;
}

function evaluateIn(container, expression) {
  return runNode(['--print', `(${pretend})(${JSON.stringify(container)}); ${expression}`]);
}

const v1 = (quota) => ({
  '/sys/fs/cgroup/cpu/cpu.cfs_quota_us': `${quota}\n`,
  '/sys/fs/cgroup/cpu/cpu.cfs_period_us': '100000\n',
});
const v2 = (quota) => ({
  '/proc/self/cgroup': '0::/\n',
  '/sys/fs/cgroup/cpu.max': `${quota} 100000\n`,
});
const nested = {
  '/proc/self/cgroup': '0::/pod/service\n',
  '/sys/fs/cgroup/pod/cpu.max': '300000 100000\n',
  '/sys/fs/cgroup/pod/service/cpu.max': '500000 100000\n',
};

test.each([
  ['no cgroups', 14, {}],
  ['cgroup v1 without a quota', 14, v1(-1)],
  ['cgroup v1 and 4 cores', 4, v1(400000)],
  ['cgroup v2 without a quota', 14, v2('max')],
  ['cgroup v2 and 2.5 cores', 2, v2(250000)],
  ['cgroup v2 and a tenth of a core', 1, v2(10000)],
  ['a lower quota on a parent group', 3, nested],
])('with %s, a copy has at most %i threads', async (_, threads, files) => {
  const native = JSON.stringify(require.resolve('../../dist/addon/native'));
  const { stdout } = await evaluateIn({ files }, `String(require(${native}).defaultThreads)`);
  expect(Number(stdout)).toBe(threads);
});

const CPU = "require('cuda-memcpy3d').openDevice('cpu')";

test.each([
  [256 * MIB, 256 * MIB],
  [0, totalmem()],
  [2 ** 64, totalmem()],
])('with a memory limit of %d, the CPU device has %d bytes', async (memoryLimit, total) => {
  const { stdout } = await evaluateIn({ memoryLimit }, `String(${CPU}.memoryInfo().total)`);
  expect(Number(stdout)).toBe(total);
});

test('an allocation past the memory limit is refused', async () => {
  const { stderr } = await evaluateIn({ memoryLimit: 256 * MIB }, `${CPU}.alloc(${257 * MIB})`);
  expect(stderr).toContain('CUDA_ERROR_OUT_OF_MEMORY');
});
