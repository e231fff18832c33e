// Each peer is a process that reads one cell per line and answers with one line of JSON. It sleeps
// between cells, so only one contender runs at any time.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import type { Cell, PeerName } from './cell';
import type { Timing } from './timing';

const SOURCES = join(__dirname, '../../bench/peers');
const START_LIMIT_MS = 90_000;
const CELL_LIMIT_MS = 15_000;
/** For a cell that is compiled, or waits for a disk. */
const SLOW_CELL_LIMIT_MS = 60_000;
/** No more of a section's cells are compiled after this. */
const COMPILING_LIMIT_MS = 40_000;
const COMPILERS = Math.min(8, Math.ceil(availableParallelism() / 2));

/** `floor` asks the driver for the best contiguous copy of as many bytes, without pageable memory. */
type Request = Omit<Cell, 'op'> & { op: Cell['op'] | 'floor' };

async function compileDriver(): Promise<string> {
  const source = join(SOURCES, 'driver.cpp');
  const program = join(__dirname, 'driver-peer');
  const builtAt = statSync(program, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (readdirSync(SOURCES).some((file) => statSync(join(SOURCES, file)).mtimeMs > builtAt)) {
    // GPU containers mount the driver in /usr/local/nvidia.
    const link = ['-cudart=none', '-ldl', '-Xlinker=-rpath=/usr/local/nvidia/lib64'];
    await promisify(execFile)('nvcc', ['-O2', '-std=c++17', source, '-o', program, ...link]);
  }
  return program;
}

class PeerProcess {
  hasEnded = false;
  private readonly child: ChildProcess;
  private readonly lines: AsyncIterator<string>;
  private lastComplaint = 'it ended';

  constructor(command: string, args: string[]) {
    const child = spawn(command, args);
    const complain = (complaint: string) => {
      if (!child.killed) this.lastComplaint = complaint;
    };
    child.on('error', ({ message }) => complain(message));
    // Its last words say more than a broken pipe does.
    child.stdin.on('error', () => {});
    createInterface(child.stderr).on('line', complain);
    this.lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    this.child = child;
  }

  ask(request: Request, limitMs: number): Promise<Timing> {
    this.child.stdin?.write(`${JSON.stringify(request)}\n`);
    return this.answer(limitMs);
  }

  stop() {
    this.child.kill();
  }

  async answer(limitMs: number) {
    const timer = setTimeout(() => {
      this.lastComplaint = `no answer in ${limitMs} ms`;
      this.stop();
    }, limitMs);
    const line = await this.lines.next();
    clearTimeout(timer);
    this.hasEnded = line.done === true;
    const answer = line.done ? { error: this.lastComplaint } : JSON.parse(line.value);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }
}

export class Peer {
  version = 'missing';
  private processes: PeerProcess[] = [];
  /** By the name of a cell: the process that has compiled it, or why none has. */
  private readonly compiled = new Map<string, PeerProcess | Error>();

  constructor(readonly name: PeerName) {}

  /** Resolves once the peer has its buffers and is idle, or has failed to start. */
  async start(device: 'cuda' | 'cpu', byteLength: number) {
    const { name } = this;
    try {
      const [command, ...args] =
        name === 'driver'
          ? [await compileDriver()]
          : ['python3', '-B', join(SOURCES, 'main.py'), name, device];
      this.processes = Array.from(
        { length: name === 'torch compiled' ? COMPILERS : 1 },
        () => new PeerProcess(command, [...args, `${byteLength}`]),
      );
      const answers = await Promise.all(this.processes.map((each) => each.answer(START_LIMIT_MS)));
      this.version = answers[0].version;
    } catch (error) {
      console.log(`${name} is missing: ${(error as Error).message}`);
      this.stop();
    }
  }

  get isRunning() {
    return this.processes.length > 0;
  }

  /** A compilation takes seconds, so the processes share the cells out before any is timed. */
  async compile(cells: Cell[]) {
    const deadline = performance.now() + COMPILING_LIMIT_MS;
    for (const { name } of cells) this.compiled.set(name, new Error('not compiled in time'));
    const queue = cells.values();
    const drain = async (compiler: PeerProcess) => {
      for (const cell of queue) {
        if (performance.now() > deadline) return;
        const outcome = compiler.ask({ ...cell, budgetMs: 0.01 }, SLOW_CELL_LIMIT_MS).then(
          () => compiler,
          (error: Error) => error,
        );
        this.compiled.set(cell.name, await outcome);
        // One that has died would fail all the rest at once.
        if (compiler.hasEnded) return;
      }
    };
    await Promise.all(this.processes.map(drain));
  }

  async time(request: Request): Promise<Timing> {
    const chosen = this.compiled.get(request.name) ?? this.processes[0];
    if (chosen instanceof Error) throw chosen;
    return chosen.ask(request, request.file ? SLOW_CELL_LIMIT_MS : CELL_LIMIT_MS);
  }

  stop() {
    for (const each of this.processes.splice(0)) each.stop();
  }
}

/** Starts the peers side by side. */
export async function startPeers(names: PeerName[], device: 'cuda' | 'cpu', byteLength: number) {
  const peers = new Map(names.map((name) => [name, new Peer(name)]));
  await Promise.all([...peers.values()].map((peer) => peer.start(device, byteLength)));
  return peers;
}
