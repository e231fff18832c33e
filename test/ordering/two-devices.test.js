const { copyBatch } = require('cuda-memcpy3d');
const { expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { hasGpu, openers } = require('../support/devices');
const { SMALL_STAGING, describeOnDevices, expectHeldBy } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');
const { createRegion } = require('../support/regions');
const { checkCopy, modelCopy, windowOn } = require('../support/windows');

const SHAPE = [9, 130, 301];
const BYTES = 4 * 9 * 130 * 301;
const ARRAY = { Width: 301, Height: 130, Depth: 9, Format: 'FLOAT', NumChannels: 1 };
const KINDS = ['device', 'array', 'managed', 'pinned'];

describeOnDevices('copies from another device', (on) => {
  for (const [name, open] of Object.entries(openers)) {
    (name === 'cuda' && !hasGpu ? describe.skip : describe)(`which is ${name}`, () => {
      let other;
      beforeAll(() => {
        other = open(SMALL_STAGING);
      });
      afterAll(() => other?.dispose());

      const region = (device, kind) =>
        on.own(createRegion(device, kind, kind === 'array' ? ARRAY : BYTES));
      const window = (memory, recipe) => windowOn(memory, 'float32', { shape: SHAPE, ...recipe });

      test('views of every kind of memory', () => {
        const sources = Object.fromEntries(KINDS.map((kind) => [kind, region(other, kind)]));
        const targets = Object.fromEntries(KINDS.map((kind) => [kind, region(on.device, kind)]));
        const to = {
          slice: [
            [1, 4],
            [0, 60],
            [7, 67],
          ],
        };
        const from = {
          slice: [
            [2, 8, 2],
            [70, 130],
            [1, 61],
          ],
          flips: [1],
          order: [0, 2, 1],
        };
        return checkAll(combinations({ dst: KINDS, src: KINDS }), ({ dst, src }) =>
          checkCopy(['planned'], window(targets[dst].reset(), to), window(sources[src], from)),
        );
      });

      test('descriptors, called on either device', () => {
        const box = { WidthInBytes: 1196, Height: 129, Depth: 8, srcXInBytes: 4, dstY: 1, srcZ: 1 };
        const layout = { srcPitch: 1204, srcHeight: 130, dstPitch: 1204, dstHeight: 130 };
        const cases = combinations({ dst: ['device', 'array'], src: ['device', 'array'] });
        return checkAll(cases, async (kinds) => {
          const [dst, src] = [region(on.device, kinds.dst), region(other, kinds.src)];
          const descriptor = modelDescriptor({ ...box, ...layout }, dst, src);
          const expected = dst.model.slice();
          on.device.memcpy3D(descriptor);
          dst.verify('after a call on the destination');
          dst.reset();
          await other.memcpy3DAsync(descriptor);
          expectBytes(dst.snapshot(), expected, 'after a call on the source');
        });
      });

      test.each(['source', 'destination'])('keep their place behind a busy %s', async (busy) => {
        const volume = (device) => on.own(device.allocVolume({ shape: [BYTES], dtype: 'uint8' }));
        const [dst, src] = [volume(on.device), volume(other)];
        const [stale, sent, later] = [1, 2, 3].map((seed) => noise(BYTES, seed));
        const earlier = [];
        const [, arrived] = await expectHeldBy(
          (busy === 'source' ? other : on.device).stream,
          () => {
            earlier.push(dst.write(stale), dst.read(), src.write(sent));
            return [dst.write(src), dst.read(), src.write(later)];
          },
        );
        expectBytes((await Promise.all(earlier))[1].data, stale, 'read before the copy');
        expectBytes(arrived.data, sent, 'read after the copy');
        expectBytes((await src.read()).data, later, 'source');
      });

      test('a batch goes there and back', async () => {
        const [here, there] = [region(on.device, 'device'), region(other, 'device')];
        const slab = (memory, z) => window(memory, { slice: [[z, z + 3]] });
        await copyBatch([
          modelCopy(slab(there, 0), slab(here, 1)),
          modelCopy(slab(there, 4), slab(there, 2)),
          modelCopy(slab(here, 5), slab(there, 3)),
        ]);
        here.verify('here');
        there.verify('there');
      });
    });
  }
});
