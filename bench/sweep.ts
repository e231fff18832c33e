// Hunts cliffs: the planner's choice beside each other eligible route and the plain driver call.
// All calls are synchronous, as the driver's is.
import { type Bench, SPOT_CHECK } from './bench';
import { denseBox } from './boxes';
import { type Box, makeCell, type Path, pathsBetween } from './cell';
import { forceRoute } from './hooks';
import { digits, fastest, ourMs, type Row } from './results';
import { middle, type Timing, time } from './timing';
import { workFor } from './work';

const ROUTES = ['direct', 'kernel', 'staged'] as const;
const TURNS = 3;
const MAX_ARRAY_WIDTH = 16384;
const powersOfTwo = (from: number, to: number, step: number) =>
  Array.from({ length: (to - from) / step + 1 }, (_, index) => 2 ** (from + index * step));

function widthBoxes(capacity: number, maxRows: number): Box[] {
  const widths = [...powersOfTwo(0, 16, 1), 3, 100, 1001].sort((a, b) => a - b);
  return widths.map((width) => {
    const pitch = (Math.ceil(width / 256) + 1) * 256;
    const rows = Math.min(maxRows, capacity / 64 / width, capacity / 4 / pitch);
    const side = Math.floor(Math.sqrt(rows));
    return { ...denseBox(`${width}`, 'uint8', [side, side, width]), dims: [side, side + 1, pitch] };
  });
}

function cubeBoxes(volume: Box): Box[] {
  return [4, 8, 16, 24, 32, 48, 64, 96, 128, 192]
    .filter((edge) => edge < volume.dims[0])
    .map((edge) => ({ ...volume, name: `${edge}³`, shape: [edge, edge, edge] }));
}

function denseBoxes(capacity: number): Box[] {
  return powersOfTwo(6, 26, 2)
    .filter((bytes) => bytes <= capacity)
    .map((bytes) => denseBox(`2^${Math.log2(bytes)}`, 'uint8', [1, 1, bytes]));
}

/** The lines take turns, since a 10 µs copy drifts by more than the margins that are sought. */
function measurePoint(bench: Bench, box: Box, path: Path): Promise<Row> {
  const cell = makeCell(box, path, { peers: [], budgetMs: 1.5 });
  return bench.record(cell, false, async (row) => {
    const work = workFor(bench.buffers, cell);
    row.route = work.route?.();
    const turns: Record<string, Timing[]> = {};
    const add = (name: string, timing?: Timing) => {
      if (timing) turns[name] = [...(turns[name] ?? []), timing];
    };
    for (let turn = 0; turn < TURNS; turn++) {
      add('driver', await bench.ask('driver', cell));
      for (const route of [null, ...ROUTES.filter((route) => route !== row.route)]) {
        if (turn === 0) await work.clear?.();
        try {
          forceRoute(route);
          if (route && work.route?.() !== route) continue;
          add(route ?? 'planner', await time(work.calls.sync, cell.budgetMs));
        } finally {
          forceRoute(null);
        }
        if (turn === 0) work.check(SPOT_CHECK);
      }
    }
    for (const [name, timings] of Object.entries(turns))
      (name === 'driver' ? row.peers : row.calls)[name] = middle(timings);
  });
}

/** The planner's line names its route by a letter; `!` marks a point 10% behind another line. */
async function printTable(bench: Bench, title: string, boxes: Box[], path: Path) {
  const rows: Row[] = [];
  for (const box of boxes) rows.push(await measurePoint(bench, box, path));
  const micros = (ms?: number) => (ms ? digits(ms * 1000) : '');
  const line = (label: string, texts: string[]) => {
    if (texts.some(Boolean))
      console.log(label.padEnd(8) + texts.map((text) => text.padStart(7)).join(''));
  };
  const planned = (row: Row) => {
    const isBehind = ourMs(row) > 1.1 * fastest({ ...row.calls, ...row.peers });
    return row.error ? 'FAILED' : `${isBehind ? '!' : ''}${row.route?.[0]}${micros(ourMs(row))}`;
  };
  console.log(`${path.join('→')}, µs by ${title}`);
  line(
    '',
    boxes.map((box) => box.name),
  );
  line('planner', rows.map(planned));
  for (const name of [...ROUTES, 'driver']) {
    line(
      name,
      rows.map((row) => micros((row.calls[name] ?? row.peers[name])?.ms)),
    );
  }
}

export async function sweep(bench: Bench) {
  const capacity = bench.buffers.byteLength;
  const kinds = ['device', 'pinned', 'pageable'] as const;
  const paths = [
    ...kinds.flatMap((kind) => pathsBetween(kind, 'device')),
    ...kinds.flatMap((kind) => pathsBetween('array', kind).slice(0, 2)),
  ];
  for (const path of paths) {
    // The driver takes most of a microsecond for each row of a pageable volume.
    const widths = widthBoxes(capacity, path.includes('[pageable]') ? 2 ** 13 : 2 ** 16).filter(
      ({ dims }) => !path.includes('[array]') || dims[2] <= MAX_ARRAY_WIDTH,
    );
    await printTable(bench, 'row width in bytes', widths, path);
    await printTable(bench, 'float32 cube', cubeBoxes(bench.boxes.whole), path);
  }
  for (const kind of kinds) {
    const dense: Path[] = [
      [kind, 'device'],
      ['device', kind],
    ];
    for (const path of dense.slice(kind === 'device' ? 1 : 0)) {
      await printTable(bench, 'dense bytes', denseBoxes(capacity), path);
    }
  }
}
