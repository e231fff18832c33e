import type { Readable, Writable } from 'node:stream';
import {
  copy,
  type FileMemory,
  type FileView,
  openDevice,
  openFile,
  openNpy,
  openSafetensors,
  saveNpy,
  type View,
  view,
} from 'cuda-memcpy3d';
import { typeOf } from './exact';

const shape = [2, 3];
const volume = openDevice('cpu').allocVolume({ shape, dtype: 'int16' });

export async function filesAreViews() {
  using data = await openFile(new URL('file:///a'), { mode: 'r+' });
  typeOf(view({ data, shape, dtype: '>i2' })).is<View<'int16'>>(true);
  using array = await openNpy('a.npy', { mode: 'r+' });
  typeOf(array).is<FileView>(true);
  typeOf(array.data).is<FileMemory>(true);
  await copy(array, volume);
  await volume.write(array.convert('int16'));
  // @ts-expect-error: only the whole view owns the file
  array.slice(0).dispose();
  // @ts-expect-error: saveNpy creates files
  await openNpy('a.npy', { mode: 'wx' });

  using weights = await openSafetensors('a.safetensors');
  typeOf(weights.names).is<readonly string[]>(true);
  typeOf(weights.metadata.format).is<string>(true);
  typeOf(weights.get('bias')).is<View>(true);
}

export async function anySourceIsSaved() {
  await saveNpy('a.npy', volume.transpose(), { signal: AbortSignal.timeout(9) });
  await saveNpy('a.npy', volume.convert('float32'));
  await saveNpy('a.npy', await volume.read());
  await saveNpy('a.npy', { data: new Uint8Array(12), shape, dtype: '>i2' });
  // @ts-expect-error: bare data has no shape
  await saveNpy('a.npy', new Uint8Array(6));
  // @ts-expect-error: a misspelled dtype
  await saveNpy('a.npy', { data: new Uint8Array(12), shape, dtype: 'itn16' });
}

export function streams() {
  typeOf(volume.createReadStream({ chunkBytes: 9 })).is<Readable>(true);
  typeOf(volume.convert('uint8').createReadStream()).is<Readable>(true);
  typeOf(volume.createWriteStream()).is<Writable>(true);
  // @ts-expect-error: it can only be a source
  volume.convert('uint8').createWriteStream();
}
