import { addAbortListener } from 'node:events';
import type { Ticket } from '../../binding';
import { invalid } from '../base/errors';
import { native } from './native';
import { outcome, schedule } from './pump';

interface Watch {
  tickets: Set<Ticket>;
  listener: Disposable;
}

// One listener per signal: a listener per copy would trip Node's leak warning.
const watches = new WeakMap<AbortSignal, Watch>();

function watch(signal: AbortSignal): Watch {
  const tickets = new Set<Ticket>();
  const listener = addAbortListener(signal, () => {
    for (const ticket of tickets) native.abort(ticket);
    schedule();
  });
  const added = { tickets, listener };
  watches.set(signal, added);
  return added;
}

export function checkSignal(signal: AbortSignal): void {
  if (typeof signal?.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')
    throw invalid('signal', 'an AbortSignal', signal);
  if (signal.aborted) throw signal.reason;
}

/** Settles only once the engine has let go of the copy's memory, aborted or not. */
export async function abortableOutcome(ticket: Ticket, signal: AbortSignal): Promise<void> {
  const settled = outcome(ticket);
  const { tickets, listener } = watches.get(signal) ?? watch(signal);
  tickets.add(ticket);
  // A getter on the arguments may have aborted it already.
  if (signal.aborted) native.abort(ticket);
  try {
    await settled;
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    tickets.delete(ticket);
    if (tickets.size === 0) {
      watches.delete(signal);
      listener[Symbol.dispose]();
    }
  }
  if (signal.aborted) throw signal.reason;
}
