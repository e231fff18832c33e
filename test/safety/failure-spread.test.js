// A failed write fails exactly the pending copies that read a byte which it left stale.
const assert = require('node:assert/strict');
const { copy, copyBatch, copySync } = require('cuda-memcpy3d');
const fc = require('fast-check');
const { failCall, holdStream, stallStream } = require('../../dist/testing');
const { between, record } = require('../support/arbitraries');
const { draw } = require('../support/cases');
const { range } = require('../support/reference');
const { assertCode, watch } = require('./support/async');
const { expectBytes, expectFilled, KiB, MiB, noise } = require('./support/bytes');
const { detachers } = require('./support/detachers');
const { isolated } = require('./support/isolated');
const { bytesOn, contentsOf, filledPlace, places } = require('./support/places');
const { turns } = require('./support/stages');

const SHAPE = [4, 6, 8];
const SIZE = SHAPE[0] * SHAPE[1] * SHAPE[2];
const WHOLE = SHAPE.map((length) => [0, length, 1]);

/** A box is [start, stop, step] for each axis. This is the whole volume, but for one axis. */
const along = (axis, start, stop, step = 1) => WHOLE.with(axis, [start, stop, step]);

function indicesOf(box) {
  const [zs, ys, xs] = box.map((bounds) => range(...bounds));
  return zs.flatMap((z) => ys.flatMap((y) => xs.map((x) => (z * SHAPE[1] + y) * SHAPE[2] + x)));
}

const filledLike = ({ shape, size }, value) => ({ data: new Uint8Array(size).fill(value), shape });

const overwrites = {
  fill: (parts, value) => Promise.all(parts.map((part) => part.fill(value))),
  write: (parts, value) => Promise.all(parts.map((part) => part.write(filledLike(part, value)))),
  batch: (parts, value) => copyBatch(parts.map((dst) => ({ dst, src: filledLike(dst, value) }))),
};

/** Queues `steps`, each `[call, ...boxes]`, behind a write that is then aborted. */
async function checkAgainstModel(device, { aborted, steps }) {
  const STALE = -1;
  const model = [...noise(SIZE)];
  const volume = device.allocVolume({ shape: SHAPE, dtype: 'uint8' });
  await volume.write(Uint8Array.from(model));
  const controller = new AbortController();
  const release = holdStream(device.stream);
  const failed = watch(volume.slice(...aborted).fill(255, { signal: controller.signal }));
  for (const i of indicesOf(aborted)) model[i] = STALE;
  const queued = steps.map(([call, ...boxes], value) => {
    const parts = boxes.map((box) => volume.slice(...box));
    const indices = boxes.flatMap(indicesOf);
    if (call === 'read')
      return { outcome: watch(parts[0].read()), bytes: indices.map((i) => model[i]) };
    for (const i of indices) model[i] = value;
    return { outcome: watch(overwrites[call](parts, value)) };
  });
  controller.abort();
  release();
  await Promise.all(queued.map(({ outcome }) => outcome.done));
  assert.equal((await failed.done).error?.name, 'AbortError');
  for (const [step, { outcome, bytes }] of queued.entries()) {
    const code = bytes?.includes(STALE) ? 'ABORT_ERR' : undefined;
    const label = `step ${step} of ${JSON.stringify({ aborted, steps })}`;
    assert.equal(outcome.error?.code, code, `${outcome.error?.code}, expected ${code}: ${label}`);
    if (bytes && !code) expectBytes(outcome.value.data, Uint8Array.from(bytes), label);
  }
  volume.dispose();
}

const READ_ALL = ['read', WHOLE];
const HALVES = [along(0, 0, 2), along(0, 2, 4)];
const [EVEN, ODD] = [along(2, 0, 8, 2), along(2, 1, 8, 2)];

const scenes = {
  'two halves overwrite it': [WHOLE, ['fill', ...HALVES], READ_ALL],
  'even and odd columns overwrite it': [WHOLE, ['write', EVEN, ODD], READ_ALL],
  'a batch overwrites it': [WHOLE, ['batch', WHOLE], READ_ALL],
  'a batch overwrites it in parts': [WHOLE, ['batch', ...HALVES], READ_ALL],
  'only the overwritten half is sound': [
    WHOLE,
    ['fill', HALVES[0]],
    ...HALVES.map((half) => ['read', half]),
    READ_ALL,
  ],
  'an overwrite does not help an earlier read': [WHOLE, READ_ALL, ['fill', WHOLE], READ_ALL],
  'a box beside it shares no byte': [along(2, 0, 4), ['read', along(2, 4, 8)], READ_ALL],
  'the columns between share no byte': [EVEN, ['read', ODD], ['read', along(2, 1, 8, 4)]],
  'rows of another step share no byte': [along(1, 0, 6, 3), ['read', along(1, 2, 6, 2)]],
};

