// Target S5: releasing things while another library's stream is busy. The driver's calls that free
// memory wait for the whole GPU, and other threads' calls wait for them.
import { setTimeout } from 'node:timers/promises';
import type { Device } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { openDriver, ordinalOf } from './driver';

const BUSY_MS = 300;
const PAUSE_MS = 1;
const MiB = 2 ** 20;

const RESOURCES: Record<string, (device: Device) => { dispose(): void }> = {
  // The control: what the host's own noise amounts to.
  nothing: () => ({ dispose() {} }),
  'device memory': (device) => device.alloc(64 * MiB),
  'device memory, pointer read': (device) => {
    const memory = device.alloc(64 * MiB);
    void memory.pointer;
    return memory;
  },
  'pinned memory': (device) => device.allocPinned(16 * MiB),
  array: (device) => device.createArray({ Width: 128, Height: 128, Depth: 128, Format: 'FLOAT' }),
  'pin()': (device) => device.pin(new Uint8Array(new SharedArrayBuffer(MiB))),
};

/** The longest call, wait for its result and delay of a timer, reading again and again until `end`. */
async function readUntil(end: number, read: () => Promise<{ data: Uint8Array }>, expected: Buffer) {
  const longest = { call: 0, settled: 0, late: 0 };
  do {
    const start = performance.now();
    const reading = read();
    const returned = performance.now();
    const { data } = await reading;
    const settled = performance.now();
    if (!expected.equals(data)) throw new Error('wrong bytes');
    await setTimeout(PAUSE_MS);
    longest.call = Math.max(longest.call, returned - start);
    longest.settled = Math.max(longest.settled, settled - start);
    longest.late = Math.max(longest.late, performance.now() - settled - PAUSE_MS);
  } while (performance.now() < end);
  return longest;
}

export async function stalls(bench: Bench) {
  const { device, random } = bench.buffers;
  const ordinal = ordinalOf(device);
  if (ordinal === undefined) return console.log('Skipped: it needs a GPU.');
  const driver = openDriver(ordinal);
  const stream = driver.createStream();
  const expected = random.subarray(0, 4096);
  const probe = device.allocVolume({ shape: [expected.length], dtype: 'uint8' });
  const read = () => probe.read();
  await probe.write(expected);
  // Warms up, and outlasts the time for which the library keeps memory that was freed earlier.
  await readUntil(performance.now() + 150, read, expected);

  for (const [name, make] of Object.entries(RESOURCES)) {
    await bench.attempt(name, async () => {
      const resource = make(device);
      await device.synchronize();
      const end = performance.now() + BUSY_MS;
      driver.occupy(stream, BUSY_MS);
      const start = performance.now();
      resource.dispose();
      const disposeMs = performance.now() - start;
      const { call, settled, late } = await readUntil(end, read, expected);
      bench.note('dispose()', name, disposeMs, 'ms');
      bench.note('read() call', name, call, 'ms at most');
      bench.note('read() settled', name, settled, 'ms at most');
      bench.note('timer delay', name, late, 'ms at most');
    });
    driver.synchronize(stream);
    // A release that was put off ends now, and not during the next case.
    await setTimeout(30);
  }
  probe.dispose();
  driver.destroyStream(stream);
}
