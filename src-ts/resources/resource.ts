import { inspect } from 'node:util';
import type { Id } from '../../binding';
import { native } from '../addon/native';

const collected = new FinalizationRegistry<Id>((id) => native.release(id));

/** Releases a native resource once `owner` has been collected. */
export function releaseWith(owner: object, id: Id): void {
  native.watch(id, owner);
  collected.register(owner, id, owner);
}

/** Owns something native. Garbage collection releases what `dispose()` was not called on. */
export abstract class Resource {
  readonly #id: Id;
  readonly #owned: boolean;
  readonly #parent: Resource | undefined;
  #disposed = false;

  /** @internal An id that is the parent's own is only borrowed. */
  constructor(id: Id, parent?: Resource) {
    this.#id = id;
    this.#parent = parent;
    this.#owned = id !== parent?.id;
    if (!this.#owned) return;
    releaseWith(this, id);
  }

  /** @internal */
  get id(): Id {
    return this.#id;
  }

  get disposed(): boolean {
    return this.#disposed || this.#parent?.disposed === true;
  }

  /** May be repeated. Work that has been started goes on, and keeps what it needs until it ends. */
  dispose(): void {
    if (!this.#owned) return;
    this.#disposed = true;
    collected.unregister(this);
    native.dispose(this.#id);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  protected summary(): string {
    return '';
  }

  /** @internal */
  [inspect.custom](): string {
    const details = [this.summary(), this.disposed ? 'disposed' : ''].filter(Boolean);
    return `${this.constructor.name}(${details.join(', ')})`;
  }
}

/**
 * A device makes resources, and each names its device. api/device.ts adds `device: Device` here by
 * module augmentation, so that the layers below it need not import it.
 */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be augmented
export interface Owners {}

export type OwningDevice = Owners['device'];

export abstract class DeviceResource extends Resource {
  readonly device: OwningDevice;

  /** @internal */
  constructor(id: Id, device: OwningDevice) {
    super(id, device);
    this.device = device;
  }

  /** @internal */
  protected override summary(): string {
    return this.device.label;
  }
}
