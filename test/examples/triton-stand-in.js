// Serves the three requests of Triton's HTTP protocol that the example makes, with a model that
// doubles its input. Run as a program, it runs the example against itself and prints the outcome.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { createServer } = require('node:http');
const { text } = require('node:stream/consumers');
const { openDevice, view } = require('cuda-memcpy3d');
const { runExample } = require('./support');

const regions = new Map();
const devices = [];

function tensorAt({ parameters, data }, shape) {
  assert.equal(data, undefined);
  const region = regions.get(parameters.shared_memory_region);
  const bytes = region.subarray(
    parameters.shared_memory_offset,
    parameters.shared_memory_byte_size,
  );
  const tensor = view({ data: bytes, shape, dtype: 'float32' });
  assert.equal(tensor.byteLength, bytes.byteLength);
  return tensor;
}

const actions = {
  register(name, body) {
    const { raw_handle: raw, device_id: ordinal, byte_size: byteLength } = JSON.parse(body);
    devices[ordinal] ??= openDevice(ordinal);
    const ipc = JSON.stringify({ type: 'memory', handle: raw.b64, offset: 0, byteLength });
    regions.set(name, devices[ordinal].openIpc(ipc));
  },
  unregister(name, body) {
    assert.equal(body, '');
    regions.get(name).dispose();
    regions.delete(name);
  },
  async infer(model, body) {
    if (model !== 'double') throw new Error(`unknown model ${model}`);
    const {
      inputs: [input],
      outputs: [output],
    } = JSON.parse(body);
    assert.equal(input.datatype, 'FP32');
    await tensorAt(output, input.shape).write(
      tensorAt(input, input.shape).convert('float32', { scale: 2 }),
    );
  },
};

const ROUTE =
  /^POST \/v2\/(?:cudasharedmemory\/region\/(.+)\/((?:un)?register)|models\/(.+)\/(infer))$/;

const server = createServer(async (request, response) => {
  try {
    const [name, action] = ROUTE.exec(`${request.method} ${request.url}`).slice(1).filter(Boolean);
    await actions[action](name, await text(request));
    response.end('{}');
  } catch ({ message }) {
    response.writeHead(400).end(JSON.stringify({ error: message }));
  }
});

async function main() {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  for (const model of ['double', 'absent']) {
    const { stdout, stderr } = await runExample('triton', '--url', url, '--model', model).catch(
      (error) => error,
    );
    console.log(`${stdout}${stderr}${regions.size} regions are left`);
  }
  server.close();
}

main();
