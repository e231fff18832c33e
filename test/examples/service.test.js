const { channel } = require('node:diagnostics_channel');
const { once } = require('node:events');
const { get } = require('node:http');
const { PNG } = require('pngjs');
const { holdStream } = require('../../dist/testing');
const { createService } = require('../../out/examples/service');
const { describeDevices } = require('../support/devices');
const { runExample } = require('./support');

describeDevices('the HTTP service', ({ open }) => {
  let device;
  let server;
  const url = (path) => `http://127.0.0.1:${server.address().port}${path}`;

  async function listen(volume) {
    server = createService(volume).listen(0, '127.0.0.1');
    await once(server, 'listening');
  }

  function close() {
    server.close();
    server.closeAllConnections();
  }

  beforeAll(async () => {
    device = open();
    const volume = device.allocVolume({ shape: [4, 5, 6], dtype: 'int16' });
    await volume.write(Int16Array.from({ length: 120 }, (_, i) => i));
    await listen(volume);
  });

  afterAll(() => {
    close();
    device.dispose();
  });

  test('describes its volume', async () => {
    expect(await (await fetch(url('/'))).json()).toEqual({ shape: [4, 5, 6], dtype: 'int16' });
  });

  test('serves a box as raw voxels', async () => {
    const response = await fetch(url('/box?z=1:3&y=2:4&x=4:6'));
    const voxels = new Int16Array(await response.arrayBuffer());
    expect([...voxels]).toEqual([46, 47, 52, 53, 76, 77, 82, 83]);
  });

  test('serves a plane as PNG', async () => {
    const response = await fetch(url('/plane?axis=x&index=2'));
    expect(response.headers.get('content-type')).toBe('image/png');
    const { width, height, data } = PNG.sync.read(Buffer.from(await response.arrayBuffer()));
    expect([height, width]).toEqual([4, 5]);
    const ramp = Array.from({ length: 20 }, (_, i) => Math.round((255 * i) / 19));
    expect(ramp.map((_, i) => data[4 * i])).toEqual(ramp);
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
    ['/volume', 404],
  ])('answers %s with %i', async (path, status) => {
    expect((await fetch(url(path))).status).toBe(status);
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

  test('refuses a box over its size limit', async () => {
    close();
    await listen(device.allocVolume({ shape: [17, 1024, 1024], dtype: 'uint8' }));
    const response = await fetch(url('/box?z=0:17&y=0:1024&x=0:1024'));
    expect([response.status, await response.text()]).toEqual([400, expect.stringMatching(/bytes/)]);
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
