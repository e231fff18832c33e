const { channel } = require('node:diagnostics_channel');
const { once } = require('node:events');
const { get, request } = require('node:http');
const { buffer } = require('node:stream/consumers');
const { setImmediate: turn } = require('node:timers/promises');
const { gzipSync } = require('node:zlib');
const { PNG } = require('pngjs');
const { holdStream } = require('../../dist/testing');
const { createService } = require('../../out/examples/service');
const { describeDevices } = require('../support/devices');
const { runExample } = require('./support');

const ramp = (length) => Int16Array.from({ length }, (_, i) => i);

async function until(condition) {
  while (!condition()) await turn();
}

describeDevices('the HTTP service', ({ open }) => {
  const FIRST = { shape: [4, 5, 6], dtype: 'int16', spacing: [1, 1, 1], slope: 1, intercept: 0 };
  let device;
  let server;
  const url = (path) => `http://127.0.0.1:${server.address().port}${path}`;
  const describeScan = async () => (await fetch(url('/'))).json();
  const bytesOf = async (path) => Buffer.from(await (await fetch(url(path))).arrayBuffer());
  const put = (query, body, headers) =>
    fetch(url(`/volume?${query}`), { method: 'PUT', body, headers });

  beforeEach(async () => {
    device = open();
    const { shape, dtype, ...calibration } = FIRST;
    const volume = device.allocVolume({ shape, dtype });
    await volume.write(ramp(120));
    server = await createService(device, { volume, ...calibration });
    await once(server.listen(0, '127.0.0.1'), 'listening');
  });

  afterEach(async () => {
    server.close();
    server.closeAllConnections();
    await once(server, 'close');
    device.dispose();
  });

  test('describes its scan', async () => {
    expect(await describeScan()).toEqual({ ...FIRST, window: { level: 59.5, width: 119 } });
  });

  test('serves a box as raw voxels', async () => {
    const response = await fetch(url('/box?z=1:3&y=2:4&x=4:6'));
    const voxels = new Int16Array(await response.arrayBuffer());
    expect([...voxels]).toEqual([46, 47, 52, 53, 76, 77, 82, 83]);
  });

  test.each([
    ['', (voxel) => Math.round((255 * voxel) / 119)],
    ['&level=55.5&width=51', (voxel) => Math.min(Math.max(5 * (voxel - 30), 0), 255)],
    ['&level=-100', () => 255],
  ])('serves an upright plane as PNG, in the window "%s"', async (window, shade) => {
    const response = await fetch(url(`/plane?axis=x&index=2${window}`));
    expect(response.headers.get('content-type')).toBe('image/png');
    const { width, height, data } = PNG.sync.read(Buffer.from(await response.arrayBuffer()));
    expect([height, width]).toEqual([4, 5]);
    const voxels = [3, 2, 1, 0].flatMap((z) => [0, 1, 2, 3, 4].map((y) => 30 * z + 6 * y + 2));
    expect(voxels.map((_, i) => data[4 * i])).toEqual(voxels.map(shade));
  });

  test.each([
    ['/box?z=0:5&y=0:1&x=0:1', 400],
    ['/box?z=3:1&y=0:1&x=0:1', 400],
    ['/box?z=1:1&y=0:1&x=0:1', 400],
    ['/box?z=0:1&y=0:1', 400],
    ['/box?z=0:1.5&y=0:1&x=0:1', 400],
    ['/box?z=0:1&y=0:1&x=0:99999999999999999999', 400],
    ['/plane?axis=z&index=4', 400],
    ['/plane?axis=w&index=0', 400],
    ['/plane?axis=z&index=', 400],
    ['/plane?axis=z&index=0&width=0', 400],
    ['/plane?axis=z&index=0&width=1e-60', 400],
    ['/plane?axis=z&index=0&level=', 400],
    ['/plane?axis=z&index=0&level=<script>', 400],
    ['/volume', 404],
  ])('answers %s with %i, as plain text', async (path, status) => {
    const response = await fetch(url(path));
    expect(response.status).toBe(status);
    expect(response.headers.get('content-type')).toMatch(/^text\/plain/);
    expect(response.headers.get('x-content-type-options')).toBe('nosniff');
  });

  test('aborts the copy of a client that disconnects, and goes on serving', async () => {
    const copies = channel('cuda-memcpy3d:copy');
    let onCopy;
    const ended = new Promise((resolve) => {
      onCopy = resolve;
    });
    copies.subscribe(onCopy);
    const release = holdStream(device.stream);
    try {
      const request = get(url('/box?z=0:4&y=0:5&x=0:6'));
      const hungUp = once(request, 'error');
      await once(server, 'request');
      request.destroy();
      await hungUp;
      expect((await ended).error.name).toBe('AbortError');
    } finally {
      release();
      copies.unsubscribe(onCopy);
    }
    expect((await fetch(url('/plane?axis=z&index=0'))).status).toBe(200);
  });

  test.each([
    ['plain', (bytes) => bytes, {}],
    ['zipped', gzipSync, { 'content-encoding': 'gzip' }],
  ])('takes a %s upload, and streams a large box of it', async (_, pack, headers) => {
    const voxels = Buffer.from(Int32Array.from({ length: 3 * 2 ** 18 }, (_, i) => i).buffer);
    expect((await put('shape=3,512,512&dtype=int32', pack(voxels), headers)).status).toBe(204);
    expect(await describeScan()).toMatchObject({ shape: [3, 512, 512], dtype: 'int32' });
    const box = await bytesOf('/box?z=1:3&y=0:512&x=0:512');
    expect(box.equals(voxels.subarray(2 ** 20))).toBe(true);
  });

  describe('a failed upload', () => {
    const SMALL = 'shape=2,2,2&dtype=uint8';
    const GZIP = { 'content-encoding': 'gzip' };
    let liveBytes;
    beforeEach(() => {
      ({ liveBytes } = device.stats());
    });

    async function expectNothingLost() {
      await until(() => device.stats().liveBytes === liveBytes);
      expect(await bytesOf('/box?z=0:4&y=0:5&x=0:6')).toEqual(Buffer.from(ramp(120).buffer));
      expect((await put(SMALL, Buffer.alloc(8))).status).toBe(204);
    }

    test.each([
      ['too short', SMALL, Buffer.alloc(7), {}, 400, /8 bytes, but the body has 7/],
      ['too short, zipped', SMALL, gzipSync(Buffer.alloc(7)), GZIP, 400, /exactly 8 bytes/],
      [
        'far too long, zipped',
        SMALL,
        gzipSync(Buffer.alloc(2 ** 22), { level: 0 }),
        GZIP,
        400,
        /exactly 8 bytes/,
      ],
      [
        'without its checksum',
        SMALL,
        gzipSync(Buffer.alloc(8)).subarray(0, -8),
        GZIP,
        400,
        /not valid gzip/,
      ],
      ['not gzip', SMALL, Buffer.alloc(2 ** 22, 1), GZIP, 400, /not valid gzip/],
      ['in another encoding', SMALL, Buffer.alloc(8), { 'content-encoding': 'br' }, 415, /gzip/],
      ['too large', 'shape=9999,9999,9999&dtype=int16', Buffer.alloc(8), {}, 413, /limit/],
      ['of no voxels', 'shape=0,2,2&dtype=uint8', Buffer.alloc(0), {}, 400, /shape/],
      ['of an unknown dtype', 'shape=2,2,2&dtype=<b>', Buffer.alloc(8), {}, 400, /dtype/],
    ])('that is %s is refused', async (_, query, body, headers, status, message) => {
      const response = await put(query, body, headers);
      expect([response.status, await response.text()]).toEqual([
        status,
        expect.stringMatching(message),
      ]);
      await expectNothingLost();
    });

    test('is read to its end, for a client that only listens then', async () => {
      const upload = request(url(`/volume?${SMALL}`), { method: 'PUT', headers: GZIP });
      upload.end(Buffer.alloc(2 ** 25, 1));
      const [[response]] = await Promise.all([once(upload, 'response'), once(upload, 'finish')]);
      expect(response.resume().statusCode).toBe(400);
      await expectNothingLost();
    });

    test('that breaks off held up other uploads, but no download', async () => {
      const upload = request(url(`/volume?${SMALL}`), { method: 'PUT' });
      const hungUp = once(upload, 'error');
      upload.write(Buffer.alloc(4));
      await once(server, 'request');
      expect((await put(SMALL, Buffer.alloc(8))).status).toBe(409);
      expect(await describeScan()).toMatchObject(FIRST);
      upload.destroy();
      await hungUp;
      await expectNothingLost();
    });
  });

  test('a slow download holds back its copies, and outlives its volume', async () => {
    const voxels = Buffer.alloc(2 ** 25, 'voxel');
    await put('shape=32,1024,1024&dtype=uint8', voxels);
    const copied = () => Object.values(device.stats().bytesByRoute).reduce((a, b) => a + b);
    const before = copied();
    const [download] = await once(get(url('/box?z=0:32&y=0:1024&x=0:1024')), 'response');
    expect((await put('shape=1,1,1&dtype=uint8', Buffer.alloc(1))).status).toBe(204);
    expect(copied() - before).toBeLessThan(voxels.length);

    expect((await buffer(download)).equals(voxels)).toBe(true);
    await until(() => device.stats().liveBytes < voxels.length);
  });
});

test('the load script starts the service on loopback and reports rate and p99', async () => {
  const { stdout } = await runExample('service-load', '--seconds=0.4', '--connections=4');
  expect(stdout).toContain('http://127.0.0.1:');
  expect(stdout.match(/: [1-9]\d* requests\/s, p50 [\d.]+ ms, p99 [\d.]+ ms$/gm)).toHaveLength(2);
});

test('the load script reports rates without and with an upload beside the requests', async () => {
  const options = ['--seconds=0.8', '--connections=4', '--reload=2'];
  const { stdout } = await runExample('service-load', ...options);
  const [alone, beside] = stdout.split('while reloading 2 MiB:');
  expect(alone.match(/: [1-9]\d* requests\/s, .* p99 [\d.]+ ms$/gm)).toHaveLength(2);
  expect(beside.match(/: [1-9]\d* requests\/s, .* ms, upload [\d.]+ GB\/s$/gm)).toHaveLength(2);
});

test('the service refuses a size to reload that is not a whole number', async () => {
  await expect(runExample('service', '--port=0', '--reload=1.5')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--reload'),
  });
});
