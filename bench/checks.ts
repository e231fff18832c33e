// The kinds of check that targets are made of.
import { bytesOf, type Cell } from './cell';
import { digits, type Figure, fastest, ourMs, type Results, type Row } from './results';

interface Sample {
  name: string;
  value: number;
  /** Meets the target whatever its value. */
  excused?: boolean;
}

/** `met` is undefined where the run lacks the cells or the peers to tell. */
export interface Check {
  met?: boolean;
  /** Is printed, but has no say in the verdict. */
  unjudged?: boolean;
  text: string;
}

/** Judges by the worst sample. */
export function check(label: string, samples: Sample[], sign: '≥' | '≤', limit: number): Check {
  const known = samples.filter(({ value }) => Number.isFinite(value));
  if (known.length === 0) return { text: `${label} not measured` };
  const margin = ({ value }: Sample) => (sign === '≥' ? value - limit : limit - value);
  const short = known.filter((sample) => margin(sample) < 0);
  const misses = short.filter(({ excused }) => !excused);
  const worst = (misses.length ? misses : known).reduce((a, b) => (margin(b) < margin(a) ? b : a));
  const notes = [`${sign} ${limit}`];
  if (misses.length && known.length > 1)
    notes.push(`${misses.length} of ${known.length} miss, worst ${worst.name}`);
  if (short.length > misses.length) notes.push(`${short.length - misses.length} by the floor rule`);
  return {
    met: misses.length === 0,
    text: `${label} ${digits(worst.value)} (${notes.join('; ')})`,
  };
}

/** A figure that has no target. */
export function shown(
  label: string,
  samples: Sample[],
  pick: (...values: number[]) => number,
): Check {
  const [worst] = overall(samples, (values) => pick(...values));
  const text = `${label} ${worst ? `${digits(worst.value)} (not judged)` : 'not measured'}`;
  return { unjudged: true, text };
}

/** A time and what is asked of it, in milliseconds. */
interface Limited {
  name: string;
  ms: number;
  target: number;
  floor?: number;
}

export const limitedTo = (row: Row, target: number): Limited => {
  return { name: row.cell.name, ms: ourMs(row), target, floor: row.floor?.ms };
};

/** The floor rule: a time within 2 µs of its target, or within 15% of its floor, meets it. */
const allowed = ({ target, floor = 0 }: Limited) => Math.max(target + 0.002, 1.15 * floor);

export function within(label: string, times: Limited[]): Check {
  const samples = times.map((time) => ({ name: time.name, value: time.ms / allowed(time) }));
  return check(`${label} ÷ allowed`, samples, '≤', 1);
}

/** Each row is so many `times` as fast as another time, by default its best peer's. */
export function lead(
  label: string,
  rows: Row[],
  times: number,
  otherMs = (row: Row) => fastest(row.peers),
): Check {
  const samples = rows.map((row) => ({
    name: row.cell.name,
    value: otherMs(row) / ourMs(row),
    excused: ourMs(row) <= allowed(limitedTo(row, otherMs(row) / times)),
  }));
  return check(label, samples, '≥', times);
}

export const each = (rows: Row[], value: (row: Row) => number): Sample[] =>
  rows.map((row) => ({ name: row.cell.name, value: value(row) }));

export function overall(samples: Sample[], combine: (values: number[]) => number): Sample[] {
  const values = samples.map(({ value }) => value).filter(Number.isFinite);
  return values.length ? [{ name: 'all', value: combine(values) }] : [];
}

export const geometricMean = (values: number[]) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
export const floorMs = (row: Row) => row.floor?.ms ?? Number.NaN;
export const ofFloor = (row: Row) => floorMs(row) / ourMs(row);
/** The row as if `call` were its first. */
export const byCall =
  (call: string) =>
  (row: Row): Row => ({ ...row, calls: { [call]: row.calls[call] } });

export const isLarge = (cell: Cell) => bytesOf(cell) >= 32e6;
export const onDevice = (cell: Cell) => cell.src.kind === 'device' && cell.dst.kind === 'device';

export function selectors(results: Results) {
  return {
    rows: (section: string, keep: (cell: Cell) => boolean = () => true) =>
      results.rows.filter((row) => row.section === section && !row.error && keep(row.cell)),
    figures: (kind: Figure['kind']) => results.figures.filter((figure) => figure.kind === kind),
    /** A measurement that failed has no figure, and must not leave the others to meet the target. */
    failures(...sections: string[]): Check[] {
      const failed = [...(results.failures ?? []), ...results.rows].filter(
        ({ section, error }) => error && sections.includes(section),
      );
      return failed.length ? [{ met: false, text: `${failed.length} failed` }] : [];
    },
  };
}
