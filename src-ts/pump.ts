// Gives the engine turns on the event loop, and settles promises with what it reports.
import timers from 'node:timers';
import type { Ticket } from '../binding';
import { native } from './native';

// Taken at load, so that fake timers cannot stall a copy.
const { setImmediate } = timers;

/** Called with the error, if there was one. */
type Settle = (error: Error | undefined) => void;

const pending = new Map<Ticket, Settle>();
const reply = new Float64Array(2048);
let scheduled = false;
let waiting = false;

function pump(): void {
  const errors = native.pump(reply, pump);
  waiting = reply[0] === 2;
  if (reply[0] === 1) schedule();
  for (let at = 2, failed = 0; at < reply[1]; at++) {
    const ticket = Math.abs(reply[at]);
    const settle = pending.get(ticket);
    pending.delete(ticket);
    settle?.(reply[at] < 0 ? errors?.[failed++] : undefined);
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

/** Call after a synchronous call, which may have finished work that the engine was waiting for. */
export function recheck(): void {
  if (waiting) schedule();
}

/** Resolves with the ticket's error, or with nothing. */
export function outcome(ticket: Ticket): Promise<Error | undefined> {
  schedule();
  return new Promise((resolve) => pending.set(ticket, resolve));
}

export async function completion(start: () => Ticket): Promise<void> {
  const error = await outcome(start());
  if (error === undefined) return;
  // Made in this continuation, the stack lists the functions that await it.
  Error.captureStackTrace(error);
  throw error;
}
