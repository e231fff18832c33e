import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { type DeviceName, openDevice } from 'cuda-memcpy3d';
import { arrays } from './arrays';
import { Bench } from './bench';
import { borrowed } from './borrowed';
import { Buffers } from './buffers';
import type { PeerName } from './cell';
import { churn } from './churn';
import { casts, convert } from './conversions';
import * as copies from './copies';
import { enqueue } from './enqueue';
import { fairness } from './fairness';
import { disk, load, save, tenfold } from './files';
import { openSimulatedGpu, tune } from './hooks';
import { crossings, layouts } from './layouts';
import { startPeers } from './peers';
import { describeRun, formatRow, type Results, readResults } from './results';
import { confined, cost, loop, service } from './service';
import { sparse } from './sparse';
import { stable } from './stable';
import { stalls } from './stalls';
import { streams } from './streams';
import { sweep } from './sweep';
import { judge, worstCells } from './targets';
import { zarr } from './zarr';

const { pageable, pinned, device, array, managed, transpose, batch, small } = copies;
const { channels, host, read, fill, alloc, cpu, scale } = copies;
const SECTIONS: Record<string, (bench: Bench) => Promise<void>> = {
  ...{ pageable, pinned, device, array, managed, transpose, channels, batch, small, read },
  ...{ fill, alloc, host, cpu, sweep, scale, loop, cost, service },
  ...{ stable, borrowed, sparse, stalls, enqueue, fairness, churn, arrays },
  ...{ convert, casts, layouts, crossings, load, disk, save, zarr, streams, tenfold },
};
/** A peer is started only for the sections that use it. The driver gives all of them their floors. */
const PYTHON_PEERS: Partial<Record<PeerName, string>> = {
  torch:
    'pageable pinned device transpose channels small read fill alloc churn convert layouts crossings',
  cupy: 'pageable pinned device transpose channels small read fill alloc layouts crossings',
  'torch pinned': 'pageable transpose channels small read convert crossings',
  'torch compiled': 'device transpose channels small convert layouts',
  safetensors: 'load disk save',
  numpy: 'load disk save',
  tensorstore: 'zarr',
};

const USAGE = `Usage: node out/bench/main.js [options]
  --only a,b         some of ${Object.keys(SECTIONS).join(', ')}
  --json FILE        write the results, for chart.js or --peers-from
  --device NAME      cuda:N (default cuda:0), cpu (without the driver and CuPy) or simulated (no peers)
  --edge N           the volume is N³ float32, N a multiple of 128 (default 512, without a GPU 128)
  --seed N           draw the same shapes again
  --tune NAME=VALUE  set one of the engine's parameters; may be repeated
  --no-peers         time the library alone
  --peers-from FILE  take the peers' times, and by default the seed, from an earlier run
  --no-summary       leave out the targets and the worst cells

In a row, [kind] is a box inside a volume and a bare kind is a dense buffer. The rate and the ratio
to the best peer are those of the first call listed. Files go in TMPDIR, which should be on a disk.`;

function printSummary(results: Results) {
  console.log('\n# targets');
  for (const { title, status, detail } of judge(results)) {
    console.log(`${title.padEnd(25)} ${status.padEnd(6)} ${detail}`);
  }
  console.log('\n# ten worst cells');
  for (const row of worstCells(results, 10)) console.log(row.section.padEnd(10) + formatRow(row));
  for (const row of results.rows)
    if (row.error) console.log(row.section.padEnd(10) + formatRow(row));
  for (const { section, name, error } of results.failures ?? [])
    console.log(`${section.padEnd(10)}${name.padEnd(42)} FAILED: ${error}`);
}

function peersOf(sections: string[], isGpu: boolean): PeerName[] {
  const used = Object.entries(PYTHON_PEERS)
    .filter(([, users]) => users.split(' ').some((user) => sections.includes(user)))
    .map(([name]) => name as PeerName);
  return isGpu ? ['driver', ...used] : used.filter((name) => name !== 'cupy');
}

function applyTuning(setting: string) {
  const [, name, value] = /^([^=]+)=(\S+)$/.exec(setting) ?? [];
  if (Number.isNaN(Number(value))) throw new Error(`--tune takes NAME=NUMBER, not '${setting}'.`);
  tune({ [name]: Number(value) });
}

async function main() {
  const text = { type: 'string' } as const;
  const flag = { type: 'boolean' } as const;
  const { values: options } = parseArgs({
    options: {
      ...{ only: text, json: text, device: text, edge: text, seed: text, 'peers-from': text },
      ...{ 'no-peers': flag, 'no-summary': flag, help: flag },
      tune: { type: 'string', multiple: true },
    },
  });
  if (options.help) return console.log(USAGE);
  const sections: typeof SECTIONS = { ...SECTIONS, confined };
  const names = options.only?.split(',') ?? Object.keys(SECTIONS);
  const unknown = names.find((name) => !Object.hasOwn(sections, name));
  if (unknown !== undefined) throw new Error(`There is no section '${unknown}'.\n${USAGE}`);
  options.tune?.forEach(applyTuning);

  const which = options.device ?? 'cuda:0';
  const isGpu = which.startsWith('cuda');
  const earlier = options['peers-from'] ? readResults(options['peers-from']) : undefined;
  const hasPeers = which !== 'simulated' && !earlier && !options['no-peers'];

  // The peers fill their buffers while we fill ours. Nothing is timed until all have.
  const edge = Number(options.edge ?? (isGpu ? 512 : 128));
  const starting = startPeers(
    hasPeers ? peersOf(names, isGpu) : [],
    isGpu ? 'cuda' : 'cpu',
    4 * edge ** 3,
  );
  const opened = which === 'simulated' ? openSimulatedGpu() : openDevice(which as DeviceName);
  const buffers = new Buffers(opened, 4 * edge ** 3);
  const peers = await starting;

  const { tuned: _, ...earlierMachine } = earlier?.machine ?? {};
  const results: Results = {
    machine: {
      ...earlierMachine,
      device: opened.name,
      host: `${availableParallelism()} cores of ${cpus()[0].model}`,
      node: process.version,
      ...(options.tune && { tuned: options.tune.join(' ') }),
      ...Object.fromEntries([...peers].map(([name, { version }]) => [name, version])),
    },
    seed: Number(options.seed ?? earlier?.seed ?? randomInt(2 ** 31)),
    rows: [],
    figures: [],
  };
  const bench = new Bench(buffers, edge, results, peers, earlier);
  const elapsed = () => `${process.uptime().toFixed(1)} s`;
  console.log(describeRun(results));

  for (const name of names) {
    console.log(`\n# ${name} (at ${elapsed()})`);
    bench.section = name;
    await bench.attempt(name, () => sections[name](bench));
    // Written after each section, so that a run which is cut short still leaves its results.
    if (options.json)
      writeFileSync(options.json, JSON.stringify({ ...results, targets: judge(results) }));
  }
  for (const peer of peers.values()) peer.stop();
  if (!options['no-summary']) printSummary(results);
  console.log(`Done in ${elapsed()}.`);
  if (results.failures || results.rows.some((row) => row.error)) process.exitCode = 1;
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
