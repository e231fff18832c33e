// The one way from a public call to the engine: options, cancellation, errors and diagnostics.
import { channel } from 'node:diagnostics_channel';
import type { Id, Ticket } from '../binding';
import { fields } from './check';
import { invalid } from './errors';
import { CANCELLABLE, Message, SYNC } from './message';
import { native } from './native';
import { outcome, recheck, schedule } from './pump';
import { Stream } from './stream';

export interface SyncOptions {
  /** The default is the default stream of the memory's device. */
  stream?: Stream;
}

export interface CopyOptions extends SyncOptions {
  signal?: AbortSignal;
}

/** Published on the `cuda-memcpy3d:copy` diagnostics channel when a call ends. */
export interface CopyReport {
  operation: string;
  durationMs: number;
  /** 0 if the copy was refused. */
  bytes: number;
  error: unknown;
}

/** A kind of call, which takes two arguments. `write` returns a prepared batch to run, if any. */
export interface Operation<A, B> {
  name: string;
  write(message: Message, a: A, b: B): Id | undefined;
}

const reports = channel('cuda-memcpy3d:copy');
const checkSyncOptions = fields('options', ['stream']);
const checkOptions = fields('options', ['stream', 'signal']);
const NONE: CopyOptions = {};

function send<A, B>(
  message: Message,
  operation: Operation<A, B>,
  a: A,
  b: B,
  stream: unknown,
  device: Id,
): Ticket {
  if (stream !== undefined && !(stream instanceof Stream))
    throw invalid('stream', 'a stream from createStream()', stream);
  const prepared = operation.write(message, a, b);
  const numbers = message.finish(stream?.id ?? device);
  return prepared === undefined
    ? native.copy(numbers, message.arrays)
    : native.runPrepared(numbers, prepared);
}

function startReport(operation: string): CopyReport | undefined {
  return reports.hasSubscribers
    ? { operation, durationMs: -performance.now(), bytes: 0, error: undefined }
    : undefined;
}

function publish(report: CopyReport | undefined): void {
  if (report === undefined) return;
  report.durationMs += performance.now();
  reports.publish(report);
}

/** `device` is the one whose default stream to use, or 0 to follow the memory. */
export function submitSync<A, B>(
  operation: Operation<A, B>,
  a: A,
  b: B,
  options: SyncOptions | undefined,
  device: Id = 0,
): void {
  const report = startReport(operation.name);
  const message = Message.take();
  try {
    message.flags = SYNC;
    send(
      message,
      operation,
      a,
      b,
      options === undefined ? undefined : checkSyncOptions(options).stream,
      device,
    );
    if (report) report.bytes = message.numbers[0];
  } catch (error) {
    if (report) report.error = error;
    throw error;
  } finally {
    message.giveBack();
    recheck();
    publish(report);
  }
}

// One listener per signal: a listener per copy would trip Node's leak warning.
const watched = new WeakMap<AbortSignal, { tickets: Set<Ticket>; onAbort: () => void }>();

async function abortableOutcome(ticket: Ticket, signal: AbortSignal): Promise<Error | undefined> {
  const settled = outcome(ticket);
  let watch = watched.get(signal);
  if (watch === undefined) {
    const tickets = new Set<Ticket>();
    const onAbort = (): void => {
      for (const pending of tickets) native.abort(pending);
      schedule();
    };
    watch = { tickets, onAbort };
    watched.set(signal, watch);
    signal.addEventListener('abort', onAbort);
  }
  watch.tickets.add(ticket);
  // A getter on the arguments may have aborted it already.
  if (signal.aborted) native.abort(ticket);
  const error = await settled;
  watch.tickets.delete(ticket);
  if (watch.tickets.size === 0) {
    watched.delete(signal);
    signal.removeEventListener('abort', watch.onAbort);
  }
  return error;
}

function checkSignal(signal: AbortSignal): void {
  if (typeof signal?.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')
    throw invalid('signal', 'an AbortSignal', signal);
  if (signal.aborted) throw signal.reason;
}

export async function submit<A, B>(
  operation: Operation<A, B>,
  a: A,
  b: B,
  options: CopyOptions | undefined,
  device: Id = 0,
): Promise<void> {
  const report = startReport(operation.name);
  try {
    const { stream, signal } = options === undefined ? NONE : checkOptions(options);
    if (signal !== undefined) checkSignal(signal);
    const message = Message.take();
    let ticket: Ticket;
    let origin: { stack?: string } | undefined;
    try {
      if (signal !== undefined) message.flags = CANCELLABLE;
      ticket = send(message, operation, a, b, stream, device);
      if (report) report.bytes = message.numbers[0];
      // A stack costs more than a small device copy. Buffers are what makes a copy fail late.
      origin = message.arrays.length > 0 ? {} : undefined;
      if (origin) Error.captureStackTrace(origin, submit);
    } finally {
      message.giveBack();
    }

    const error = await (signal === undefined ? outcome(ticket) : abortableOutcome(ticket, signal));
    if (signal?.aborted) throw signal.reason;
    if (error === undefined) return;
    if (origin?.stack === undefined) Error.captureStackTrace(error);
    else error.stack = origin.stack.replace(/^.*/, () => `${error}`);
    throw error;
  } catch (error) {
    if (report) report.error = error;
    throw error;
  } finally {
    publish(report);
  }
}
