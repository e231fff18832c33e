// `cuda-memcpy3d info`: the driver, the devices and their measured rates.
import { sizeOf } from '../base/axes';
import {
  CudaError,
  copy,
  type Device,
  type DeviceName,
  driverVersion,
  listDevices,
  openDevice,
  view,
} from '../index';

const SHAPE = [128, 1024, 1024];
const BYTES = sizeOf(SHAPE);
const TIMED_RUNS = 5;

/** The median rate of a copy in GB/s, after one run that warms it up. */
async function measureRate(run: () => Promise<void>): Promise<number> {
  await run();
  const times: number[] = [];
  for (let i = 0; i < TIMED_RUNS; i++) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return BYTES / 1e6 / times.sort((a, b) => a - b)[TIMED_RUNS >> 1];
}

async function printRates(device: Device): Promise<void> {
  const layout = { shape: SHAPE, dtype: 'uint8' } as const;
  const volume = device.allocVolume(layout);
  // Filled, because untouched pages all map to one page of zeros and would read too fast.
  const pageable = view({ data: new Uint8Array(BYTES).fill(1), ...layout });
  const pinned = view({ data: device.allocPinned(BYTES), ...layout });
  const copies = [
    ['pageable → device', volume, pageable],
    ['device → pageable', pageable, volume],
    ['pinned → device', volume, pinned],
    ['device → pinned', pinned, volume],
    ['device → device', device.allocVolume(layout), volume],
  ] as const;
  console.log(`  awaited copies of ${BYTES / 2 ** 20} MiB, median of ${TIMED_RUNS}:`);
  for (const [label, destination, source] of copies) {
    const rate = await measureRate(() => copy(destination, source));
    console.log(`  ${label.padEnd(18)}${rate.toFixed(1).padStart(8)} GB/s`);
  }
}

/** Prints a device's report, or the cause and remedy of its failure. Returns whether it works. */
async function report(name: string): Promise<boolean> {
  const gibibytes = (bytes: number) => (bytes / 2 ** 30).toFixed(1);
  let device: Device | undefined;
  try {
    device = openDevice(name as DeviceName);
    const { free, total } = device.memoryInfo();
    console.log(`\n${name}: ${device.name}, ${gibibytes(free)} of ${gibibytes(total)} GiB free`);
    await printRates(device);
    return true;
  } catch (error) {
    if (!(error instanceof CudaError)) throw error;
    console.log(`\n${name} is not usable (${error.code}): ${error.message}`);
    return false;
  } finally {
    device?.dispose();
  }
}

export async function info(name: string | undefined): Promise<number> {
  const { version } = require('../../package.json');
  console.log(
    `cuda-memcpy3d ${version}, Node ${process.version}, ${process.platform}-${process.arch}`,
  );
  console.log(`CUDA driver: ${driverVersion() ?? 'none'}`);
  if (name !== undefined) return (await report(name)) ? 0 : 1;

  const gpus = listDevices().map(({ ordinal }) => `cuda:${ordinal}`);
  // Without a GPU, the attempt to open one gives the reason, and the CPU device is what is left.
  for (const each of gpus.length > 0 ? gpus : ['cuda:0', 'cpu']) await report(each);
  return 0;
}
