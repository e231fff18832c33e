// The performance targets, as checks on a run's results.
import { bytesOf, type Cell, rowBytesOf, touches } from './cell';
import { digits, type Figure, fastest, ourMs, type Results, type Row, speedup } from './results';
import { median } from './timing';

/** The longest that the library may hold the event loop. */
const STALL_MS = 2;

interface Sample {
  name: string;
  value: number;
}

/** `met` is undefined where the run lacks the cells or the peers to tell. */
interface Check {
  met?: boolean;
  /** Is printed, but has no say in the verdict. */
  unjudged?: boolean;
  text: string;
}

export interface Verdict {
  title: string;
  status: 'met' | 'MISSED' | 'not measured' | 'partly measured' | 'not judged';
  detail: string;
}

/** Judges by the worst sample. */
function check(label: string, samples: Sample[], sign: '≥' | '≤', limit: number): Check {
  const known = samples.filter(({ value }) => Number.isFinite(value));
  if (known.length === 0) return { text: `${label} not measured` };
  const margin = ({ value }: Sample) => (sign === '≥' ? value - limit : limit - value);
  const worst = known.reduce((a, b) => (margin(b) < margin(a) ? b : a));
  const misses = known.filter((sample) => margin(sample) < 0).length;
  const where =
    misses && known.length > 1 ? `; ${misses} of ${known.length} miss, worst ${worst.name}` : '';
  return { met: misses === 0, text: `${label} ${digits(worst.value)} (${sign} ${limit}${where})` };
}

/** A figure that has no target. */
function shown(label: string, samples: Sample[], pick: (...values: number[]) => number): Check {
  const [worst] = overall(samples, (values) => pick(...values));
  const text = `${label} ${worst ? `${digits(worst.value)} (not judged)` : 'not measured'}`;
  return { unjudged: true, text };
}

/** A time and what is allowed for it, in milliseconds. */
interface Limited {
  name: string;
  ms: number;
  target: number;
  floor?: number;
}

/** A time within 2 µs of its target, or within 15% of its floor, meets it. */
function within(label: string, times: Limited[]): Check {
  const samples = times.map(({ name, ms, target, floor = 0 }) => {
    return { name, value: ms / Math.max(target + 0.002, 1.15 * floor) };
  });
  return check(`${label} ÷ allowed`, samples, '≤', 1);
}

const each = (rows: Row[], value: (row: Row) => number): Sample[] =>
  rows.map((row) => ({ name: row.cell.name, value: value(row) }));

function overall(samples: Sample[], combine: (values: number[]) => number): Sample[] {
  const values = samples.map(({ value }) => value).filter(Number.isFinite);
  return values.length ? [{ name: 'all', value: combine(values) }] : [];
}

const geometricMean = (values: number[]) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
const over = (peer: string) => (row: Row) => row.peers[peer]?.ms / ourMs(row);
const ofFloor = (row: Row) => (row.floor?.ms ?? Number.NaN) / ourMs(row);

