// The string that takes memory or a view to another thread: the addon's key, and then as JSON what
// only the facade knows.
import type { ByteOrder, DType } from '../base/dtype';
import { invalid } from '../base/errors';

const PREFIX = 'cuda-memcpy3d:';

export interface Extent {
  WidthInBytes: number;
  Height: number;
  Depth?: number;
}

/** The layout of a view, as the fields of a view-like object. */
export interface ViewFields {
  shape: readonly number[];
  stride: readonly number[];
  offset: number;
  dtype: DType;
  byteOrder: ByteOrder;
}

export interface Shared {
  /** The bytes of the addon's memory that are meant. */
  start: number;
  byteLength: number;
  paddedPitch: number;
  extent?: Extent;
  view?: ViewFields;
}

declare const dtype: unique symbol;
/** The string from `view.share()`. */
export type ViewToken<D extends DType = DType> = string & { readonly [dtype]: D };

export function encodeToken(key: string, shared: Shared): string {
  return `${PREFIX}${key}:${Buffer.from(JSON.stringify(shared)).toString('base64url')}`;
}

export function decodeToken(token: unknown): [key: string, shared: Shared] {
  if (typeof token === 'string' && token.startsWith(PREFIX)) {
    const [key, json = ''] = token.slice(PREFIX.length).split(':', 2);
    try {
      const shared: Shared = JSON.parse(Buffer.from(json, 'base64url').toString());
      if ([shared.start, shared.byteLength].every(Number.isSafeInteger)) return [key, shared];
    } catch {}
  }
  throw invalid('token', 'the whole result of memory.share() or view.share()', token);
}
