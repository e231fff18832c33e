// An HTTP service that keeps a volume on the device.
//   node out/examples/service.js [volume.nii[.gz]] [--port 8080] [--host 127.0.0.1] [--device auto]
//     [--reload 512]   meanwhile upload a second volume of so many MiB, over and over
//
//   GET /                          the shape and dtype, and what was reloaded, as JSON
//   GET /plane?axis=z&index=12     one plane, as PNG
//   GET /box?z=0:8&y=4:20&x=0:16   a box, as raw little-endian voxels with x fastest
import { once } from 'node:events';
import { createServer, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { CudaError, type Device, type DeviceName, openDevice, type View } from 'cuda-memcpy3d';
import { deviceOption, run } from './support/main';
import { readNifti } from './support/nifti';
import { phantom } from './support/phantom';
import { encodePng, toGrey } from './support/picture';

const AXES = ['z', 'y', 'x'];
const MAX_BOX_BYTES = 16 * 2 ** 20;
const STATUS_BY_CODE: Record<string, number | undefined> = {
  ERR_INVALID_ARGUMENT: 400,
  ERR_OUT_OF_BOUNDS: 400,
  ERR_QUEUE_FULL: 503,
};

/** The uploads that have ended beside the requests, and the time that they took. */
export interface Reloaded {
  bytes: number;
  ms: number;
}

class BadRequest extends Error {}

function parameter(query: URLSearchParams, name: string, pattern: RegExp): string {
  const value = query.get(name) ?? '';
  if (!pattern.test(value)) throw new BadRequest(`${name} must match ${pattern}`);
  return value;
}

// Only the syntax is checked here: slice() refuses whatever leaves the volume.
function selectPlane(volume: View, query: URLSearchParams): View {
  const axis = parameter(query, 'axis', /^[zyx]$/);
  const index = Number(parameter(query, 'index', /^\d+$/));
  return volume.slice(...AXES.map((name) => (name === axis ? index : null)));
}

function selectBox(volume: View, query: URLSearchParams): View {
  const ranges = AXES.map((name) =>
    parameter(query, name, /^\d+:\d+$/)
      .split(':')
      .map(Number),
  );
  const box = volume.slice(...(ranges as [number, number][]));
  if (box.size === 0 || box.byteLength > MAX_BOX_BYTES) {
    throw new BadRequest(`the box has ${box.byteLength} bytes; ask for 1 to ${MAX_BOX_BYTES}`);
  }
  return box;
}

async function respond(
  volume: View,
  target: string,
  response: ServerResponse,
  reloaded?: Reloaded,
) {
  const [path, search] = target.split('?');
  const query = new URLSearchParams(search);
  const disconnect = new AbortController();
  response.on('close', () => response.writableEnded || disconnect.abort());
  const { signal } = disconnect;

  if (path === '/') {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ shape: volume.shape, dtype: volume.dtype, reloaded }));
  } else if (path === '/plane') {
    const plane = await selectPlane(volume, query).read({ signal });
    response.setHeader('content-type', 'image/png').end(encodePng(toGrey(plane)));
  } else if (path === '/box') {
    const { data } = await selectBox(volume, query).read({ signal });
    response.setHeader('content-type', 'application/octet-stream');
    response.end(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  } else {
    response.writeHead(404).end();
  }
}

function statusOf(error: Error): number {
  if (error instanceof CudaError) return STATUS_BY_CODE[error.code] ?? 500;
  return error instanceof BadRequest ? 400 : 500;
}

export function createService(volume: View, reloaded?: Reloaded): Server {
  return createServer((request, response) => {
    respond(volume, request.url ?? '/', response, reloaded).catch((error: Error) => {
      response.writeHead(statusOf(error), { 'content-type': 'text/plain' }).end(error.message);
    });
  });
}

/** On a stream of its own, so that requests do not queue behind it. */
async function keepReloading(device: Device, mebibytes: number, reloaded: Reloaded) {
  const source = new Uint8Array(mebibytes * 2 ** 20).fill(1);
  const volume = device.allocVolume({ shape: [mebibytes, 1024, 1024], dtype: 'uint8' });
  const stream = device.createStream();
  for (;;) {
    const start = performance.now();
    await volume.write(source, { stream });
    reloaded.ms += performance.now() - start;
    reloaded.bytes += source.byteLength;
  }
}

async function main() {
  const { values, positionals } = parseArgs({
    options: {
      ...deviceOption,
      host: { type: 'string', default: '127.0.0.1' },
      port: { type: 'string', default: '8080' },
      reload: { type: 'string', default: '0' },
    },
    allowPositionals: true,
  });
  if (!/^\d+$/.test(values.reload)) throw new Error('--reload must be a whole number of MiB');
  const reload = Number(values.reload);
  const source = positionals[0] ? await readNifti(positionals[0]) : phantom();
  const device = openDevice(values.device as DeviceName);
  const volume = device.allocVolume({ shape: source.shape, dtype: source.dtype });
  await volume.write(source);

  const reloaded = reload ? { bytes: 0, ms: 0 } : undefined;
  const server = createService(volume, reloaded).listen(Number(values.port), values.host);
  await once(server, 'listening');
  const { address, port } = server.address() as AddressInfo;
  console.log(`serving from ${device.name} at http://${address}:${port}`);
  if (reloaded) await keepReloading(device, reload, reloaded).finally(() => server.close());
}

if (require.main === module) run(main);
