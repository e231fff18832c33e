// The performance targets, as checks on a run's results.
import { bytesOf, type Cell, rowBytesOf, touches } from './cell';
import {
  byCall,
  type Check,
  check,
  each,
  floorMs,
  geometricMean,
  isLarge,
  lead,
  limitedTo,
  ofFloor,
  onDevice,
  overall,
  selectors,
  shown,
  within,
} from './checks';
import { checksOfFeatures } from './feature-targets';
import { bestOf, type Figure, fastest, ourMs, type Results, type Row, speedup } from './results';
import { median } from './timing';

/** The longest that the library may hold the event loop. */
const STALL_MS = 2;

export interface Verdict {
  title: string;
  status: 'met' | 'MISSED' | 'not measured' | 'partly measured' | 'not judged';
  detail: string;
}

/** The numbered targets hold against the peers that they were set against. */
const firstPeers = (row: Row) => bestOf(row, ['driver', 'torch', 'cupy', 'set loop']);
const driver = (row: Row) => bestOf(row, ['driver']);

function checksByTarget(results: Results): Record<string, Check[]> {
  const { rows, figures } = selectors(results);
  const isThin = (cell: Cell) => rowBytesOf(cell) <= 64;
  const hasThinDeviceRows = (cell: Cell) =>
    rowBytesOf(cell) <= 16 &&
    [cell.src, cell.dst].some((side) => side.kind === 'device' && !side.packed);

  const mean = (of: Row[]) =>
    overall(
      each(of, (row) => firstPeers(row) / ourMs(row)),
      geometricMean,
    );

  const large = rows('pageable', isLarge);
  const medium = rows('pageable', (cell) => !isLarge(cell) && bytesOf(cell) >= 1e6);
  const whole = rows('pageable', ({ name }) => name.startsWith('whole'));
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
      lead('× best peer', large, 3, firstPeers),
      check('geometric mean', mean(large), '≥', 5),
      check('share of link rate', each(whole, ofFloor), '≥', 0.85),
    ],
    '2 pageable, 1 to 32 MB': [
      lead('× best peer', medium, 1, firstPeers),
      check('geometric mean', mean(medium), '≥', 2),
    ],
    '3 pinned': [
      lead('× driver', rows('pinned'), 0.95, driver),
      lead('thin device rows', rows('pinned', hasThinDeviceRows), 3, driver),
    ],
    '4 device to device': [
      lead('× best peer', rows('device'), 1, firstPeers),
      lead('thin rows × driver', rows('device', isThin), 6, driver),
      lead(
        'share of contiguous rate',
        rows('device', (cell) => bytesOf(cell) >= 64e6),
        0.85,
        floorMs,
      ),
    ],
    '6 bricks': [
      lead('× driver', bricks, 10),
      lead('prepared', bricks.map(byCall('prepared')), 50),
      lead(
        'pageable',
        rows('batch', (cell) => touches(cell, 'pageable')),
        5,
      ),
    ],
    '7 16 KiB on the device': [
      within(
        'driver + 1.5 µs: time',
        tiny.map((row) => limitedTo(row, driver(row) + 0.0015)),
      ),
      lead('awaited × driver', tiny.map(byCall('awaited')), 0.5, driver),
      lead(
        'in flight × driver',
        rows('small', (cell) => cell.op === 'promises'),
        2,
      ),
    ],
    '8 read()': [lead('× best peer', rows('read', isLarge), 3, firstPeers)],
    '9 event loop': [
      check('p99 delay in ms', figures('loop delay'), '≤', STALL_MS),
      shown('read()', figures('read() delay'), Math.max),
    ],
    '10 cost': [
      check('staging MiB', figures('staging'), '≤', 128),
      check('idle CPU %', figures('idle CPU'), '≤', 1),
      check('busy threads on 2 cores', figures('busy threads'), '≤', 3),
      lead('2 cores × driver', rows('confined'), 1, driver),
    ],
    '11 CPU device': [
      lead('× set loop', cpu, 1),
      lead(
        'thin rows',
        cpu.filter((row) => isThin(row.cell)),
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
      lead('× driver', rows('sweep'), 0.9, driver),
    ],
    'ten times the work': [check('time ÷ linear', figures('growth'), '≤', 1.25)],
  };
}

function checksInService(results: Results): Record<string, Check[]> {
  const { rows, figures, failures } = selectors(results);
  /** For figures in milliseconds. */
  const limited = (kind: Figure['kind'], target: (beside: Record<string, number>) => number) =>
    figures(kind).map(({ name, value, beside = {} }) => {
      return { name, ms: value, target: target(beside), floor: beside.floor };
    });
  const stall = (kind: Figure['kind']) =>
    within(
      kind,
      limited(kind, () => STALL_MS),
    );

  const whole = rows('service', ({ op }) => op === 'copy');
  const cpuRatios = each(whole, ({ calls, peers }) => calls.awaited.cpuMs / peers.driver?.cpuMs);
  const sparse = figures('CPU per copy').map(({ name, value }) => ({
    name,
    ms: value / 1000,
    target: 0.3,
  }));
  const batches = figures('batch call').map(({ name, value, beside: { items } = {} }) => {
    return { name, ms: (value * items) / 1000, target: STALL_MS + items / 1000 };
  });
  const zeroed = rows('churn', ({ churn }) => !churn?.uninitialized).map((row) =>
    limitedTo(row, 1.25 * row.peers.torch?.ms),
  );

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
  const targets = {
    ...checksByTarget(results),
    ...checksInService(results),
    ...checksOfFeatures(results),
  };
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
