// What a run records, and how it is written for people.
import { readFileSync } from 'node:fs';
import { bytesOf, type Cell } from './cell';
import type { Timing } from './timing';

export interface Row {
  section: string;
  cell: Cell;
  route?: string;
  /** The library's times by way of calling. Targets apply to the first. */
  calls: Record<string, Timing>;
  peers: Record<string, Timing>;
  /** The peers that failed on this cell, or did not start. */
  missing?: string[];
  /** The best contiguous copy of as many bytes, or the disk's time for them. */
  floor?: Timing;
  error?: string;
}

/** A measurement that is not a row. */
export interface Figure {
  kind:
    | 'loop delay'
    | 'read() delay'
    | 'loop floor'
    | 'staging'
    | 'idle CPU'
    | 'busy threads'
    | 'growth'
    | 'file growth'
    | 'memory growth'
    | 'disk bytes'
    | 'stable'
    | 'stable, idle'
    | 'borrowed'
    | 'loop held'
    | 'CPU per copy'
    | 'rate'
    | 'dispose()'
    | 'read() call'
    | 'read() settled'
    | 'timer delay'
    | 'batch call'
    | 'slowest share'
    | 'urgent share'
    | 'total rate';
  name: string;
  value: number;
  unit: string;
  /** What the value is compared with, or was measured under. */
  beside?: Record<string, number>;
}

export interface Results {
  machine: Record<string, string>;
  seed: number;
  rows: Row[];
  figures: Figure[];
  /** Measurements that failed and have no row to say so. */
  failures?: { section: string; name: string; error: string }[];
}

export const readResults = (path: string): Results => JSON.parse(readFileSync(path, 'utf8'));

export const describeRun = ({ machine, seed }: Results) =>
  Object.entries({ ...machine, seed })
    .map((pair) => pair.join(': '))
    .join(', ');

export const fastest = (timings: Record<string, Timing>) =>
  Object.keys(timings).length
    ? Math.min(...Object.values(timings).map(({ ms }) => ms))
    : Number.NaN;
/** The time of the fastest of these peers; NaN without one. */
export const bestOf = (row: Row, names: string[]) =>
  fastest(Object.fromEntries(Object.entries(row.peers).filter(([name]) => names.includes(name))));
export const ourMs = (row: Row) => Object.values(row.calls)[0]?.ms ?? Number.NaN;
/** How many times faster than the best peer; NaN without one. */
export const speedup = (row: Row) => fastest(row.peers) / ourMs(row);

export const digits = (value: number) =>
  Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3);
export const duration = (ms: number) => (ms < 1 ? `${digits(ms * 1000)}µs` : `${digits(ms)}ms`);

export function size(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(bytes) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

export function formatRow(row: Row, withCpu = false): string {
  const bytes = bytesOf(row.cell);
  const name = row.cell.name.padEnd(42);
  if (row.error) return `${name} FAILED: ${row.error}`;
  const list = (timings: Record<string, Timing>) =>
    Object.entries(timings)
      .map(([label, { ms, cpuMs }]) => {
        const cpu = withCpu ? ` (${digits((cpuMs * 1e6) / bytes)} CPU s/GB)` : '';
        return `${label} ${duration(ms)}${cpu}`;
      })
      .join(' ');
  const rate = `${digits(bytes / ourMs(row) / 1e6)} GB/s`.padStart(11);
  const ratio = (Number.isNaN(speedup(row)) ? '' : `${digits(speedup(row))}×`).padStart(6);
  const others = [
    list({ ...row.peers, ...(row.floor && { floor: row.floor }) }),
    row.missing && `MISSING: ${row.missing.join(', ')}`,
  ]
    .filter(Boolean)
    .join(' ');
  const share =
    withCpu && row.floor ? `, ${digits((100 * row.floor.ms) / ourMs(row))}% of the link` : '';
  const head = `${name}${size(bytes).padStart(8)} ${rate} ${ratio} ${(row.route ?? '').padEnd(6)}`;
  return `${head} ${list(row.calls)}${others && ` | ${others}`}${share}`;
}
