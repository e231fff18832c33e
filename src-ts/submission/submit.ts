// The one way from a public call to the engine: options, cancellation, errors and diagnostics.
import { channel } from 'node:diagnostics_channel';
import type { Id, Ticket } from '../../binding';
import { abortableOutcome, checkSignal } from '../addon/abort';
import { native } from '../addon/native';
import { outcome } from '../addon/pump';
import { fields } from '../base/check';
import { invalid } from '../base/errors';
import { Stream } from '../resources/stream';
import { CANCELLABLE, Message, SYNC } from './message';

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

/** `device` is the one whose default stream to use, or 0 to follow the memory. */
function send<A, B>(
  operation: Operation<A, B>,
  a: A,
  b: B,
  flags: number,
  stream: unknown,
  device: Id,
  report?: CopyReport,
): Ticket {
  if (stream !== undefined && !(stream instanceof Stream))
    throw invalid('stream', 'a stream from createStream()', stream);
  const message = Message.take();
  try {
    message.flags = flags;
    const prepared = operation.write(message, a, b);
    const numbers = message.finish(stream?.id ?? device);
    const ticket =
      prepared === undefined
        ? native.copy(numbers, message.arrays)
        : native.runPrepared(numbers, prepared);
    if (report) report.bytes = message.numbers[0];
    return ticket;
  } finally {
    message.giveBack();
  }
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

export function submitSync<A, B>(
  operation: Operation<A, B>,
  a: A,
  b: B,
  options: SyncOptions | undefined,
  device: Id = 0,
): void {
  const report = startReport(operation.name);
  try {
    const { stream } = options === undefined ? NONE : checkSyncOptions(options);
    send(operation, a, b, SYNC, stream, device, report);
  } catch (error) {
    if (report) report.error = error;
    throw error;
  } finally {
    publish(report);
  }
}

async function reported(report: CopyReport, settled: Promise<void>): Promise<void> {
  try {
    await settled;
  } catch (error) {
    report.error = error;
    throw error;
  } finally {
    publish(report);
  }
}

export function submit<A, B>(
  operation: Operation<A, B>,
  a: A,
  b: B,
  options: CopyOptions | undefined,
  device: Id = 0,
): Promise<void> {
  const report = startReport(operation.name);
  let settled: Promise<void>;
  try {
    const { stream, signal } = options === undefined ? NONE : checkOptions(options);
    if (signal !== undefined) checkSignal(signal);
    const ticket = send(
      operation,
      a,
      b,
      signal === undefined ? 0 : CANCELLABLE,
      stream,
      device,
      report,
    );
    settled = signal === undefined ? outcome(ticket) : abortableOutcome(ticket, signal);
  } catch (error) {
    settled = Promise.reject(error);
  }
  return report === undefined ? settled : reported(report, settled);
}
