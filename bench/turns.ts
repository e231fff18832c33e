// Times a call while every turn of the event loop runs other JavaScript.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { median } from './timing';

/** Milliseconds of JavaScript in each turn. */
export const TURNS = [0, 1, 5, 20];
const BUDGET_MS = 120;

/** A chain of immediates, each of which spins for `turnMs`. */
class BusyLoop {
  private longestGapMs = 0;
  private spunUntil = performance.now();
  private next: NodeJS.Immediate;

  constructor(turnMs: number) {
    const turn = () => {
      this.closeGap();
      for (const end = this.spunUntil + turnMs; this.spunUntil < end; )
        this.spunUntil = performance.now();
      this.next = setImmediate(turn);
    };
    this.next = setImmediate(turn);
  }

  /** The longest time that anything else has had the thread since the last call. */
  takeLongestGap(): number {
    this.closeGap();
    const longest = this.longestGapMs;
    this.longestGapMs = 0;
    return longest;
  }

  stop() {
    clearImmediate(this.next);
  }

  private closeGap() {
    const now = performance.now();
    this.longestGapMs = Math.max(this.longestGapMs, now - this.spunUntil);
    this.spunUntil = now;
  }
}

/**
 * The median time from the call until its continuation runs, and the longest that the loop was held
 * in any call. Without `turnMs` the loop is idle. A slow call gets fewer than the usual 3 samples.
 */
export async function timeAmidTurns(call: () => unknown, turnMs?: number) {
  const loop = turnMs === undefined ? undefined : new BusyLoop(turnMs);
  const samples: number[] = [];
  let heldMs = 0;
  try {
    for (let spent = 0; spent < BUDGET_MS * (samples.length < 3 ? 4 : 1); ) {
      // Every call starts at the same point of a turn: just after the other JavaScript.
      await nextTurn();
      loop?.takeLongestGap();
      const start = performance.now();
      await call();
      const elapsed = performance.now() - start;
      heldMs = Math.max(heldMs, loop?.takeLongestGap() ?? 0);
      samples.push(elapsed);
      spent += elapsed;
    }
  } finally {
    loop?.stop();
  }
  return { ms: median(samples), heldMs };
}
