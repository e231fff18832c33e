// Plays "another CUDA library": the driver called through koffi, with every handle a bigint.
const { readFileSync } = require('node:fs');
const { join } = require('node:path');

const STREAM_NON_BLOCKING = 1;
const ERROR_NOT_READY = 600;

/** A function of the driver, which is loaded on first use. */
const bindRaw = (name, parameters) =>
  require('koffi').load('libcuda.so.1').func(`int ${name}(${parameters})`);

/** The same, but a result other than 0 throws. */
function bind(name, parameters) {
  const call = bindRaw(name, parameters);
  return (...args) => {
    const result = call(...args);
    if (result !== 0) throw new Error(`${name} failed with CUresult ${result}`);
  };
}

/** For functions that return a handle through their first parameter. */
function bindMaker(name, ...parameters) {
  const call = bind(name, ['void *', ...parameters].join(', '));
  return (...args) => {
    const handle = new BigUint64Array(1);
    call(handle, ...args);
    return handle[0];
  };
}

/** Loads the driver and makes the first GPU's primary context current on this thread. */
function openDriver() {
  bind('cuInit', 'unsigned int')(0);
  const device = Number(bindMaker('cuDeviceGet', 'int')(0));
  const context = bindMaker('cuDevicePrimaryCtxRetain', 'int')(device);
  const setContext = bind('cuCtxSetCurrent', 'uint64_t');
  setContext(context);

  const ptx = readFileSync(join(__dirname, 'add.ptx'), 'utf8');
  const image = bindMaker('cuModuleLoadData', 'const char *')(ptx);
  const kernel = bindMaker('cuModuleGetFunction', 'uint64_t', 'const char *')(image, 'add');
  const launch = bind(
    'cuLaunchKernel',
    `uint64_t, ${'unsigned int, '.repeat(7)} uint64_t, void **, void **`,
  );
  const createStream = bindMaker('cuStreamCreate', 'unsigned int');
  const query = bindRaw('cuStreamQuery', 'uint64_t');

  return {
    context,
    setContext,
    getContext: bindMaker('cuCtxGetCurrent'),
    alloc: bindMaker('cuMemAlloc_v2', 'size_t'),
    free: bind('cuMemFree_v2', 'uint64_t'),
    download: bind('cuMemcpyDtoH_v2', 'void *, uint64_t, size_t'),
    describeArray: bind('cuArray3DGetDescriptor_v2', 'void *, uint64_t'),
    createStream: () => createStream(STREAM_NON_BLOCKING),
    destroyStream: bind('cuStreamDestroy_v2', 'uint64_t'),
    synchronize: bind('cuStreamSynchronize', 'uint64_t'),
    isBusy: (stream) => query(stream) === ERROR_NOT_READY,
    /** Queues the kernel of add.ptx and returns at once. */
    add({ stream, pointer, count, amount, delayMs = 0 }) {
      const parameters = [
        BigUint64Array.of(pointer),
        Uint32Array.of(count),
        Uint32Array.of(amount),
        BigUint64Array.of(BigInt(delayMs * 1e6)),
      ];
      launch(kernel, 32, 1, 1, 256, 1, 1, 0, stream, parameters, null);
    },
  };
}

module.exports = { bind, bindMaker, openDriver };
