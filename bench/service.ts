// The sections that measure what copies cost the process around them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { type Bench, SPOT_CHECK } from './bench';
import { type Box, type Cell, DOWNLOAD, makeCell, pathsBetween, type Triple, UPLOAD } from './cell';
import { bricksCell, readCell, transposeCell } from './copies';
import { readResults } from './results';
import { withScratch } from './scratch';
import { cpuMs } from './timing';
import { workFor } from './work';

/** Long enough for the kernel's CPU accounting to be exact to a few percent. */
const SUSTAINED: Partial<Cell> = { peers: ['driver'], budgetMs: 80 };

async function repeatFor(ms: number, call: () => unknown) {
  for (const end = performance.now() + ms; performance.now() < end; await setImmediate())
    await call();
}

/** How late a 1 ms timer fires while `call` runs back to back. */
async function delayDuring(call: () => unknown): Promise<number> {
  await call();
  const intervals = monitorEventLoopDelay({ resolution: 1 });
  intervals.enable();
  await setTimeout(2);
  await repeatFor(150, call);
  await setTimeout(2);
  intervals.disable();
  return Math.max(0, intervals.percentile(99) / 1e6 - 1);
}

export async function loop(bench: Bench) {
  const { whole, slab4, byteRows } = bench.boxes;
  const cells = [
    ...[whole, slab4, byteRows].flatMap((box) => [makeCell(box, UPLOAD), makeCell(box, DOWNLOAD)]),
    makeCell(whole, ['pinned', 'device']),
    makeCell(whole, ['pageable', '[array]']),
    transposeCell(whole, 'pageable', [2, 1, 0]),
    bricksCell(bench.edge / 16, [16, 16, 16], 'pageable'),
    readCell(whole),
  ];
  for (const cell of cells) {
    const work = workFor(bench.buffers, cell);
    await work.clear?.();
    const delay = await delayDuring(work.calls.awaited);
    work.check(SPOT_CHECK);
    work.dispose?.();
    // V8's collection of its results is most of the delay of `read()`, so it has no target.
    bench.note(cell.op === 'read' ? 'read() delay' : 'loop delay', cell.name, delay, 'ms at p99');
  }
  // V8 collects its whole heap for arrays this large, whoever fills them.
  const allocate = () => setTimeout(25, new Float32Array(bench.edge ** 3));
  bench.note(
    'loop floor',
    'arrays as large, with no copy',
    await delayDuring(allocate),
    'ms at p99',
  );
}

export async function cost(bench: Bench) {
  const { buffers, boxes } = bench;
  for (const box of [boxes.whole, boxes.byteRows]) {
    for (const path of pathsBetween('pageable', 'device')) {
      await workFor(buffers, makeCell(box, path)).calls.awaited();
    }
  }
  bench.note(
    'staging',
    'pooled bytes in stats()',
    buffers.device.stats().pooledBytes / 2 ** 20,
    'MiB',
  );

  const idleMs = 300;
  await setTimeout(50);
  const cpuBefore = cpuMs();
  await setTimeout(idleMs);
  bench.note('idle CPU', 'after copying', (100 * (cpuMs() - cpuBefore)) / idleMs, '% of a core');
  await runOnTwoCores(bench);
}

export async function service(bench: Bench) {
  const { whole, medium, xPlane } = bench.boxes;
  const requests = (box: Box, grid: Triple) =>
    makeCell({ ...box, name: `64 × ${box.name}`, origin: [0, 0, 0] }, ['[device]', 'pageable'], {
      op: 'promises',
      grid,
    });
  const cells = [
    makeCell(whole, UPLOAD),
    makeCell(whole, DOWNLOAD),
    requests(medium, [4, 4, 4]),
    requests(xPlane, [1, 1, 64]),
  ];
  for (const cell of cells) {
    const work = workFor(bench.buffers, cell);
    const calls = { awaited: work.calls.awaited };
    await bench.measure(
      { ...cell, ...SUSTAINED },
      { work: () => ({ ...work, calls }), withCpu: true, withFloor: cell.op === 'copy' },
    );
  }
  await runOnTwoCores(bench);
}

/** CPU time in 10 ms ticks, by thread. */
function ticksByThread(): Map<string, number> {
  const ticks = (id: string) => {
    const fields = readFileSync(`/proc/self/task/${id}/stat`, 'utf8').split(') ')[1].split(' ');
    return Number(fields[11]) + Number(fields[12]);
  };
  return new Map(readdirSync('/proc/self/task').map((id) => [id, ticks(id)]));
}

/** The section of the child that `runOnTwoCores` starts. */
export async function confined(bench: Bench) {
  const { whole, large, medium, slab16, byteRows } = bench.boxes;
  for (const box of [whole, large, medium, slab16, byteRows]) {
    for (const path of pathsBetween('pageable', 'device').slice(0, 2)) {
      await bench.measure(makeCell(box, path, { peers: ['driver'] }), { withCpu: true });
    }
  }
  const { calls } = workFor(bench.buffers, makeCell(whole, UPLOAD));
  const before = ticksByThread();
  await repeatFor(400, calls.awaited);
  const busy = [...ticksByThread()].filter(([id, ticks]) => ticks - (before.get(id) ?? 0) > 2);
  bench.note('busy threads', `on ${availableParallelism()} cores`, busy.length, 'threads');
}

/** Runs the `confined` section, once, in a child that may use two cores. Its peer inherits that. */
async function runOnTwoCores({ results, edge }: Bench) {
  if (results.rows.some((row) => row.section === 'confined')) return;
  const allowed = /Cpus_allowed_list:\s*(\d+)(?:,(\d+))?/.exec(
    readFileSync('/proc/self/status', 'utf8'),
  );
  const [, first = '0', second = Number(first) + 1] = allowed ?? [];
  // The last of a repeated option wins. A smaller volume keeps the child's start short.
  const options = [
    '--only=confined',
    '--no-summary',
    `--seed=${results.seed}`,
    `--edge=${Math.min(edge, 384)}`,
  ];
  await withScratch(async (folder) => {
    const json = join(folder, 'results.json');
    const command = ['-c', `${first},${second}`, ...process.argv, ...options, `--json=${json}`];
    await once(spawn('taskset', command, { stdio: 'inherit' }), 'close');
    const { rows, figures } = readResults(json);
    results.rows.push(...rows);
    results.figures.push(...figures);
  });
}
