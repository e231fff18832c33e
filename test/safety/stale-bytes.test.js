// One request's bytes must not show in another's memory.
const assert = require('node:assert/strict');
const { view } = require('cuda-memcpy3d');
const { collectGarbage } = require('./support/async');
const { expectFilled, KiB, MiB } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { places } = require('./support/places');

const SECRET = 0xa5;

const bytesOf = (data) => view({ data, shape: [data.byteLength], dtype: 'uint8' });
const linear = (memory) => ({ view: bytesOf(memory), resource: memory });

const allocators = {
  alloc: (device, size) => linear(device.alloc(size)),
  allocPinned: (device, size) => linear(device.allocPinned(size)),
  allocManaged: (device, size) => linear(device.allocManaged(size)),
  'allocPitched, padding included': (device, size) =>
    linear(device.allocPitched({ WidthInBytes: 100, Height: Math.ceil(size / 1024), Depth: 2 })),
  allocVolume: (device, size) => {
    const volume = device.allocVolume({ shape: [size], dtype: 'uint8' });
    return { view: volume, resource: volume };
  },
  createArray: (device, size) => places.array(device, Math.ceil(size / (64 * KiB)) * 64 * KiB),
  createMipmappedArray: (device, size) => {
    const extent = { Width: 256, Height: 256, Depth: 2 + Math.ceil(size / (64 * KiB)) };
    const format = { Format: 'UNSIGNED_INT8', NumChannels: 1 };
    const mipmaps = device.createMipmappedArray({ ...extent, ...format }, 2);
    return { view: mipmaps.level(1).view(), resource: mipmaps };
  },
};

const SIZES = [1, 1000, 64 * KiB + 1, 3 * MiB - 5];

isolated(__filename, 'stale bytes', (cell) => {
  for (const [name, allocate] of Object.entries(allocators)) {
    cell(`${name} reads as zeros on any stream after reuse`, async ({ device }) => {
      const stream = device.createStream();
      // Each size follows itself, a slightly larger one and a slightly smaller one.
      for (const size of SIZES.flatMap((base) => [base + 3, base + 3, base, base + 3])) {
        const { view: whole, resource } = allocate(device, size);
        if (resource.bytes) expectFilled(new Uint8Array(resource.bytes.buffer), 0, 'its buffer');
        expectFilled((await whole.read({ stream })).data, 0, `${size} bytes`);
        await whole.fill(SECRET);
        resource.dispose();
        if (name.match(/Pinned|Managed/)) await collectGarbage();
      }
    });

    cell(`${name} is not written by a copy to memory disposed of earlier`, async ({ device }) => {
      const earlier = allocate(device, 3 * MiB);
      const writing = earlier.view.write(Buffer.alloc(earlier.view.size, SECRET));
      earlier.resource.dispose();
      const later = allocate(device, 3 * MiB);
      await writing;
      expectFilled((await later.view.read()).data, 0);
    });
  }

  cell('scratch space of earlier copies does not show in new memory', async ({ device }) => {
    const { view: volume } = places.device(device, 2 * MiB);
    await volume.fill(SECRET);
    await volume.flip(0).write(volume);
    await volume.transpose(2, 1, 0).read();
    for (const allocate of [allocators.alloc, allocators.allocPinned]) {
      for (const size of [MiB / 4, MiB, 2 * MiB]) {
        expectFilled((await allocate(device, size).view.read()).data, 0);
      }
    }
  });

  cell('the whole buffer of a read() result holds only the result', async ({ device }) => {
    const [secret, plain] = [0, 1].map(() => bytesOf(device.alloc(40 * MiB)));
    await secret.fill(SECRET);
    for (const size of [...SIZES, 33 * MiB + 1]) {
      await secret.slice([0, size + 64]).read();
      await collectGarbage();
      const { data } = await plain.slice([0, size]).read();
      assert.equal(data.length, size);
      expectFilled(new Uint8Array(data.buffer), 0, `the buffer of ${size} bytes`);
    }
  });

  cell('staging does not show in the gaps of a strided download', async ({ device }) => {
    const [secret, plain] = [0, 1].map(() => places.device(device, 2 * MiB).view);
    await secret.fill(SECRET);
    await secret.read();
    const out = places.pageable(device, 2 * MiB);
    const box = [null, [1, 200, 3], [3, 250, 2]];
    await out.view.slice(...box).write(plain.slice(...box));
    expectFilled(out.operand, 0);
  });
});
