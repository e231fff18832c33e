import type { Id } from '../../binding';
import { native } from '../addon/native';
import { completion, schedule } from '../addon/pump';
import { invalid } from '../base/errors';
import { encodeIpc } from './ipc';
import { DeviceResource } from './resource';

function eventId(event: unknown, field: string): Id {
  if (event instanceof CudaEvent) return event.id;
  throw invalid(field, 'an event from stream.record()', event);
}

/** Copies on one stream take effect in the order of the calls. */
export class Stream extends DeviceResource {
  /** Resolves once everything that the stream holds now has ended. */
  synchronize(): Promise<void> {
    return completion(() => native.synchronizeStream(this.id));
  }

  /** Marks the present end of the stream. */
  record(): CudaEvent {
    schedule();
    return new CudaEvent(native.record(this.id), this.device);
  }

  /** Holds later work on this stream back until the event is done. */
  wait(event: CudaEvent): void {
    schedule();
    native.wait(this.id, eventId(event, 'event'));
  }

  /**
   * The `CUstream`. Once it has been read, each copy is in the driver's order when its call
   * returns, so copies of pageable memory on this stream run inside the call.
   */
  get handle(): bigint {
    return native.exposeStream(this.id);
  }
}

/** A point in a stream. */
export class CudaEvent extends DeviceResource {
  synchronize(): Promise<void> {
    return completion(() => native.synchronizeEvent(this.id));
  }

  get done(): boolean {
    return native.eventDone(this.id);
  }

  /** Milliseconds between two events that are done. */
  elapsedSince(earlier: CudaEvent): number {
    return native.elapsed(this.id, eventId(earlier, 'earlier'));
  }

  /** JSON for `device.openIpc` in another process. Keep this event until that one is done with it. */
  exportIpc(): string {
    return encodeIpc({ type: 'event', handle: native.exportEvent(this.id) });
  }
}
