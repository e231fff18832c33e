// A failure at every call of the device interface in turn, which only the simulated GPU can do.
const assert = require('node:assert/strict');
const { copy, copyBatch, copySync } = require('cuda-memcpy3d');
const { callCount, failCall, holdStream } = require('../../dist/testing');
const { assertCode, eventually, watch } = require('./support/async');
const { expectBytes, expectFilled, KiB, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { calls, contentsOf, filledPlace, hostPlace, places } = require('./support/places');

// Three chunks of staging.
const SIZE = 384 * KiB;
const expected = noise(SIZE, 6);
const stale = noise(SIZE, 7);

const mirrored = (place) => place.view.flip(2);
const attempt = (action) => watch((async () => action())());

/** Each starts dependent copies that carry `input` to `output` through places of these kinds. */
const pipelines = {
  'staged and direct copies': {
    kinds: ['device', 'array', 'pinned', 'managed'],
    start: (device, chain) =>
      chain.slice(1).map((dst, i) => calls.memcpy3DAsync(device, dst, chain[i])),
  },
  'kernels and an overlapping copy': {
    kinds: ['device', 'device'],
    start: (_device, [input, a, b, output]) => [
      copy(mirrored(a), input.view),
      copy(b.view, mirrored(a)),
      copy(mirrored(b), b.view),
      copy(output.view, mirrored(b)),
    ],
  },
  batches: {
    kinds: ['device', 'device'],
    start: (device, [input, a, b, output]) => [
      calls.copyBatch(device, a, input),
      calls['prepared run'](device, b, a),
      copyBatch([
        { dst: a.view, src: b.view },
        { dst: output.view, src: a.view },
      ]),
    ],
  },
  'two streams joined by an event': {
    kinds: ['device', 'device'],
    start: (device, [input, a, b, output], stream) => {
      const first = [copy(a.view, input.view), copy(b.view, a.view)];
      // A caller whose record() or wait() throws knows better than to go on.
      const second = async () => {
        stream.wait(device.stream.record());
        await copy(output.view, b.view, { stream });
      };
      return [...first, second()];
    },
  },
  'a synchronous copy behind a pending one': {
    kinds: ['device'],
    start: (_device, [input, a, output]) => [
      copy(a.view, input.view),
      (async () => copySync(output.view, a.view))(),
    ],
  },
};

function prepareRun(device, { kinds, start }) {
  const output = hostPlace(stale.slice());
  const between = kinds.map((kind) => filledPlace(kind, device, stale));
  const stream = device.createStream();
  return async () => {
    const promises = start(device, [hostPlace(expected), ...between, output], stream);
    const outcomes = await Promise.all(promises.map((promise) => watch(promise).done));
    if (!outcomes.at(-1).error) expectBytes(output.operand, expected, 'reported as a success');
    return outcomes.map(({ error }) => error).filter(Boolean);
  };
}

/** Calls `check(n)` for n = 0, 1, … until it says that the work needed no more than n calls. */
async function atEveryCall(check) {
  let failures = 0;
  for (let n = 0; ; n++) {
    const { errors, callsMade } = await check(n).catch((cause) => {
      throw new Error(`with a failure at call ${n}`, { cause });
    });
    failures += errors.length;
    if (callsMade <= n) return assert.ok(failures > 0, 'no failure was ever reported');
  }
}

async function withFailure(device, n, options, work) {
  const before = callCount(device);
  failCall(device, n, options);
  const errors = await work();
  const code = options.sticky ? 'CUDA_ERROR_ILLEGAL_ADDRESS' : 'CUDA_ERROR_UNKNOWN';
  for (const error of errors) assertCode(error, code);
  return { errors, callsMade: callCount(device) - before };
}

/** Makes, uses and disposes of every kind of resource. */
async function useEveryResource(device) {
  const uses = Object.values(places).map((makePlace) => () => {
    const place = makePlace(device, 64 * KiB);
    try {
      expectFilled(contentsOf(device, place), 0, 'new memory');
    } finally {
      place.resource?.dispose();
    }
  });
  uses.push(async () => {
    const stream = device.createStream({ priority: -1 });
    const [earlier, later] = [stream.record(), stream.record()];
    await Promise.all([later.synchronize(), stream.synchronize(), device.synchronize()]);
    assert.ok(later.elapsedSince(earlier) >= 0);
    assert.ok(device.memoryInfo().total > 0);
    stream.dispose();
  });
  const errors = [];
  for (const use of uses) errors.push((await attempt(use).done).error);
  return errors.filter(Boolean);
}

isolated(__filename, 'injected faults', (cell, deviceName) => {
  if (deviceName !== 'simulated') return;

  for (const [name, pipeline] of Object.entries(pipelines)) {
    cell(`${name}: never stale, and a retry succeeds`, ({ open }) =>
      atEveryCall(async (n) => {
        const device = open();
        const run = prepareRun(device, pipeline);
        const result = await withFailure(device, n, {}, run);
        failCall(device, -1);
        assert.deepEqual(await run(), []);
        assert.equal(device.stats().queueDepth, 0);
        device.dispose();
        return result;
      }),
    );

    cell(`${name}: a sticky error also rejects every later copy`, ({ open }) =>
      atEveryCall(async (n) => {
        const device = open();
        const run = prepareRun(device, pipeline);
        const bystander = places.device(device, 64 * KiB);
        const result = await withFailure(device, n, { sticky: true }, run);
        if (result.errors.length > 0) {
          await assert.rejects(bystander.view.read(), { code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
          await assert.rejects(device.synchronize(), { code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
        }
        device.dispose();
        return result;
      }),
    );
  }

  cell('making resources: never dirty, and nothing is leaked', ({ open }) =>
    atEveryCall(async (n) => {
      const device = open();
      const result = await withFailure(device, n, {}, () => useEveryResource(device));
      failCall(device, -1);
      assert.deepEqual(await useEveryResource(device), []);
      await eventually(() => assert.equal(device.stats().liveBytes, 0));
      device.dispose();
      return result;
    }),
  );

  cell('a sticky error rejects what is pending on every other stream', async ({ open }) => {
    const device = open();
    const { view: volume } = places.device(device, SIZE);
    const streams = [device.createStream(), device.createStream()];
    const releases = streams.map(holdStream);
    const pending = streams
      .flatMap((stream) => [
        volume.read({ stream }),
        stream.record().synchronize(),
        stream.synchronize(),
      ])
      .map(watch);
    failCall(device, 0, { sticky: true });
    await assert.rejects(volume.fill(1), { code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
    for (const release of releases) release();
    for (const { done } of pending) assertCode((await done).error, 'CUDA_ERROR_ILLEGAL_ADDRESS');
  });
});
