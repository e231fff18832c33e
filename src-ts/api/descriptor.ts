import { count, fields, optionalCount } from '../base/check';
import { CudaError, invalid } from '../base/errors';
import type { FileMemory } from '../files/file';
import type { HostMemory, Memory } from '../resources/memory';
import { DESCRIPTOR, type Message } from '../submission/message';
import { type HostBytes, toOperand } from '../submission/operand';
import type { CudaArray } from '../views/array';

export const MemoryType = Object.freeze({ HOST: 1, DEVICE: 2, ARRAY: 3, UNIFIED: 4 } as const);
export type MemoryType = (typeof MemoryType)[keyof typeof MemoryType];

/** `CUDA_MEMCPY3D`. Numbers other than the three extents default to 0. */
export interface Descriptor {
  /** Bytes in each row of the box. 0 copies nothing. */
  WidthInBytes: number;
  /** Rows in each slice of the box. 0 copies nothing. */
  Height: number;
  /** Slices in the box. 0 copies nothing. */
  Depth: number;

  /** Bytes from the start of a source row to the box. For an array, a multiple of its element size. */
  srcXInBytes?: number;
  /** Rows from the top of a source slice to the box. */
  srcY?: number;
  /** Slices, or an array's layers, in the source before the box. */
  srcZ?: number;
  /** Must be 0. For a mipmap level, pass `mipmapped.level(n)` as `srcArray`. */
  srcLOD?: 0;
  /** Which of the three operand fields counts. Omitted, it follows from the one that is given. */
  srcMemoryType?: MemoryType;
  /** The source for `HOST`: any typed array or buffer, pinned or managed memory, or a file. */
  srcHost?: HostBytes | HostMemory | FileMemory | null;
  /** The source for `DEVICE` and `UNIFIED`: device or managed memory; with `UNIFIED`, pinned too. */
  srcDevice?: Memory | null;
  /** The source for `ARRAY`. */
  srcArray?: CudaArray | null;
  /** Must be 0 or null. */
  reserved0?: 0 | null;
  /**
   * Bytes in a whole source row: at least `srcXInBytes + WidthInBytes`. Ignored for an array. May
   * be 0 for pitched memory, for a box in the very first row, or where no longer row fits the buffer.
   */
  srcPitch?: number;
  /**
   * Rows in a whole source slice: at least `srcY + Height`. Ignored for an array. May be 0 for
   * pitched memory, when `Depth` is 1 and `srcZ` is 0, or where no taller slice fits the buffer.
   */
  srcHeight?: number;

  /** Bytes from the start of a destination row to the box. For an array, a multiple of its element size. */
  dstXInBytes?: number;
  /** Rows from the top of a destination slice to the box. */
  dstY?: number;
  /** Slices, or an array's layers, in the destination before the box. */
  dstZ?: number;
  /** Must be 0. For a mipmap level, pass `mipmapped.level(n)` as `dstArray`. */
  dstLOD?: 0;
  /** Which of the three operand fields counts. Omitted, it follows from the one that is given. */
  dstMemoryType?: MemoryType;
  /** The destination for `HOST`: any typed array or buffer, pinned or managed memory, or a file. */
  dstHost?: HostBytes | HostMemory | FileMemory | null;
  /** The destination for `DEVICE` and `UNIFIED`: device or managed memory; with `UNIFIED`, pinned too. */
  dstDevice?: Memory | null;
  /** The destination for `ARRAY`. */
  dstArray?: CudaArray | null;
  /** Must be 0 or null. */
  reserved1?: 0 | null;
  /**
   * Bytes in a whole destination row: at least `dstXInBytes + WidthInBytes`. Ignored for an array. May
   * be 0 for pitched memory, for a box in the very first row, or where no longer row fits the buffer.
   */
  dstPitch?: number;
  /**
   * Rows in a whole destination slice: at least `dstY + Height`. Ignored for an array. May be 0 for
   * pitched memory, when `Depth` is 1 and `dstZ` is 0, or where no taller slice fits the buffer.
   */
  dstHeight?: number;
}

