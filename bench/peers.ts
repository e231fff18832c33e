// Each peer is a process that reads one cell per line and answers with one line of JSON. It sleeps
// between cells, so only one contender runs at any time.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import type { Cell, PeerName } from './cell';
import type { Timing } from './timing';

const SOURCES = join(__dirname, '../../bench/peers');
const START_LIMIT_MS = 90_000;
const CELL_LIMIT_MS = 15_000;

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

export class Peer {
  version = '';
  private readonly child: ChildProcess;
  private readonly lines: AsyncIterator<string>;
  private lastComplaint = 'it ended';

  private constructor(command: string, args: string[]) {
    const child = spawn(command, args);
    const complain = (error: Error) => {
      this.lastComplaint = error.message;
    };
    child.on('error', complain);
    child.stdin.on('error', complain);
    createInterface(child.stderr).on('line', (line) => {
      this.lastComplaint = line;
    });
    this.lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    this.child = child;
  }

  /** Resolves once the peer has buffers of `byteLength` and is idle. */
  static async start(name: PeerName, byteLength: number): Promise<Peer> {
    const peer =
      name === 'driver'
        ? new Peer(await compileDriver(), [`${byteLength}`])
        : new Peer('python3', [join(SOURCES, 'tensors.py'), name, `${byteLength}`]);
    peer.version = (await peer.answer(START_LIMIT_MS)).version;
    return peer;
  }

  time(request: Request): Promise<Timing> {
    this.child.stdin?.write(`${JSON.stringify(request)}\n`);
    return this.answer(CELL_LIMIT_MS);
  }

  stop() {
    this.child.kill();
  }

  private async answer(limitMs: number) {
    const timer = setTimeout(() => {
      this.lastComplaint = `no answer in ${limitMs} ms`;
      this.stop();
    }, limitMs);
    const line = await this.lines.next();
    clearTimeout(timer);
    const answer = line.done ? { error: this.lastComplaint } : JSON.parse(line.value);
    if (answer.error) throw new Error(answer.error);
    return answer;
  }
}

/** Starts the peers side by side. One that does not start is reported and left out. */
export async function startPeers(names: PeerName[], byteLength: number) {
  const peers = new Map<PeerName, Peer>();
  const start = (name: PeerName) =>
    Peer.start(name, byteLength).then(
      (peer) => peers.set(name, peer),
      (error) => console.log(`${name} is left out: ${error.message}`),
    );
  await Promise.all(names.map(start));
  return peers;
}
