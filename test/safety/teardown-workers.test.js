const assert = require('node:assert/strict');
const { once } = require('node:events');
const { readdirSync } = require('node:fs');
const { Worker } = require('node:worker_threads');
const { eventually, sleep } = require('./support/async');
const { expectBytes, MiB, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { filledPlace } = require('./support/places');

const exitCodes = {
  idle: 0,
  natural: 0,
  'exit at once': 7,
  'exit mid-way': 7,
  'exit with a held stream': 7,
  'exit while promises settle': 7,
  'copies from an exit listener': 0,
  'uncaught exception': 1,
  'unhandled rejection': 1,
};

const threadCount = () => readdirSync('/proc/self/task').length;

/** The main thread's own copies must not notice what happens to a worker. */
async function besideOwnCopies(device, run) {
  const expected = noise(2 * MiB);
  const { view: volume, resource } = filledPlace('device', device, expected);
  const during = volume.read();
  await run();
  expectBytes((await during).data, expected);
  expectBytes((await volume.read()).data, expected);
  resource.dispose();
}

isolated(__filename, 'the end of a worker', (cell, deviceName) => {
  const startWorker = (ending) =>
    new Worker(require.resolve('./programs/ending'), { argv: [deviceName, ending], stdout: true });

  async function terminateAfter(ending, delayMs) {
    const worker = startWorker(ending);
    await once(worker, 'message');
    await sleep(delayMs);
    assert.equal(await worker.terminate(), 1);
  }

  for (const [ending, exitCode] of Object.entries(exitCodes)) {
    cell(ending, ({ device }) =>
      besideOwnCopies(device, async () => {
        const worker = startWorker(ending);
        const errors = [];
        worker.on('error', (error) => errors.push(error.message));
        assert.equal(await new Promise((resolve) => worker.on('exit', resolve)), exitCode);
        assert.deepEqual(errors, exitCode === 1 ? ['nobody catches this'] : []);
      }),
    );
  }

  for (const state of ['busy', 'held', 'in synchronous calls']) {
    cell(`terminate() while ${state}`, ({ device }) =>
      besideOwnCopies(device, () =>
        Promise.all([0, 1, 5, 20].map((ms) => terminateAfter(`${state} until terminated`, ms))),
      ),
    );
  }

  cell('a terminated worker leaves no thread behind', async () => {
    await terminateAfter('busy until terminated', 0);
    const before = threadCount();
    for (let i = 0; i < 3; i++) await terminateAfter('busy until terminated', 0);
    await eventually(() => assert.ok(threadCount() <= before, `${threadCount()} > ${before}`));
  });

  cell('eight workers copy at once, while others are terminated', async () => {
    const verdicts = Array.from({ length: 8 }, (_, seed) => {
      const workerData = { deviceName, seed };
      return once(new Worker(require.resolve('./programs/round-trips'), { workerData }), 'message');
    });
    const terminations = [0, 10].map((ms) => terminateAfter('busy until terminated', ms));
    assert.deepEqual(await Promise.all(verdicts), Array(8).fill(['verified']));
    await Promise.all(terminations);
  });
});
