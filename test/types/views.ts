import {
  type CudaError,
  copy,
  copyBatch,
  copySync,
  type Device,
  explain,
  type Memory,
  openDevice,
  prepare,
  type View,
  type ViewLike,
  type Volume,
  view,
} from 'cuda-memcpy3d';
import { typeOf } from './exact';

const device = openDevice('cpu');
const shape = [2, 3, 4];
const ct = device.allocVolume({ shape, dtype: 'int16' });
const floats = device.allocVolume({ shape, dtype: 'float32' });

export async function readCarriesTheDtype() {
  typeOf((await ct.read()).data).is<Int16Array<ArrayBuffer>>(true);
  typeOf((await ct.read()).dtype).is<'int16'>(true);
  typeOf((await ct.slice(0, null, [0, 4, 2]).flip(0).transpose(1, 0).read()).data).is<
    Int16Array<ArrayBuffer>
  >(true);
  typeOf((await floats.read()).data).is<Float32Array<ArrayBuffer>>(true);
  typeOf((await device.allocVolume({ shape, dtype: 'float16' }).read()).data).is<
    Uint16Array<ArrayBuffer>
  >(true);
  typeOf((await device.allocVolume({ shape, dtype: 'uint64' }).read()).data).is<
    BigUint64Array<ArrayBuffer>
  >(true);
}

export function viewInfersTheDtype() {
  typeOf(view({ data: new Float64Array(24), shape })).is<View<'float64'>>(true);
  typeOf(view({ data: new Uint16Array(24), shape })).is<View<'uint16'>>(true);
  typeOf(view({ data: Buffer.alloc(24), shape })).is<View<'uint8'>>(true);
  typeOf(view({ data: Buffer.alloc(96), shape, dtype: 'int32' })).is<View<'int32'>>(true);
  typeOf(view({ data: device.alloc(96), shape, dtype: 'float32' })).is<View<'float32'>>(true);
  typeOf(
    device.createArray({ Width: 4, Height: 0, Depth: 0, Format: 'HALF', NumChannels: 1 }).view()
      .shape,
  ).is<readonly number[]>(true);
}

export async function copiesTakeViewsAndPlainObjects(signal: AbortSignal) {
  const plain = { data: new Int16Array(24), shape, stride: [12, 4, 1] };
  const options = { stream: device.createStream(), signal };
  typeOf(ct.write(plain, options)).is<Promise<void>>(true);
  typeOf(copy(plain, ct, options)).is<Promise<void>>(true);
  typeOf(copySync(ct, plain)).is<void>(true);
  typeOf(explain(ct, plain).route).is<'direct' | 'kernel' | 'staged' | 'host'>(true);
  await ct.write(await ct.read({ out: new Int16Array(24), ...options }));
  await ct.fill(7);
  const descriptor = {
    WidthInBytes: 1,
    Height: 1,
    Depth: 1,
    srcHost: plain.data,
    dstHost: plain.data,
  };
  await copyBatch([{ dst: ct, src: plain }, { dst: floats, src: floats }, descriptor], options);
  await prepare([{ dst: ct, src: plain }]).run(options);
}

export function mistakesDoNotCompile() {
  // @ts-expect-error an unknown dtype
  device.allocVolume({ shape, dtype: 'int24' });
  // @ts-expect-error a typed array of another dtype
  ct.write(new Float32Array(24));
  // @ts-expect-error a view of another dtype
  ct.write(floats);
  // @ts-expect-error a view of another dtype
  copy(ct, floats);
  // @ts-expect-error an output of another dtype
  ct.read({ out: new Uint8Array(24) });
  // @ts-expect-error a selector is null, an index or a range
  ct.slice('all');
  // @ts-expect-error a slice does not own its memory
  ct.slice(0).dispose();
}

export function resourcesNameTheirDevice() {
  typeOf(device.alloc(1).device).is<Device>(true);
  typeOf(device.stream.record().device).is<Device>(true);
}

export async function resultsSuitWebApis() {
  const { data } = await ct.read();
  const body: ArrayBufferView<ArrayBuffer> = data;
  return [new Response(data), new Blob([data]), body];
}

export async function arraysComeAsTheyAre(name: string, workerData: ReturnType<typeof JSON.parse>) {
  const data = Buffer.alloc(48);
  typeOf(view({ data, shape, dtype: '>i2' })).is<View<'int16'>>(true);
  typeOf(view({ data, dims: shape, type: 'bool' })).is<View<'bool'>>(true);
  typeOf(ct.reinterpret('bfloat16').reshape([-1])).is<View<'bfloat16'>>(true);
  typeOf(device.allocPitched({ WidthInBytes: 8, Height: 2 }).view('c8')).is<View<'complex64'>>(
    true,
  );
  typeOf(device.openShared(ct.share())).is<Volume<'int16'>>(true);
  typeOf(device.openShared(ct.data.share())).is<Memory>(true);
  typeOf(device.openShared(workerData)).is<Memory>(true);
  typeOf((await ct.read({ out: data })).data).is<typeof data>(true);
  const widened = { data, shape, dtype: name, order: 'F', byteOrder: 'big' };
  await ct.write(widened);
  await copy(view(widened), widened);
  await copyBatch([
    { dst: ct, src: widened },
    { dst: floats, src: floats },
  ]);
  await ct.read({ out: widened });
  await ct.write(data);
  await ct.write({ data: [1, 2], shape: [2] });
  await ct.write({ data, info: { width: 4, height: 3, channels: 2 } });
  await ct.reinterpret('complex64').fill([1, -1]);
}

export function typosDoNotCompile(error: CudaError): ViewLike {
  const data = new Float32Array(24);
  // @ts-expect-error no such code
  if (error.code === 'ERR_TYPO') throw error;
  // @ts-expect-error no such dtype
  view({ data, shape, dtype: 'flaot32' });
  // @ts-expect-error no such dtype
  floats.write({ data, shape, dtype: 'flaot32' });
  // @ts-expect-error no such dtype
  copy(floats, { data, shape, dtype: 'flaot32' });
  // @ts-expect-error no such dtype
  copyBatch([{ dst: floats, src: { data, shape, dtype: 'flaot32' } }]);
  // @ts-expect-error no such dtype
  return { data, shape, dtype: 'flaot32' };
}
