// Calls without a stream take effect in the order of the calls wherever they touch the same bytes.
const assert = require('node:assert/strict');
const { copy, copySync, view } = require('cuda-memcpy3d');
const fc = require('fast-check');
const { holdStream } = require('../../dist/testing');
const { watch } = require('../safety/support/async');
const { expectBytes, expectFilled, KiB, MiB, noise } = require('../safety/support/bytes');
const { isolated } = require('../safety/support/isolated');
const {
  bytesOn,
  contentsOf,
  disposeAll,
  filledPlace,
  places,
} = require('../safety/support/places');
const { turns } = require('../safety/support/stages');
const { between, often, record } = require('../support/arbitraries');
const { draw } = require('../support/cases');

const line = (data) => view({ data, shape: [data.byteLength], dtype: 'uint8' });

/** Swaps the last two axes of a volume of `places`. */
const transposed = (bytes) =>
  bytes.map((_, i) => bytes[(i & ~0xffff) | ((i & 0xff) << 8) | ((i >> 8) & 0xff)]);

/** Makes the calls while the default stream is held, and gives them time to jump the queue. */
async function whileHeld(device, enqueue) {
  const release = holdStream(device.stream);
  const all = watch(Promise.all(enqueue()));
  await turns(3);
  release();
  assert.ifError((await all.done).error);
}

/**
 * Two copies as [dst, src]. The first is between `near`, on the device, and `host`; the second is
 * between `host` and `far`. Each of the three starts filled with its own number.
 */
const START = { near: 1, host: 2, far: 3 };
const hazards = {
  'read after write': { first: ['host', 'near'], second: ['far', 'host'], end: [1, 1, 1] },
  'write after read': { first: ['near', 'host'], second: ['host', 'far'], end: [2, 3, 3] },
  'write after write': { first: ['host', 'near'], second: ['host', 'far'], end: [1, 3, 3] },
};

const REGION_BYTES = 512 * KiB;
const REGIONS = 6;

const range = record({ region: between(0, REGIONS - 1), at: between(0, REGION_BYTES / 2) });
const program = record({
  held: fc.boolean(),
  steps: fc.array(
    record({
      call: fc.constantFrom('copy', 'copy', 'copy', 'copy', 'fill', 'copySync'),
      dst: range,
      src: range,
      length: often(REGION_BYTES / 2, between(1, REGION_BYTES / 2)),
      flipped: fc.boolean(),
    }),
    { minLength: 6, maxLength: 16 },
  ),
});

async function checkProgram(devices, regions, { held, steps }) {
  const models = regions.map((_, i) => noise(REGION_BYTES, i));
  for (const [i, region] of regions.entries()) await line(region).write(models[i]);
  // A new typed array each time: the order must follow the bytes, not the object.
  const part = ({ region, at }, length) =>
    ArrayBuffer.isView(regions[region])
      ? line(regions[region].subarray(at, at + length))
      : line(regions[region]).slice([at, at + length]);

  let release = held ? holdStream(devices[0].stream) : undefined;
  const pending = steps.map(({ call, dst, src, length, flipped }, step) => {
    if (call === 'fill') {
      models[dst.region].fill(step, dst.at, dst.at + length);
      return part(dst, length).fill(step);
    }
    const bytes = models[src.region].slice(src.at, src.at + length);
    models[dst.region].set(flipped ? bytes.reverse() : bytes, dst.at);
    const source = flipped ? part(src, length).flip(0) : part(src, length);
    if (call === 'copy') return copy(part(dst, length), source);
    release?.();
    release = undefined;
    return copySync(part(dst, length), source);
  });
  await turns(2);
  release?.();
  await Promise.all(pending);
  for (const [i, region] of regions.entries()) {
    const label = `region ${i} after ${JSON.stringify({ held, steps })}`;
    expectBytes((await line(region).read()).data, models[i], label);
  }
}

