import { constants } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import type { Id } from '../../binding';
import { native } from '../addon/native';
import { unsupported } from '../base/errors';
import { encodeIpc } from './ipc';
import { type OwningDevice, releaseWith } from './resource';
import { Storage } from './storage';
import { encodeToken, type Shared, type ViewFields } from './token';

const DETACHED = new Uint8Array(1);
structuredClone(DETACHED.buffer, { transfer: [DETACHED.buffer] });

/** Where memory lies in that which the addon knows by its id. */
export interface Placement {
  /** In bytes. Absent for the whole. */
  start?: number;
  /** The memory that owns the id, if another does. */
  owner?: Memory;
  /** The pitch, if rows have padding; else 0. */
  paddedPitch?: number;
}

/** Memory or an array of a device. */
export abstract class DeviceStorage extends Storage {
  readonly device: OwningDevice;

  /** @internal */
  constructor(id: Id, device: OwningDevice, byteLength: number, { start, owner }: Placement = {}) {
    super(id, owner ?? device, byteLength, start);
    this.device = device;
  }

  /** @internal */
  protected override summary(): string {
    return `${this.byteLength} bytes on ${this.device.label}`;
  }
}

/** Linear memory. */
export class Memory extends DeviceStorage {
  readonly #owner: Memory;
  readonly #paddedPitch: number;
  #key: string | undefined;

  /** @internal */
  constructor(id: Id, device: OwningDevice, byteLength: number, placement: Placement = {}) {
    super(id, device, byteLength, placement);
    this.#owner = placement.owner ?? this;
    this.#paddedPitch = placement.paddedPitch ?? 0;
  }

  /** The address of the first byte. */
  get pointer(): bigint {
    return this.addressOf(0, false);
  }

  /** @internal */
  addressOf(byteOffset: number, onDevice: boolean): bigint {
    return native.pointer(this.id, onDevice) + BigInt((this.start ?? 0) + byteOffset);
  }

  /** C's `pointer + byteOffset`. It owns nothing: it keeps this memory alive, and ends with it. */
  subarray(byteOffset: number, byteLength?: number): Memory {
    return new Memory(this.id, this.device, ...this.place(byteOffset, byteLength));
  }

  /** JSON for `device.openIpc` in another process. Keep this memory until that one is done with it. */
  exportIpc(): string {
    return encodeIpc({ type: 'memory', ...this.ipcFields() });
  }

  /** A token for `device.openShared` in another thread. It does not keep the memory alive. */
  share(): string {
    return this.tokenFor(undefined);
  }

  /** @internal */
  get hasPaddedRows(): boolean {
    return this.#paddedPitch > 0;
  }

  /** @internal */
  get shared(): Shared {
    return { start: this.start ?? 0, byteLength: this.byteLength, paddedPitch: this.#paddedPitch };
  }

  /** @internal */
  tokenFor(view: ViewFields | undefined): string {
    this.#owner.#key ??= randomUUID();
    native.share(this.id, this.#owner.#key);
    return encodeToken(this.#owner.#key, { ...this.shared, view });
  }

  /** @internal */
  ipcFields(): { handle: Uint8Array; offset: number; byteLength: number } {
    const { handle, offset } = native.exportMemory(this.id);
    return { handle, offset: offset + (this.start ?? 0), byteLength: this.byteLength };
  }

  /** @internal Checks the range of a subarray. */
  protected place(byteOffset: number, byteLength: number | undefined): [number, Placement] {
    const [start, length] = this.partAt(byteOffset, byteLength);
    const paddedPitch = length > this.#paddedPitch ? this.#paddedPitch : 0;
    return [length, { start, owner: this.#owner, paddedPitch }];
  }
}

/** Pinned or managed memory, which JavaScript can read and write too. */
export class HostMemory extends Memory {
  readonly kind: 'pinned' | 'managed';
  readonly #owner: HostMemory | undefined;
  #bytes: Uint8Array | undefined;

  /** @internal */
  constructor(
    id: Id,
    device: OwningDevice,
    byteLength: number,
    kind: HostMemory['kind'],
    bytes?: Uint8Array,
    placement?: Placement,
  ) {
    super(id, device, byteLength, placement);
    this.#owner = placement?.owner as HostMemory | undefined;
    this.kind = kind;
    this.#bytes = bytes;
  }

  /** @internal */
  protected override summary(): string {
    return `${this.kind}, ${super.summary()}`;
  }

  override subarray(byteOffset: number, byteLength?: number): HostMemory {
    const [length, placement] = this.place(byteOffset, byteLength);
    return new HostMemory(this.id, this.device, length, this.kind, undefined, placement);
  }

  /** Any typed array over these is copied as this memory. `dispose()` detaches allocated bytes. */
  get bytes(): Uint8Array {
    if (this.byteLength > constants.MAX_LENGTH) {
      throw unsupported(
        `this Node has no typed array of ${this.byteLength} bytes; its limit is ${constants.MAX_LENGTH}`,
      );
    }
    if (this.#bytes === undefined && this.#owner !== undefined) {
      const from = (this.start ?? 0) - (this.#owner.start ?? 0);
      const whole = this.#owner.bytes;
      this.#bytes = whole.length === 0 ? whole : whole.subarray(from, from + this.byteLength);
    }
    if (this.#bytes === undefined) {
      const { buffer, lease } = native.hostBuffer(this.id);
      // Node's own threads (zlib, crypto, fs) go on using a buffer that is detached under them.
      // They hold the buffer object, so the pages stay until that is gone.
      releaseWith(buffer, lease);
      this.#bytes = new Uint8Array(buffer, this.start, this.byteLength);
    }
    return this.#bytes;
  }

  override dispose(): void {
    super.dispose();
    if (this.#bytes?.length === 0) this.#bytes = DETACHED;
  }
}