function checksByTarget(results: Results): Record<string, Check[]> {
  const rows = (section: string, keep: (cell: Cell) => boolean = () => true) =>
    results.rows.filter((row) => row.section === section && !row.error && keep(row.cell));
  const figures = (kind: Figure['kind']) =>
    results.figures.filter((figure) => figure.kind === kind);
  const isLarge = (cell: Cell) => bytesOf(cell) >= 32e6;
  const isThin = (cell: Cell) => rowBytesOf(cell) <= 64;
  const onDevice = (cell: Cell) => cell.src.kind === 'device' && cell.dst.kind === 'device';
  const hasThinDeviceRows = (cell: Cell) =>
    rowBytesOf(cell) <= 16 &&
    [cell.src, cell.dst].some((side) => side.kind === 'device' && !side.packed);

  const large = each(rows('pageable', isLarge), speedup);
  const medium = each(
    rows('pageable', (cell) => !isLarge(cell) && bytesOf(cell) >= 1e6),
    speedup,
  );
  const bricks = rows('batch', onDevice);
  const tiny = rows('small', (cell) => onDevice(cell) && bytesOf(cell) === 16384);
  const cpu = rows('cpu', (cell) => bytesOf(cell) >= 65536);
  const synchronous = [...rows('pinned'), ...rows('device')];
  const viewRatios = each(
    [...rows('pageable'), ...synchronous],
    (row) => ourMs(row) / row.calls.view.ms,
  );
  const promiseCosts = each(synchronous, ({ calls }) => (calls.awaited.ms - calls.sync.ms) * 1000);

  return {
    '1 pageable, 32 MB and up': [
      check('× best peer', large, '≥', 3),
      check('geometric mean', overall(large, geometricMean), '≥', 5),
      check('share of link rate', each(rows('pageable'), ofFloor), '≥', 0.85),
    ],
    '2 pageable, 1 to 32 MB': [
      check('× best peer', medium, '≥', 1),
      check('geometric mean', overall(medium, geometricMean), '≥', 2),
    ],
    '3 pinned': [
      check('× driver', each(rows('pinned'), over('driver')), '≥', 0.95),
      check('thin device rows', each(rows('pinned', hasThinDeviceRows), over('driver')), '≥', 3),
    ],
    '4 device to device': [
      check('× best peer', each(rows('device'), speedup), '≥', 1),
      check('thin rows × driver', each(rows('device', isThin), over('driver')), '≥', 6),
      check('share of contiguous rate', each(rows('device'), ofFloor), '≥', 0.85),
    ],
    '5 transposes': [
      shown('× PyTorch', each(rows('transpose', onDevice), over('torch')), Math.min),
    ],
    '6 bricks': [
      check('× driver', each(bricks, speedup), '≥', 10),
      check(
        'prepared',
        each(bricks, (row) => fastest(row.peers) / row.calls.prepared.ms),
        '≥',
        50,
      ),
      check(
        'pageable',
        each(
          rows('batch', (cell) => touches(cell, 'pageable')),
          speedup,
        ),
        '≥',
        5,
      ),
    ],
    '7 16 KiB on the device': [
      check(
        'µs over driver',
        each(tiny, (row) => (ourMs(row) - row.peers.driver?.ms) * 1000),
        '≤',
        1.5,
      ),
      check(
        'awaited ÷ driver',
        each(tiny, (row) => row.calls.awaited.ms / row.peers.driver?.ms),
        '≤',
        2,
      ),
      check(
        'in flight × driver',
        each(
          rows('small', (cell) => cell.op === 'promises'),
          speedup,
        ),
        '≥',
        2,
      ),
    ],
    '8 read()': [check('× best peer', each(rows('read', isLarge), speedup), '≥', 3)],
    '9 event loop': [
      check('p99 delay in ms', figures('loop delay'), '≤', STALL_MS),
      shown('read()', figures('read() delay'), Math.max),
    ],
    '10 cost': [
      check('staging MiB', figures('staging'), '≤', 128),
      check('idle CPU %', figures('idle CPU'), '≤', 1),
      check('busy threads on 2 cores', figures('busy threads'), '≤', 3),
      check('2 cores × driver', each(rows('confined'), over('driver')), '≥', 1),
    ],
    '11 CPU device': [
      check('× set loop', each(cpu, speedup), '≥', 1),
      check(
        'thin rows',
        each(
          cpu.filter((row) => isThin(row.cell)),
          speedup,
        ),
        '≥',
        3,
      ),
    ],
    'views and promises': [
      check('median view × descriptor', overall(viewRatios, median), '≥', 0.95),
      check('median µs added by a promise', overall(promiseCosts, median), '≤', 40),
    ],
    planner: [
      check(
        '÷ best route',
        each(rows('sweep'), (row) => ourMs(row) / fastest(row.calls)),
        '≤',
        1.1,
      ),
      check('× driver', each(rows('sweep'), over('driver')), '≥', 0.9),
    ],
    'ten times the work': [check('time ÷ linear', figures('growth'), '≤', 1.25)],
  };
}