isolated(__filename, 'calls without a stream', (cell) => {
  for (const kind of ['pageable', 'shared', 'pinned']) {
    cell(`a download, a transpose in ${kind} memory and an upload`, async ({ device }) => {
      const expected = noise(4 * MiB);
      const turned = transposed(expected);
      for (const run of [
        (enqueue) => Promise.all(enqueue()),
        (enqueue) => whileHeld(device, enqueue),
      ]) {
        const a = filledPlace('device', device, expected);
        const [x, y, b] = [kind, kind, 'device'].map((name) => places[name](device, 4 * MiB));
        await run(() => [
          copy(x.view, a.view),
          copy(y.view, x.view.transpose(0, 2, 1)),
          copy(b.view, y.view),
        ]);
        expectBytes(contentsOf(device, b), turned);
        disposeAll(a, x, y, b);
      }
    });
  }

  const farKinds = { 'host to host': 'pageable', 'on another device': 'device' };
  for (const [hazard, { first, second, end }] of Object.entries(hazards)) {
    for (const [where, farKind] of Object.entries(farKinds)) {
      for (const call of [copy, copySync]) {
        cell(`${hazard}: ${call.name} ${where}`, async ({ device, open }) => {
          const other = open();
          for (const size of [64 * KiB, 4 * MiB]) {
            const filled = (kind, owner, name) =>
              filledPlace(kind, owner, Buffer.alloc(size, START[name])).view;
            const views = {
              near: filled('device', device, 'near'),
              host: filled('pageable', device, 'host'),
              far: filled(farKind, other, 'far'),
            };
            const enqueue = () => [
              copy(...first.map((name) => views[name])),
              call(...second.map((name) => views[name])),
            ];
            // A synchronous call behind a held stream would wait for ever.
            await (call === copy ? whileHeld(device, enqueue) : Promise.all(enqueue()));
            for (const [i, name] of Object.keys(START).entries()) {
              expectFilled((await views[name].read()).data, end[i], name);
            }
          }
        });
      }
    }
  }

  cell(
    'random calls on two devices and the host end as if made one by one',
    async ({ device, open }) => {
      const devices = [device, open()];
      const regions = [
        ...devices.map((owner) => owner.alloc(REGION_BYTES)),
        device.allocPinned(REGION_BYTES).bytes,
        new Uint8Array(REGION_BYTES),
        new Uint8Array(new SharedArrayBuffer(REGION_BYTES)),
        new Uint8Array(new ArrayBuffer(REGION_BYTES, { maxByteLength: REGION_BYTES })),
      ];
      for (const drawn of draw(program, 30)) await checkProgram(devices, regions, drawn);
    },
  );

  const unrelated = {
    'writes another array': (volume) => volume.read({ out: new Uint8Array(MiB) }),
    'writes the other half of the array': (volume, { out }) =>
      volume.read({ out: out.subarray(MiB) }),
    'reads the same source': (volume, { source }) => volume.write(source),
  };
  for (const [name, start] of Object.entries(unrelated)) {
    cell(`another device's call that ${name} is not held up`, async ({ device, open }) => {
      const [near, far] = [device, open()].map((owner) => bytesOn(owner, MiB));
      const [source, out] = [noise(MiB), new Uint8Array(2 * MiB)];
      const release = holdStream(device.stream);
      const held = watch(
        Promise.all([near.write(source), near.read({ out: out.subarray(0, MiB) })]),
      );
      await start(far, { source, out });
      const settledEarly = held.settled;
      release();
      assert.ifError((await held.done).error);
      assert.equal(settledEarly, false);
      expectBytes(out.subarray(0, MiB), source);
    });
  }

  cell('device.synchronize() covers the host copies that follow a download', async ({ device }) => {
    const expected = noise(8 * MiB);
    const volume = filledPlace('device', device, expected).view;
    const [x, y, z] = [0, 1, 2].map(() => places.pageable(device, expected.length));
    const release = holdStream(device.stream);
    const copies = [copy(x.view, volume), copy(y.view, x.view), copy(z.view, y.view)];
    const synchronized = device.synchronize();
    release();
    await synchronized;
    expectBytes(z.operand.slice(), expected);
    await Promise.all(copies);
  });

  cell('device.synchronize() covers the host copies that an upload follows', async ({ device }) => {
    const expected = noise(8 * MiB);
    const [staged, volume] = [new Uint8Array(expected.length), bytesOn(device, KiB)];
    const copies = [copy(line(staged), line(expected)), volume.write(staged.subarray(-KiB))];
    await device.synchronize();
    expectBytes(staged.slice(), expected);
    await Promise.all(copies);
    expectBytes((await volume.read()).data, expected.subarray(-KiB));
  });
});
