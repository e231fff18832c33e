const { expectBytes, expectZeros, noise } = require('../support/bytes');
const { describeOnDevices, expectHeldBy } = require('../support/harness');
const { DISPOSED, INVALID, expectRejection, expectThrow } = require('../support/refusals');
const { holdStream } = require('../../dist/testing');

describeOnDevices('streams and events', (on) => {
  const bytes = noise(2 ** 21);
  const target = () => on.volume([bytes.length], 'uint8');

  test('streams have distinct bigint handles, whatever their priority', () => {
    const handles = [undefined, { priority: 0 }, { priority: -1 }].map((o) => on.stream(o).handle);
    expect(handles.map((handle) => typeof handle)).toEqual(['bigint', 'bigint', 'bigint']);
    expect(new Set(handles).size).toBe(3);
  });

  test('a copy without a stream goes to the default stream', async () => {
    const volume = target();
    const [, { data }] = await expectHeldBy(on.device.stream, () => [
      volume.write(bytes),
      volume.read(),
    ]);
    expectBytes(data, bytes);
  });

  test.each([
    ['stream', (stream) => stream],
    ['event', (stream) => on.own(stream.record())],
    ['device', () => on.device],
  ])('%s.synchronize() waits for the copies before it', async (_, waitable) => {
    const [volume, { stream }] = [target(), on.device];
    const out = new Uint8Array(bytes.length);
    await volume.write(bytes);
    const [, seen] = await expectHeldBy(stream, () => [
      volume.read({ out, stream }),
      waitable(stream)
        .synchronize()
        .then(() => out.slice()),
    ]);
    expectBytes(seen, bytes);
  });

  test('an idle stream synchronizes', async () => {
    await expect(on.stream().synchronize()).resolves.toBeUndefined();
  });

  test('a held stream does not delay another, and has touched nothing', async () => {
    const [volume, held] = [target(), on.stream()];
    const release = holdStream(held);
    const upload = volume.write(bytes, { stream: held });
    const before = await volume.read().finally(release);
    await upload;
    expectZeros(before.data);
    expectBytes((await volume.read()).data, bytes);
  });

  test('an event is done once the work before it has ended', async () => {
    const stream = on.stream();
    let event;
    await expectHeldBy(stream, () => {
      const upload = target().write(bytes, { stream });
      event = on.own(stream.record());
      expect(event.done).toBe(false);
      return [upload, event.synchronize()];
    });
    expect(event.done).toBe(true);
  });

  test('an event does not wait for work queued after it', async () => {
    const stream = on.stream();
    const event = on.own(stream.record());
    const release = holdStream(stream);
    const upload = target().write(bytes, { stream });
    await event.synchronize().finally(release);
    expect(event.done).toBe(true);
    await upload;
  });

  test('elapsedSince gives milliseconds that add up along a stream', async () => {
    const [volume, stream] = [target(), on.stream()];
    const events = [];
    const began = performance.now();
    for (let i = 0; i < 3; i++) {
      await volume.write(bytes, { stream });
      events.push(on.own(stream.record()));
    }
    const [a, b, c] = events;
    await c.synchronize();
    expect(b.elapsedSince(a)).toBeGreaterThan(0);
    expect(c.elapsedSince(a)).toBeLessThanOrEqual(performance.now() - began);
    expect(c.elapsedSince(a)).toBeCloseTo(b.elapsedSince(a) + c.elapsedSince(b), 1);
  });

  test('arguments of the wrong kind are refused', () => {
    const stream = on.stream();
    expectThrow(() => on.device.createStream({ priority: 'high' }), {
      code: INVALID,
      field: 'priority',
    });
    expectThrow(() => stream.wait(stream), { code: INVALID });
    expectThrow(() => on.own(stream.record()).elapsedSince(0), { code: INVALID });
  });

  test('a disposed stream or event is refused', async () => {
    const stream = on.stream();
    const event = stream.record();
    event[Symbol.dispose]();
    expectThrow(() => stream.wait(event), { code: DISPOSED });
    await expectRejection(event.synchronize(), { code: DISPOSED });
    stream[Symbol.dispose]();
    expectThrow(() => stream.record(), { code: DISPOSED });
    await expectRejection(stream.synchronize(), { code: DISPOSED });
  });
});
