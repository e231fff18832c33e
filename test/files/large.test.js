// `LARGE=1` turns these on. The file is sparse, so they need little disk and little memory.
const { appendFileSync, truncateSync } = require('node:fs');
const { copyBatch, openNpy } = require('cuda-memcpy3d');
const { dict, npy, valuesOf } = require('../formats/support');
const { MiB } = require('../safety/support/bytes');
const {
  assertAtMost,
  peakGrowth,
  residentBytes,
  sanitized,
} = require('../safety/support/footprint');
const { describeOnDevices } = require('../support/harness');
const { range } = require('../support/reference');
const { folderPerTest } = require('./support/folder');

const testLarge = process.env.LARGE === '1' && !sanitized ? test : test.skip;
const TIMEOUT_MS = 300_000;
const SLABS = 33;
const SLAB_BYTES = 128 * MiB;
const folder = folderPerTest();

describeOnDevices('a file of over 4 GiB', (on) => {
  /** Each slab ends in its number. */
  async function openLarge() {
    const header = npy(dict("'|u1'", `(${SLABS}, ${SLAB_BYTES})`));
    const path = folder.put('large.npy', header);
    for (const slab of range(1, SLABS + 1)) {
      truncateSync(path, header.length + slab * SLAB_BYTES - 1);
      appendFileSync(path, Buffer.of(slab));
    }
    return on.own(await openNpy(path));
  }

  testLarge(
    'loads with flat host memory',
    async () => {
      const file = await openLarge();
      // On the CPU device a volume is host memory, so one slab takes them all in turn.
      const [slab, ends] = [on.volume([SLAB_BYTES], 'uint8'), on.volume([SLABS], 'uint8')];
      await slab.fill(255);
      const items = range(0, SLABS).flatMap((index) => [
        { dst: slab, src: file.slice(index) },
        { dst: ends.slice(index), src: slab.slice(-1) },
      ]);
      assertAtMost(await peakGrowth(residentBytes, () => copyBatch(items)), 32 * MiB);
      expect(await valuesOf(ends)).toEqual(range(1, SLABS + 1));
    },
    TIMEOUT_MS,
  );

  testLarge(
    'streams with flat host memory',
    async () => {
      const file = await openLarge();
      const ends = [];
      const growth = await peakGrowth(residentBytes, async () => {
        for await (const chunk of file.createReadStream())
          if (chunk.at(-1)) ends.push(chunk.at(-1));
      });
      // The chunks wait for the garbage collector.
      assertAtMost(growth, 256 * MiB);
      expect(ends).toEqual(range(1, SLABS + 1));
    },
    TIMEOUT_MS,
  );
});
