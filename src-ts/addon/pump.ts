// Gives the engine turns on the event loop, and settles promises with what it reports.
import timers from 'node:timers';
import type { Ticket } from '../../binding';
import { native } from './native';
import { addPending, takePending } from './pending';

// Taken at load, so that fake timers cannot stall a copy.
const { setImmediate } = timers;

const replyBuffer = new ArrayBuffer(2048 * 8);
const reply = new Float64Array(replyBuffer);
let scheduled = false;

/**
 * Capturing a stack at every call would cost more than a small copy. Captured here, once the
 * caller's promise follows this one, the stack lists the functions that await it.
 */
async function raise(error: Error): Promise<void> {
  await undefined;
  await undefined;
  Error.captureStackTrace(error);
  throw error;
}

function pump(): void {
  const errors = native.pump(replyBuffer, pump);
  if (reply[0] === 1) schedule();
  for (let at = 2, failed = 0; at < reply[1]; at++) {
    const resolve = takePending(Math.abs(reply[at]));
    resolve?.(errors && reply[at] < 0 ? raise(errors[failed++]) : undefined);
  }
}

function turn(): void {
  scheduled = false;
  pump();
}

export function schedule(): void {
  if (scheduled) return;
  scheduled = true;
  setImmediate(turn);
}

export function outcome(ticket: Ticket): Promise<void> {
  schedule();
  return new Promise((resolve) => addPending(ticket, resolve));
}

export async function completion(start: () => Ticket): Promise<void> {
  await outcome(start());
}
