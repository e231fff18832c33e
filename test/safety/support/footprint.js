// Measures memory from outside the library's own counters.
const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { collectGarbage, sleep, watch } = require('./async');
const { KiB, MiB } = require('./bytes');

/** A sanitizer's shadow memory and quarantine swamp any measure of the process. */
const sanitized = Boolean(process.env.LD_PRELOAD);

/** What V8's heap, thread stacks and malloc may add by themselves. */
const RESIDENT_NOISE = 16 * MiB;

const residentBytes = () => process.memoryUsage.rss();

const mappedBytes = () =>
  Number(/VmSize:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) * KiB;

function usedBytes(device) {
  const { free, total } = device.memoryInfo();
  return total - free;
}

/** The most that `measure()` rises from before `start()` until its promise has fulfilled. */
async function peakGrowth(measure, start) {
  await collectGarbage();
  const before = measure();
  const work = watch(start());
  let peak = measure();
  while (!work.settled) {
    await sleep(1);
    peak = Math.max(peak, measure());
  }
  assert.ifError(work.error);
  return peak - before;
}

function assertAtMost(bytes, limit) {
  assert.ok(bytes <= limit, `${bytes / MiB} MiB, expected at most ${limit / MiB}`);
}

module.exports = {
  assertAtMost,
  mappedBytes,
  peakGrowth,
  RESIDENT_NOISE,
  residentBytes,
  sanitized,
  usedBytes,
};
