// What a program without the library does to keep its event loop free: it makes the plain driver
// call on a worker thread.
import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { openDriver } from './driver';

export type Direction = 'up' | 'down';
const DEFAULT_STREAM = 0n;
const ANSWER_LIMIT_MS = 15_000;

/** Copies between `bytes` and device memory of its own. */
export class DriverWorker {
  readonly bytes: Uint8Array;
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;

  private constructor(ordinal: number, byteLength: number) {
    this.bytes = new Uint8Array(new SharedArrayBuffer(byteLength));
    this.worker = new Worker(__filename, { workerData: { ordinal, bytes: this.bytes } });
    this.exited = new Promise((resolve) => this.worker.on('exit', resolve));
  }

  static async start(ordinal: number, byteLength: number): Promise<DriverWorker> {
    const peer = new DriverWorker(ordinal, byteLength);
    await peer.answer();
    return peer;
  }

  copy(direction: Direction): Promise<void> {
    this.worker.postMessage(direction);
    return this.answer();
  }

  async stop() {
    this.worker.postMessage('stop');
    await this.exited;
  }

  private async answer() {
    const signal = AbortSignal.timeout(ANSWER_LIMIT_MS);
    const [error] = await once(this.worker, 'message', { signal });
    if (error) throw error;
  }
}

function serve(port: NonNullable<typeof parentPort>, ordinal: number, bytes: Uint8Array) {
  const driver = openDriver(ordinal);
  const pointer = driver.alloc(bytes.length);
  port.on('message', (request: Direction | 'stop') => {
    try {
      if (request === 'up') driver.upload(pointer, bytes, bytes.length);
      else if (request === 'down') driver.download(bytes, pointer, bytes.length);
      else driver.free(pointer);
      // An upload of pageable memory may return before its last piece has crossed the link.
      if (request === 'up') driver.synchronize(DEFAULT_STREAM);
      port.postMessage(null);
    } catch (error) {
      port.postMessage(error);
    }
    if (request === 'stop') port.close();
  });
  port.postMessage(null);
}

if (!isMainThread && parentPort) serve(parentPort, workerData.ordinal, workerData.bytes);