function checksInService(results: Results): Record<string, Check[]> {
  const figures = (kind: Figure['kind']) =>
    results.figures.filter((figure) => figure.kind === kind);
  const rows = (section: string) => results.rows.filter((row) => row.section === section);
  /** For figures in milliseconds. */
  const limited = (kind: Figure['kind'], target: (beside: Record<string, number>) => number) =>
    figures(kind).map(({ name, value, beside = {} }) => {
      return { name, ms: value, target: target(beside), floor: beside.floor };
    });
  /** A measurement that failed has no figure, and must not leave the others to meet the target. */
  const failures = (...sections: string[]): Check[] => {
    const failed = [...(results.failures ?? []), ...results.rows].filter(
      ({ section, error }) => error && sections.includes(section),
    );
    return failed.length ? [{ met: false, text: `${failed.length} failed` }] : [];
  };
  const stall = (kind: Figure['kind']) =>
    within(
      kind,
      limited(kind, () => STALL_MS),
    );

  const whole = rows('service').filter(({ cell, error }) => cell.op === 'copy' && !error);
  const cpuRatios = each(whole, ({ calls, peers }) => calls.awaited.cpuMs / peers.driver?.cpuMs);
  const sparse = figures('CPU per copy').map(({ name, value }) => ({
    name,
    ms: value / 1000,
    target: 0.3,
  }));
  const batches = figures('batch call').map(({ name, value, beside: { items } = {} }) => {
    return { name, ms: (value * items) / 1000, target: STALL_MS + items / 1000 };
  });
  const zeroed = rows('churn')
    .filter(({ cell, error }) => !cell.churn?.uninitialized && !error)
    .map((row) => ({
      name: row.cell.name,
      ms: ourMs(row),
      target: 1.25 * row.peers.torch?.ms,
      floor: row.floor?.ms,
    }));

  return {
    'S1 stable memory': [
      within(
        'time',
        limited('stable', ({ idle, turn }) => 1.15 * idle + turn),
      ),
      ...failures('stable'),
    ],
    'S2 borrowed memory': [
      within(
        'time',
        limited('borrowed', ({ worker, turn }) => 1.25 * worker + turn),
      ),
      // Half of a short turn is less than the loop may be held in any case.
      within(
        'loop held',
        limited('loop held', ({ turn }) => Math.max(STALL_MS, turn / 2)),
      ),
      ...failures('borrowed'),
    ],
    // Being near the floor is a condition of this target, so it cannot excuse the CPU time.
    'S3 CPU of large copies': [
      check('CPU ÷ driver', cpuRatios, '≤', 2),
      check('share of link rate', each(whole, ofFloor), '≥', 0.85),
      ...failures('service'),
    ],
    'S4 CPU of sparse copies': [within('CPU time', sparse), ...failures('sparse')],
    'S5 stalls': [
      ...(['dispose()', 'read() call', 'read() settled', 'timer delay'] as const).map(stall),
      within('batch call', batches),
      ...failures('stalls', 'enqueue'),
    ],
    'S6 many streams': [
      check('slowest ÷ median', figures('slowest share'), '≥', 0.5),
      shown('urgent ÷ median', figures('urgent share'), Math.min),
      ...failures('fairness'),
    ],
    'S7 allocation': [within('time', zeroed), ...failures('churn')],
  };
}

function statusOf(all: Check[]): Verdict['status'] {
  const checks = all.filter(({ unjudged }) => !unjudged);
  if (checks.length === 0) return 'not judged';
  if (checks.some(({ met }) => met === false)) return 'MISSED';
  if (checks.every(({ met }) => met)) return 'met';
  return checks.some(({ met }) => met) ? 'partly measured' : 'not measured';
}

export function judge(results: Results): Verdict[] {
  const targets = { ...checksByTarget(results), ...checksInService(results) };
  return Object.entries(targets).map(([title, checks]) => {
    const status = statusOf(checks);
    const detail = status === 'not measured' ? '' : checks.map(({ text }) => text).join(', ');
    return { title, status, detail };
  });
}

/** The cells with the least lead over their best peer. The sweep has its own verdict. */
export function worstCells({ rows }: Results, count: number): Row[] {
  return rows
    .filter((row) => row.section !== 'sweep' && Number.isFinite(speedup(row)))
    .sort((a, b) => speedup(a) - speedup(b))
    .slice(0, count);
}