const box = fc.tuple(
  ...SHAPE.map((length) =>
    fc.oneof(
      fc.constant([0, length, 1]),
      fc
        .tuple(between(0, length - 1), between(0, length - 1), between(1, 3))
        .map(([a, b, step]) => [Math.min(a, b), Math.max(a, b) + 1, step]),
    ),
  ),
);
const step = fc.oneof(
  fc.tuple(fc.constant('read'), box),
  fc.tuple(fc.constantFrom(...Object.keys(overwrites)), box, box),
);
const scene = record({ aborted: box, steps: fc.array(step, { minLength: 4, maxLength: 14 }) });

/** Each starts a write, and makes it fail. */
const failures = {
  aborted(volume) {
    const controller = new AbortController();
    const writing = volume.write(noise(volume.size), { signal: controller.signal });
    controller.abort();
    return writing;
  },
};
for (const hazard of ['transferred by structuredClone', 'shrunk to nothing']) {
  failures[`its source ${hazard}`] = (volume) => {
    const { bytes, detach } = detachers[hazard](volume.size);
    const writing = volume.write(bytes.fill(1));
    detach();
    return writing;
  };
}

isolated(__filename, 'the spread of a failure', (cell, deviceName) => {
  for (const [title, [aborted, ...steps]] of Object.entries(scenes)) {
    cell(`an aborted write: ${title}`, ({ device }) =>
      checkAgainstModel(device, { aborted, steps }),
    );
  }

  cell(
    'an aborted write: random overwrites and reads follow a per-byte model',
    async ({ device }) => {
      for (const drawn of draw(scene, 200)) await checkAgainstModel(device, drawn);
    },
  );

  for (const [name, fail] of Object.entries(failures)) {
    cell(`new memory does not inherit a failed write, ${name}`, async ({ open }) => {
      const device = open();
      const other = bytesOn(device, 1);
      for (const size of [KiB, 128 * KiB, 2 * MiB]) {
        for (const uninitialized of [false, true]) {
          const volume = bytesOn(device, size);
          const release = holdStream(device.stream);
          const failed = watch(fail(volume));
          release();
          // The write ends here and lets go of its memory, but its promise is still unsettled.
          copySync(other, { data: new Uint8Array(1), shape: [1] });
          volume.dispose();
          const next = device.allocVolume({ shape: [size], dtype: 'uint8', uninitialized });
          const { data } = await next.read();
          if (!uninitialized) expectFilled(data, 0);
          assert.ok((await failed.done).error);
          next.dispose();
        }
      }
    });
  }

  for (const kind of ['pageable', 'shared', 'pinned']) {
    for (const link of ['an event', 'the order of the calls']) {
      /** Two downloads, and another device's upload of the second one's destination. */
      const relay = (from, to, options) => {
        const source = filledPlace('device', from, noise(MiB)).view;
        const hosts = [0, 1].map(() => filledPlace(kind, to, Buffer.alloc(MiB, 1)).view);
        const target = places.device(to, MiB);
        const start = () => {
          const downloads = hosts.map((host) =>
            copy(host, source, {
              stream: link === 'an event' ? from.stream : undefined,
              ...options,
            }),
          );
          const stream = link === 'an event' ? to.createStream() : undefined;
          stream?.wait(from.stream.record());
          return [...downloads, copy(target.view, hosts[1], { stream })].map(watch);
        };
        return { start, target };
      };

      cell(
        `an abort reaches another device through ${kind} memory and ${link}`,
        async ({ open }) => {
          const [from, to, controller] = [open(), open(), new AbortController()];
          const { start, target } = relay(from, to, { signal: controller.signal });
          const release = holdStream(from.stream);
          const upload = start().at(-1);
          await turns(2);
          controller.abort();
          release();
          assertCode((await upload.done).error, 'ABORT_ERR');
          expectFilled(contentsOf(to, target), 0);
        },
      );

      if (deviceName !== 'simulated') continue;
      for (const [state, block] of Object.entries({ held: holdStream, stalled: stallStream })) {
        cell(
          `a ${state} device's sticky error reaches another through ${kind} memory and ${link}`,
          async ({ open }) => {
            const [from, to] = [open(), open()];
            const { start, target } = relay(from, to);
            const probe = bytesOn(from, 4);
            const stream = from.createStream();
            const unblock = block(from.stream);
            const copies = start();
            await turns(3);
            failCall(from, 0, { sticky: true });
            await assert.rejects(probe.fill(1, { stream }), { code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
            unblock();
            for (const { done } of copies)
              assertCode((await done).error, 'CUDA_ERROR_ILLEGAL_ADDRESS');
            expectFilled(contentsOf(to, target), 0);
          },
        );
      }
    }
  }
});
