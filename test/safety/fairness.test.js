// Streams share staging and host threads evenly, and by priority. Only counts are compared.
const assert = require('node:assert/strict');
const { holdStream } = require('../../dist/testing');
const { KiB, MiB } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { bytesOn } = require('./support/places');

const jobs = {
  reads: (volume, host, stream) => volume.read({ out: host, stream }),
  writes: (volume, host, stream) => volume.write(host, { stream }),
};

/** A stream and a job for each priority. None starts before `start()`, and then all at once. */
async function gatedLanes(device, priorities, job, byteLength) {
  const lanes = priorities.map((priority) => {
    const [volume, host] = [bytesOn(device, byteLength), new Uint8Array(byteLength)];
    const stream = device.createStream({ priority });
    return { stream, run: () => job(volume, host, stream) };
  });
  // New volumes are zeroed one after another, which would favour the first.
  await Promise.all(lanes.map(({ run }) => run()));
  const gate = device.createStream();
  const start = holdStream(gate);
  const opened = gate.record();
  for (const { stream } of lanes) stream.wait(opened);
  return { lanes, start };
}

isolated(__filename, 'fairness', (cell) => {
  for (const [name, job] of Object.entries(jobs)) {
    for (const [count, byteLength] of [
      [300, 128 * KiB],
      [16, MiB],
    ]) {
      cell(`${count} streams with three ${name} in flight get even shares`, async ({ open }) => {
        // Enough turns that a thread which the system holds up for a moment does not decide.
        const SHARE = Math.max(12, 1600 / count);
        const { lanes, start } = await gatedLanes(open(), Array(count).fill(0), job, byteLength);
        const finished = Array(count).fill(0);
        let left = count * SHARE;
        const keepBusy = async (lane, i) => {
          for (await lane.run(); left-- > 0; await lane.run()) finished[i]++;
        };
        const loops = lanes.flatMap((lane, i) => [0, 1, 2].map(() => keepBusy(lane, i)));
        start();
        await Promise.all(loops);
        const [least, most] = [Math.min(...finished), Math.max(...finished)];
        assert.ok(
          least >= SHARE / 3 && most <= SHARE * 3,
          `from ${least} to ${most}, around ${SHARE}`,
        );
      });
    }

    cell(`an urgent stream overtakes equal ${name} queued earlier on others`, async ({ open }) => {
      const OTHERS = 32;
      const { lanes, start } = await gatedLanes(
        open(),
        [...Array(OTHERS).fill(0), -1],
        job,
        4 * MiB,
      );
      const order = [];
      const all = Promise.all(lanes.map((lane, i) => lane.run().then(() => order.push(i))));
      start();
      await all;
      // Some may have taken their turn before the urgent stream saw the event.
      const ahead = order.indexOf(OTHERS);
      assert.ok(ahead <= OTHERS / 4, `${ahead} of ${OTHERS} finished before it`);
    });
  }
});
