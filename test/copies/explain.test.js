const { copy, copyBatch, explain } = require('cuda-memcpy3d');
const { describeOnDevices, withRoute } = require('../support/harness');

const SHAPE = [64, 128, 128];
const BYTES = 4 * 64 * 128 * 128;

const whole = (volume) => volume;
const plane = (volume) => volume.slice(null, null, 5);
const turned = (volume) => volume.transpose(0, 2, 1);

describeOnDevices('explain', (on) => {
  const volume = (kind) => on.region(kind, BYTES).view({ shape: SHAPE, dtype: 'float32' });
  const onGpu = (route) => (on.name === 'cpu' ? 'host' : route);

  /** The bytes that each route moves while `action` runs, leaving out the routes that move none. */
  async function traffic(action) {
    const before = on.device.stats().bytesByRoute;
    await action();
    const moved = Object.entries(on.device.stats().bytesByRoute).map(([r, n]) => [
      r,
      n - before[r],
    ]);
    return Object.fromEntries(moved.filter(([, bytes]) => bytes > 0));
  }

  test.each([
    ['a pageable upload', 'staged', 'device', 'pageable', whole],
    ['a pageable download of one plane', 'staged', 'pageable', 'device', plane],
    ['a pinned upload', 'direct', 'device', 'pinned', whole],
    ['thin rows on the device', 'kernel', 'device', 'device', plane],
    ['a transpose on the device', 'kernel', 'device', 'device', turned],
    ['a copy within the host', 'host', 'pinned', 'pageable', whole],
  ])(
    '%s takes the %s route, and moves only the bytes asked for',
    async (_, route, to, from, part) => {
      const src = part(volume(from));
      const dst = on.region(to, src.byteLength).view({ shape: src.shape, dtype: 'float32' });
      expect(explain(dst, src)).toEqual({
        route: onGpu(route),
        reason: expect.stringMatching(/\w+ \w+/),
        bytes: src.byteLength,
        overlapping: false,
      });
      expect(await traffic(() => copy(dst, src))).toEqual({ [onGpu(route)]: src.byteLength });
    },
  );

  test.each(['direct', 'kernel'])('a forced %s route is the one that runs', async (route) => {
    const [dst, src] = [volume('device'), volume('pinned')].map((v) =>
      v.slice(null, [1, 9], [3, 90]),
    );
    expect(withRoute(route, () => explain(dst, src)).route).toBe(onGpu(route));
    const moved = await traffic(() => withRoute(route, () => copy(dst, src)));
    expect(moved).toEqual({ [onGpu(route)]: src.byteLength });
  });

  test('large boxes on a grid keep the route that each would take', async () => {
    const [dst, src] = [volume('device'), volume('pinned')];
    const quarter = (of, n) => of.slice([16 * n, 16 * n + 16]);
    const items = [0, 1, 2, 3].map((n) => ({ dst: quarter(dst, n), src: quarter(src, 3 - n) }));
    expect(await traffic(() => copyBatch(items))).toEqual({ [onGpu('direct')]: BYTES });
  });

  test('boxes overlap when they share elements, not when they interleave', () => {
    const cube = volume('device');
    const columns = (start) => cube.slice(null, null, [start, start + 64]);
    expect(explain(columns(0), columns(63)).overlapping).toBe(true);
    expect(explain(columns(0), columns(64)).overlapping).toBe(false);
  });

  test('explaining copies nothing', () => {
    const dst = on.region('device', BYTES);
    explain(dst.view({ shape: SHAPE, dtype: 'float32' }), volume('pageable'));
    dst.verify();
  });
});
