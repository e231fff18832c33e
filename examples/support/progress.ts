import { SingleBar } from 'cli-progress';

export type OnProgress = (done: number, total: number) => void;

/** Runs `work` with a bar on stderr, which appears at its first report. */
export function withProgress<T>(unit: string, work: (show: OnProgress) => Promise<T>): Promise<T> {
  const bar = new SingleBar({ format: `{bar} {value}/{total} ${unit}`, noTTYOutput: true });
  const show: OnProgress = (done, total) =>
    bar.isActive ? bar.update(done) : bar.start(total, done);
  return work(show).finally(() => bar.stop());
}
