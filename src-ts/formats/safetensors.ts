// A .safetensors file: a 64-bit length, that many bytes of JSON, and the tensors end to end.
import { sizeOf } from '../base/axes';
import { type DType, elementType } from '../base/dtype';
import { invalid } from '../base/errors';
import { type FileMemory, openFor } from '../files/file';
import { type View, view } from '../views/view';
import {
  areCounts,
  checkEnd,
  checkViewable,
  isRecord,
  malformed,
  noViewOf,
  readHeader,
  shown,
} from './header';

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

const DTYPES = new Map<string, DType>([
  ['BOOL', 'bool'],
  ['I8', 'int8'],
  ['U8', 'uint8'],
  ['I16', 'int16'],
  ['U16', 'uint16'],
  ['I32', 'int32'],
  ['U32', 'uint32'],
  ['I64', 'int64'],
  ['U64', 'uint64'],
  ['F16', 'float16'],
  ['BF16', 'bfloat16'],
  ['F32', 'float32'],
  ['F64', 'float64'],
  ['C64', 'complex64'],
]);

interface Tensor {
  name: string;
  dtype: string;
  shape: number[];
  /** From the start of the file. */
  begin: number;
  end: number;
}

/** The tensors of an open file. Disposing of it closes the file, and ends their views. */
export class Safetensors {
  readonly names: readonly string[];
  /** Empty if the file has none. */
  readonly metadata: Readonly<Record<string, string>>;
  readonly #file: FileMemory;
  readonly #tensors: Map<string, Tensor>;

  /** @internal */
  constructor(file: FileMemory, tensors: Tensor[], metadata: Record<string, string>) {
    this.names = tensors.map(({ name }) => name);
    this.metadata = metadata;
    this.#file = file;
    this.#tensors = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  }

  /** A view of the file. No bytes are read. */
  get(name: string): View {
    const data = this.#file;
    const tensor = this.#tensors.get(name);
    if (tensor === undefined) throw invalid('name', `one of the .names of ${data.path}`, name);
    const { shape, begin } = tensor;
    const dtype = DTYPES.get(tensor.dtype);
    if (dtype === undefined) {
      const cause = `tensor ${shown(name)} has the dtype ${shown(tensor.dtype)}, which no view has`;
      throw noViewOf(data, `${cause}; save it as one of ${[...DTYPES.keys()].join(', ')}`, 'dtype');
    }
    checkViewable(data, `tensor ${shown(name)}`, shape, elementType(dtype).bytes);
    return view({ data, shape, dtype, byteOffset: begin });
  }

  get disposed(): boolean {
    return this.#file.disposed;
  }

  dispose(): void {
    this.#file.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

function parseHeader(file: FileMemory, bytes: Buffer): Record<string, unknown> {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (cause) {
    throw malformed(file, `the header is not JSON (${(cause as Error).message})`);
  }
  if (isRecord(header)) return header;
  throw malformed(file, `the header is ${shown(header)}, not an object`);
}

function checkMetadata(file: FileMemory, metadata: unknown): Record<string, string> {
  if (isRecord(metadata) && Object.values(metadata).every((value) => typeof value === 'string'))
    return metadata as Record<string, string>;
  throw malformed(file, `__metadata__ is ${shown(metadata)}, not an object of strings`);
}

function checkTensor(file: FileMemory, name: string, entry: unknown, start: number): Tensor {
  const refusal = (cause: string) => malformed(file, `tensor ${shown(name)} ${cause}`);
  if (!isRecord(entry)) throw refusal(`is ${shown(entry)}, not an object`);
  const { dtype, shape, data_offsets: offsets } = entry;
  if (typeof dtype !== 'string') throw refusal(`has the dtype ${shown(dtype)}, not a name`);
  if (!areCounts(shape)) throw refusal(`has the shape ${shown(shape)}, not a list of sizes`);
  if (!areCounts(offsets) || offsets.length !== 2 || offsets[0] > offsets[1])
    throw refusal(`has the data_offsets ${shown(offsets)}, not a begin and an end`);
  const length = offsets[1] - offsets[0];
  const known = DTYPES.get(dtype);
  const needed = known ? sizeOf(shape) * elementType(known).bytes || 0 : length;
  if (length !== needed)
    throw refusal(`has ${length} bytes, but ${dtype} with the shape ${shown(shape)} has ${needed}`);
  return { name, dtype, shape, begin: start + offsets[0], end: start + offsets[1] };
}

/** The format allows no gap and no overlap, so that a file cannot hide other content. */
function checkTiling(file: FileMemory, tensors: Tensor[], start: number): void {
  let at = start;
  for (const { name, begin, end } of tensors.toSorted(
    (a, b) => a.begin - b.begin || a.end - b.end,
  )) {
    if (begin !== at) {
      const cause = `begins at byte ${begin}, but what comes before it ends at ${at}`;
      throw malformed(file, `tensor ${shown(name)} ${cause}`);
    }
    at = end;
  }
  checkEnd(file, 'the last tensor', at);
  if (at < file.byteLength)
    throw malformed(file, `the tensors end at byte ${at}, but the file has ${file.byteLength}`);
}

/** Only the header is read. */
export function openSafetensors(path: string | URL): Promise<Safetensors> {
  return openFor(path, {}, async (file, descriptor) => {
    const length = (await readHeader(file, descriptor, 0, 8)).readBigUInt64LE();
    const bytes = await readHeader(file, descriptor, 8, length, MAX_HEADER_BYTES);
    const header = parseHeader(file, bytes);
    const start = 8 + bytes.length;
    const tensors = Object.keys(header)
      .filter((name) => name !== '__metadata__')
      .map((name) => checkTensor(file, name, header[name], start));
    checkTiling(file, tensors, start);
    return new Safetensors(file, tensors, checkMetadata(file, header.__metadata__ ?? {}));
  });
}
