export interface Timing {
  /** The median wall time of one call. */
  ms: number;
  /** The mean CPU time of one call, over all threads. */
  cpuMs: number;
}

export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const medianBy = <T>(values: T[], key: (value: T) => number): T =>
  values.toSorted((a, b) => key(a) - key(b))[values.length >> 1];
export const median = (values: number[]) => medianBy(values, (value) => value);
export const middle = (turns: Timing[]) => medianBy(turns, ({ ms }) => ms);

/**
 * Warms up for half of `budgetMs`, then repeats `call` for `budgetMs`: at least 3 times unless that takes several
 * budgets, and at most 20 times per millisecond of budget. The peers warm up with one call.
 * `before` runs ahead of each call, off the clock. Such calls are meant to be cold, and get no warm-up.
 */
export async function time(
  call: () => unknown,
  budgetMs: number,
  before?: () => void,
): Promise<Timing> {
  // The JIT compiler needs some thousands of calls to reach the code that a service runs.
  for (const end = performance.now() + budgetMs / 2; !before && performance.now() < end; )
    await call();
  const samples: number[] = [];
  const cpuBefore = cpuMs();
  for (let spent = 0; spent < budgetMs * (samples.length < 3 ? 8 : 1); ) {
    before?.();
    const start = performance.now();
    const result = call();
    if (result instanceof Promise) await result;
    const elapsed = performance.now() - start;
    spent += elapsed;
    if (samples.push(elapsed) >= 20 * budgetMs) break;
  }
  return { ms: median(samples), cpuMs: (cpuMs() - cpuBefore) / samples.length };
}
