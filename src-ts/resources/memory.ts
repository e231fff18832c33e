import { constants } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import type { Id } from '../../binding';
import { native } from '../addon/native';
import { unsupported } from '../base/errors';
import { encodeIpc } from './ipc';
import { DeviceResource, type OwningDevice, releaseWith } from './resource';

export const TOKEN_PREFIX = 'cuda-memcpy3d:';

const DETACHED = new Uint8Array(1);
structuredClone(DETACHED.buffer, { transfer: [DETACHED.buffer] });

/** Anything of this library that holds bytes. */
export abstract class Storage extends DeviceResource {
  readonly byteLength: number;

  /** @internal */
  constructor(id: Id, device: OwningDevice, byteLength: number) {
    super(id, device);
    this.byteLength = byteLength;
  }

  /** @internal */
  protected override summary(): string {
    return `${this.byteLength} bytes on ${super.summary()}`;
  }
}

/** Linear memory. */
export class Memory extends Storage {
  #token: string | undefined;

  /** The address of the first byte. */
  get pointer(): bigint {
    return native.pointer(this.id);
  }

  /** JSON for `device.openIpc` in another process. Keep this memory until that one is done with it. */
  exportIpc(): string {
    return encodeIpc({
      type: 'memory',
      ...native.exportMemory(this.id),
      byteLength: this.byteLength,
    });
  }

  /** A token for `device.openShared` in another thread. It does not keep the memory alive. */
  share(): string {
    this.#token ??= TOKEN_PREFIX + randomUUID();
    native.share(this.id, this.#token);
    return this.#token;
  }
}

/** Device memory with padded rows. A descriptor needs no pitch or height for it. */
export class PitchedMemory extends Memory {
  /** Bytes from one row to the next. */
  readonly pitch: number;
  /** Rows in a slice. */
  readonly height: number;

  /** @internal */
  constructor(id: Id, device: OwningDevice, byteLength: number, pitch: number, height: number) {
    super(id, device, byteLength);
    this.pitch = pitch;
    this.height = height;
  }
}

/** Pinned or managed memory, which JavaScript can read and write too. */
export class HostMemory extends Memory {
  readonly kind: 'pinned' | 'managed';
  #bytes: Uint8Array | undefined;

  /** @internal */
  constructor(
    id: Id,
    device: OwningDevice,
    byteLength: number,
    kind: HostMemory['kind'],
    bytes?: Uint8Array,
  ) {
    super(id, device, byteLength);
    this.kind = kind;
    this.#bytes = bytes;
  }

  /** @internal */
  protected override summary(): string {
    return `${this.kind}, ${super.summary()}`;
  }

  /** Any typed array over these is copied as this memory. `dispose()` detaches allocated bytes. */
  get bytes(): Uint8Array {
    if (this.byteLength > constants.MAX_LENGTH) {
      throw unsupported(
        `this Node has no typed array of ${this.byteLength} bytes; its limit is ${constants.MAX_LENGTH}`,
      );
    }
    if (this.#bytes === undefined) {
      const { buffer, lease } = native.hostBuffer(this.id);
      // Node's own threads (zlib, crypto, fs) go on using a buffer that is detached under them.
      // They hold the buffer object, so the pages stay until that is gone.
      releaseWith(buffer, lease);
      this.#bytes = new Uint8Array(buffer);
    }
    return this.#bytes;
  }

  override dispose(): void {
    super.dispose();
    if (this.#bytes?.length === 0) this.#bytes = DETACHED;
  }
}
