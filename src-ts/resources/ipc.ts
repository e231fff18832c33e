// The JSON that takes memory, a view or an event to another process.
import { count } from '../base/check';
import type { ByteOrder, DType } from '../base/dtype';
import { invalid } from '../base/errors';

interface IpcMemory {
  handle: Uint8Array;
  /** Bytes from the start of the allocation. */
  offset: number;
  byteLength: number;
}

export type Ipc =
  | { type: 'event'; handle: Uint8Array }
  | ({ type: 'memory' } & IpcMemory)
  | ({
      type: 'view';
      shape: readonly number[];
      stride: readonly number[];
      elementOffset: number;
      dtype: DType;
      /** Absent if it is little. */
      byteOrder?: ByteOrder;
    } & IpcMemory);

export function encodeIpc(ipc: Ipc): string {
  return JSON.stringify({ ...ipc, handle: Buffer.from(ipc.handle).toString('base64') });
}

export function decodeIpc(json: string): Ipc {
  const malformed = () => invalid('json', 'the result of exportIpc()', json);
  let parsed: { type?: unknown; handle?: unknown; offset?: unknown; byteLength?: unknown } | null;
  try {
    parsed = JSON.parse(json);
  } catch {
    throw malformed();
  }
  if (typeof parsed?.handle !== 'string') throw malformed();
  if (parsed.type === 'memory' || parsed.type === 'view') {
    count(parsed.offset, 'offset');
    count(parsed.byteLength, 'byteLength');
  } else if (parsed.type !== 'event') {
    throw malformed();
  }
  return { ...parsed, handle: Buffer.from(parsed.handle, 'base64') } as Ipc;
}
