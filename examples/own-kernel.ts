// Launches a kernel of your own between two copies, through koffi. It samples a texture of a CUDA
// array half way between two slices, and writes into a box of a larger image. Needs a GPU.
//   node out/examples/own-kernel.js
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from 'cuda-memcpy3d';
import { run } from './support/main';

const PTX = join(__dirname, '../../examples/own-kernel.ptx');
const [DEPTH, HEIGHT, WIDTH] = [2, 2, 3];
const ADDRESS_CLAMP = 1;
const FILTER_LINEAR = 1;

run(async () => {
  using gpu = openDevice();
  const { load } = await import('koffi');
  const driver = load(process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
  const call = (name: string, parameters: string, ...values: unknown[]): void => {
    const result = driver.func(`int ${name}(${parameters})`)(...values);
    if (result !== 0) throw new Error(`${name} failed with CUresult ${result}`);
  };
  /** For the functions that give a handle through their first parameter. */
  const make = (name: string, parameters: string, ...values: unknown[]): bigint => {
    const handle = new BigUint64Array(1);
    call(name, `void *, ${parameters}`, handle, ...values);
    return handle[0];
  };

  // The library's memory is in the primary context, but it never makes that current for you.
  call('cuCtxSetCurrent', 'uint64_t', make('cuDevicePrimaryCtxRetain', 'int', 0));
  const module = make('cuModuleLoadData', 'const char *', readFileSync(PTX, 'utf8'));
  const kernel = make('cuModuleGetFunction', 'uint64_t, const char *', module, 'sample');

  const array = gpu.createArray({ Width: WIDTH, Height: HEIGHT, Depth: DEPTH, Format: 'FLOAT' });
  const resource = new BigUint64Array(18); // CUDA_RESOURCE_DESC, whose type 0 is an array.
  resource[1] = array.handle;
  const sampling = new Int32Array(26); // CUDA_TEXTURE_DESC
  sampling.set([ADDRESS_CLAMP, ADDRESS_CLAMP, ADDRESS_CLAMP, FILTER_LINEAR]);
  const texture = make('cuTexObjectCreate', 'void *, void *, void *', resource, sampling, null);

  const image = gpu.allocVolume({ shape: [HEIGHT, WIDTH + 2], dtype: 'float32' });
  const box = image.box([0, 1], [HEIGHT, WIDTH]);
  const parameters = [
    BigUint64Array.of(texture),
    BigUint64Array.of(box.pointer),
    Int32Array.of(box.stride[0]),
    Float32Array.of(0.5),
  ];

  // Once a stream's handle has been read, each copy is on it by the time that its call returns.
  // So these three run in order, with no wait between them.
  const stream = gpu.createStream();
  const { handle } = stream;
  const written = array.view().write([0, 2, 4, 6, 8, 10, 20, 22, 24, 26, 28, 30], { stream });
  const launch = `uint64_t, ${'unsigned int, '.repeat(7)} uint64_t, void **, void **`;
  call('cuLaunchKernel', launch, kernel, HEIGHT, 1, 1, WIDTH, 1, 1, 0, handle, parameters, null);
  const [{ data }] = await Promise.all([image.read({ stream }), written]);

  call('cuTexObjectDestroy', 'uint64_t', texture);
  console.log(data.join(' '));
});
