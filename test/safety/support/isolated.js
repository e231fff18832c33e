// A test file calls `isolated` once. Under jest that declares one test per cell and runs the file
// again in one child per device, so that a crash or a hang is a failed test that names its cell.
// To debug: SAFETY_DEVICE=simulated SAFETY_CELL=text node test/safety/NAME.test.js
const fs = require('node:fs');
const { inspect } = require('node:util');
const { describeDevices, openers } = require('../../support/devices');
const { runNode } = require('./child');

const CELL_TIMEOUT_MS = 120_000;
const CHILD_TIMEOUT_MS = 900_000;

/** Few threads and the least staging, so that a copy of some megabytes takes many steps. */
const SMALL_ENGINE = { stagingBytes: 1 << 20, threads: 2 };

function cellsOf(define, deviceName) {
  const cells = new Map();
  const cell = (title, run) => cells.set(title, run);
  cell.skipIf = (skipped) => (title, run) => cell(title, skipped ? undefined : run);
  define(cell, deviceName);
  return cells;
}

/** Unreferenced, so that a promise which the library forgot ends the child at once. */
function killIfHung() {
  const kill = () => process.kill(process.pid, 'SIGKILL');
  return setTimeout(kill, CELL_TIMEOUT_MS).unref();
}

async function runCell(run, deviceName, device) {
  const opened = [];
  const open = (options) => {
    opened.push(openers[deviceName]({ ...SMALL_ENGINE, ...options }));
    return opened.at(-1);
  };
  const watchdog = killIfHung();
  try {
    await run({ device, open });
    return 'passed';
  } catch (error) {
    return inspect(error).slice(0, 2000);
  } finally {
    for (const own of opened) own.dispose();
    clearTimeout(watchdog);
  }
}

async function runCells(define, deviceName) {
  const device = openers[deviceName](SMALL_ENGINE);
  for (const [title, run] of cellsOf(define, deviceName)) {
    if (!run || !title.includes(process.env.SAFETY_CELL ?? '')) continue;
    fs.writeSync(1, `${JSON.stringify([title, await runCell(run, deviceName, device)])}\n`);
  }
  killIfHung();
}

function declareTests(file, cells, deviceName) {
  const titles = [...cells.keys()].filter((title) => cells.get(title));
  let child;
  let results;
  beforeAll(async () => {
    child = await runNode([file], {
      env: { SAFETY_DEVICE: deviceName },
      timeout: CHILD_TIMEOUT_MS,
    });
    results = new Map(child.stdout.split('\n').filter(Boolean).map(JSON.parse));
  }, CHILD_TIMEOUT_MS + 10_000);

  for (const [title, run] of cells) {
    (run ? test : test.skip)(title, () => {
      const result = results.get(title) ?? `The process ended in "${titles[results.size]}".`;
      if (result !== 'passed') throw new Error(result);
    });
  }
  test('the process then ends by itself, cleanly', () => {
    expect({ status: child.status, stderr: child.stderr }).toEqual({ status: 0, stderr: '' });
  });
}

/**
 * `define(cell, deviceName)` calls `cell(title, async ({ device, open }) => {})` for each cell.
 * `device` is shared by the file's cells; `open(options)` gives one that lasts for the cell.
 * `cell.skipIf(condition)` is `cell`, or declares a skipped test.
 */
function isolated(file, title, define) {
  if (process.env.SAFETY_DEVICE) {
    runCells(define, process.env.SAFETY_DEVICE);
    return;
  }
  describeDevices(title, ({ name }) => {
    const cells = cellsOf(define, name);
    if (cells.size > 0) declareTests(file, cells, name);
  });
}

module.exports = { isolated, SMALL_ENGINE };
