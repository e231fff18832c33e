// The CUDA driver called through koffi, as another library in the process would. Handles are bigints.
import type { Device } from 'cuda-memcpy3d';

const STREAM_NON_BLOCKING = 1;

/** Undefined for the CPU and the simulated GPU. */
export const ordinalOf = ({ kind, label }: Device) =>
  kind === 'cuda' ? Number(label.split(':')[1]) : undefined;

/** Loads the driver and makes the GPU's primary context current on this thread. */
export function openDriver(ordinal: number) {
  // Loaded late, so that the other sections run without it.
  const koffi: typeof import('koffi', { with: { 'resolution-mode': 'import' }}) = require('koffi');
  const library = koffi.load('libcuda.so.1');
  const bind = (name: string, parameters: string) => {
    const call = library.func(`int ${name}(${parameters})`);
    return (...args: unknown[]) => {
      const result = call(...args);
      if (result !== 0) throw new Error(`${name} failed with CUresult ${result}`);
    };
  };
  /** For functions that return a handle through their first parameter. */
  const bindMaker = (name: string, parameter: string) => {
    const call = bind(name, `void *, ${parameter}`);
    return (argument: number) => {
      const handle = new BigUint64Array(1);
      call(handle, argument);
      return handle[0];
    };
  };

  bind('cuInit', 'unsigned int')(0);
  const device = Number(bindMaker('cuDeviceGet', 'int')(ordinal));
  bind('cuCtxSetCurrent', 'uint64_t')(bindMaker('cuDevicePrimaryCtxRetain', 'int')(device));

  const createStream = bindMaker('cuStreamCreate', 'unsigned int');
  const launchHostFunc = bind('cuLaunchHostFunc', 'uint64_t, uint64_t, uint64_t');
  const dlsym = koffi.load('libc.so.6').func('uint64_t dlsym(void *, const char *)');
  return {
    alloc: bindMaker('cuMemAlloc_v2', 'size_t'),
    free: bind('cuMemFree_v2', 'uint64_t'),
    upload: bind('cuMemcpyHtoD_v2', 'uint64_t, void *, size_t'),
    download: bind('cuMemcpyDtoH_v2', 'void *, uint64_t, size_t'),
    createStream: () => createStream(STREAM_NON_BLOCKING),
    destroyStream: bind('cuStreamDestroy_v2', 'uint64_t'),
    synchronize: bind('cuStreamSynchronize', 'uint64_t'),
    /** Keeps the stream busy for `ms`, and returns at once. */
    occupy(stream: bigint, ms: number) {
      const usleep = dlsym(null, 'usleep');
      if (!usleep) throw new Error('usleep was not found');
      launchHostFunc(stream, usleep, BigInt(ms * 1000));
    },
  };
}
