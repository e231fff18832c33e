// The resolvers of the promises in flight. A Map alone, growing and shrinking with each burst of
// calls, would be a third of a small copy's cost.
import type { Ticket } from '../../binding';

type Resolve = (outcome?: Promise<void>) => void;

const RING = 2 ** 14;
const tickets = new Float64Array(RING);
const resolvers = new Array<Resolve | undefined>(RING).fill(undefined);
/** Calls that were still pending when the ring came round to their place. */
const overtaken = new Map<Ticket, Resolve>();

export function addPending(ticket: Ticket, resolve: Resolve): void {
  const place = ticket & (RING - 1);
  const earlier = resolvers[place];
  if (earlier !== undefined) overtaken.set(tickets[place], earlier);
  tickets[place] = ticket;
  resolvers[place] = resolve;
}

export function takePending(ticket: Ticket): Resolve | undefined {
  const place = ticket & (RING - 1);
  const inRing = tickets[place] === ticket;
  const resolve = inRing ? resolvers[place] : overtaken.get(ticket);
  if (inRing) resolvers[place] = undefined;
  else overtaken.delete(ticket);
  return resolve;
}
