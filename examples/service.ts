// An HTTP service that keeps a scan on the device.
//   node out/examples/service.js [volume.nii[.gz]|volume.npy] [--port 8080] [--host 127.0.0.1]
//     [--device auto]
//     [--reload 512]   meanwhile upload a second volume of so many MiB, over and over
//
//   GET /                                 the shape, dtype, spacing and window, as JSON
//   GET /plane?axis=z&index=12            one plane, as PNG; &level=40&width=400 sets its window
//   GET /box?z=0:8&y=4:20&x=0:16          a box, as raw little-endian voxels with x fastest
//   PUT /volume?shape=8,8,8&dtype=int16   a new volume of such voxels, which may be sent with
//                                         Content-Encoding: gzip
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { parseArgs } from 'node:util';
import { CudaError, type Device, type DeviceName, openDevice } from 'cuda-memcpy3d';
import { loadScan } from './support/load';
import { BadInput, deviceOption, run, wholeNumber } from './support/main';
import { drawPlane, encodePng } from './support/picture';
import { boxOf, planeOf, type Query } from './support/requests';
import type { Scan, Window } from './support/scan';
import { receiveScan } from './support/upload';
import { chooseWindow, defaultWindow } from './support/window';

/** A larger box is streamed, so that a download holds a few chunks and not the box. */
const MAX_UNSTREAMED_BYTES = 2 ** 20;
const STATUS_BY_CODE: Record<string, number | undefined> = {
  ERR_INVALID_ARGUMENT: 400,
  ERR_OUT_OF_BOUNDS: 400,
  ERR_QUEUE_FULL: 503,
  CUDA_ERROR_OUT_OF_MEMORY: 503,
};

/** The uploads that have ended beside the requests, and the time that they took. */
export interface Reloaded {
  bytes: number;
  ms: number;
}

type Served = Scan & { window: Window };

const withWindow = async (scan: Scan) => ({ ...scan, window: await defaultWindow(scan) });

/** Aborts if the client leaves before it has its answer. */
function disconnection(response: ServerResponse): AbortSignal {
  const controller = new AbortController();
  response.on('close', () => response.writableEnded || controller.abort());
  return controller.signal;
}

async function sendPlane(scan: Served, query: Query, response: ServerResponse) {
  const window = chooseWindow(scan.window, query);
  const plane = await drawPlane(scan, planeOf(query), window, { signal: disconnection(response) });
  response.setHeader('content-type', 'image/png').end(encodePng(plane));
}

async function sendBox({ volume }: Scan, query: Query, response: ServerResponse) {
  const box = boxOf(query, volume);
  response.setHeader('content-type', 'application/octet-stream');
  if (box.byteLength <= MAX_UNSTREAMED_BYTES) {
    const { data } = await box.read({ signal: disconnection(response) });
    response.end(new Uint8Array(data.buffer));
  } else {
    response.setHeader('content-length', box.byteLength);
    await pipeline(box.createReadStream(), response);
  }
}

function sendError(error: Error, response: ServerResponse) {
  const refusal = error instanceof BadInput ? error.status : undefined;
  const status = error instanceof CudaError ? STATUS_BY_CODE[error.code] : refusal;
  // A download that failed midway has been cut off, short of its content-length.
  if (response.headersSent) return;
  // The message may quote the request, so no browser may take it for a page.
  response.writeHead(status ?? 500, {
    'content-type': 'text/plain; charset=utf-8',
    'x-content-type-options': 'nosniff',
  });
  response.end(error.message);
}

export async function createService(
  device: Device,
  first: Scan,
  reloaded?: Reloaded,
): Promise<Server> {
  let scan: Served = await withWindow(first);
  let uploading = false;
  const unanswered = new Set<Promise<void>>();

  /** The old scan is served until the whole of the new one is there. */
  async function replaceScan(query: Query, request: IncomingMessage) {
    if (uploading) throw new BadInput('another upload is under way', 409);
    uploading = true;
    try {
      const old = scan;
      scan = await withWindow(await receiveScan(device, query, request));
      // Downloads that began with the old one end with it.
      Promise.all(unanswered).then(() => old.volume.dispose());
    } finally {
      uploading = false;
    }
  }

  async function respond(request: IncomingMessage, response: ServerResponse) {
    const [path, search] = (request.url ?? '/').split('?');
    const query = Object.fromEntries(new URLSearchParams(search));
    switch (`${request.method} ${path}`) {
      case 'GET /': {
        const { volume, ...calibration } = scan;
        const facts = { shape: volume.shape, dtype: volume.dtype, ...calibration, reloaded };
        return void response
          .setHeader('content-type', 'application/json')
          .end(JSON.stringify(facts));
      }
      case 'GET /plane':
        return sendPlane(scan, query, response);
      case 'GET /box':
        return sendBox(scan, query, response);
      case 'PUT /volume':
        await replaceScan(query, request);
        return void response.writeHead(204).end();
      default:
        throw new BadInput('there is GET /, GET /plane, GET /box and PUT /volume', 404);
    }
  }

  return createServer((request, response) => {
    const answered: Promise<void> = respond(request, response)
      .catch((error) => sendError(error, response))
      .finally(() => unanswered.delete(answered));
    unanswered.add(answered);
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
  const reload = wholeNumber('reload', values.reload, 0);
  const device = openDevice(values.device as DeviceName);
  const scan = await loadScan(device, positionals[0]);

  const reloaded = reload ? { bytes: 0, ms: 0 } : undefined;
  const server = await createService(device, scan, reloaded);
  await once(server.listen(Number(values.port), values.host), 'listening');
  const { address, port } = server.address() as AddressInfo;
  console.log(`serving from ${device.name} at http://${address}:${port}`);
  if (reloaded) await keepReloading(device, reload, reloaded).finally(() => server.close());
}

if (require.main === module) run(main);