function namesOf(side: 'src' | 'dst', reserved: string) {
  return {
    x: `${side}XInBytes`,
    y: `${side}Y`,
    z: `${side}Z`,
    lod: `${side}LOD`,
    type: `${side}MemoryType`,
    host: `${side}Host`,
    device: `${side}Device`,
    array: `${side}Array`,
    reserved,
    pitch: `${side}Pitch`,
    height: `${side}Height`,
  };
}

type Names = ReturnType<typeof namesOf>;
type End = Record<keyof Names, unknown>;

const SRC = namesOf('src', 'reserved0');
const DST = namesOf('dst', 'reserved1');
const checkFields = fields('the descriptor', [
  'WidthInBytes',
  'Height',
  'Depth',
  ...Object.values(SRC),
  ...Object.values(DST),
]);

function memoryTypeOf({ type, host, device, array }: End, names: Names): MemoryType {
  if (type === 1 || type === 2 || type === 3 || type === 4) return type;
  if (type !== undefined)
    throw invalid(names.type, 'HOST (1), DEVICE (2), ARRAY (3) or UNIFIED (4)', type);
  const given = Number(host != null) + Number(device != null) + Number(array != null);
  if (given === 1) return host != null ? 1 : device != null ? 2 : 3;
  const message = `${given} of ${names.host}, ${names.device} and ${names.array} are given; give one${given > 1 ? `, or choose with ${names.type}` : ''}`;
  throw new CudaError('ERR_INVALID_ARGUMENT', message, names.type);
}

function writeEnd(message: Message, end: End, names: Names): void {
  if (end.lod !== undefined && end.lod !== 0)
    throw invalid(names.lod, '0 (a mipmap level is an array of its own)', end.lod);
  if (end.reserved != null && end.reserved !== 0)
    throw invalid(names.reserved, '0 or null', end.reserved);
  const type = memoryTypeOf(end, names);
  const unified = type === MemoryType.UNIFIED;
  const operand =
    type === MemoryType.HOST
      ? toOperand(end.host, names.host)
      : type === MemoryType.ARRAY
        ? toOperand(end.array, names.array)
        : toOperand(end.device, names.device);
  message.push(unified ? MemoryType.DEVICE : type);
  message.pushOperand(operand);
  const { numbers } = message;
  const at = message.reserve(6);
  numbers[at] = unified ? 1 : 0;
  numbers[at + 1] = optionalCount(end.x, names.x);
  numbers[at + 2] = optionalCount(end.y, names.y);
  numbers[at + 3] = optionalCount(end.z, names.z);
  numbers[at + 4] = optionalCount(end.pitch, names.pitch);
  numbers[at + 5] = optionalCount(end.height, names.height);
}

/** Reads each field once, and by a literal name, which is many times faster than a computed one. */
export function writeDescriptor(message: Message, descriptor: Descriptor): undefined {
  const d = checkFields(descriptor);
  message.startRecord(DESCRIPTOR);
  message.push(count(d.WidthInBytes, 'WidthInBytes'));
  message.push(count(d.Height, 'Height'));
  message.push(count(d.Depth, 'Depth'));
  writeEnd(
    message,
    {
      x: d.dstXInBytes,
      y: d.dstY,
      z: d.dstZ,
      lod: d.dstLOD,
      type: d.dstMemoryType,
      host: d.dstHost,
      device: d.dstDevice,
      array: d.dstArray,
      reserved: d.reserved1,
      pitch: d.dstPitch,
      height: d.dstHeight,
    },
    DST,
  );
  writeEnd(
    message,
    {
      x: d.srcXInBytes,
      y: d.srcY,
      z: d.srcZ,
      lod: d.srcLOD,
      type: d.srcMemoryType,
      host: d.srcHost,
      device: d.srcDevice,
      array: d.srcArray,
      reserved: d.reserved0,
      pitch: d.srcPitch,
      height: d.srcHeight,
    },
    SRC,
  );
}
