import { drawnBoxes, standardBoxes } from './boxes';
import type { Buffers } from './buffers';
import { type Box, type Cell, floorBytesOf, type PeerName } from './cell';
import type { Peer } from './peers';
import { digits, type Figure, formatRow, ourMs, type Results, type Row } from './results';
import { middle, type Timing, time } from './timing';
import { type Work, workFor } from './work';

/** Every row of every standard box. Elementwise layouts, such as transposes, have more runs. */
export const FULL_CHECK = 512 * 512;
export const SPOT_CHECK = 1000;

const CLOSE = 0.15;
const CLOSE_TURNS = 5;
/** More turns of calls as long as this would take over the run. */
const LONG_MS = 100;

interface Measuring {
  /** Makes the library's side of the cell. */
  work?: () => Work;
  /** Peers that run in this process. */
  rivals?: Record<string, () => unknown>;
  /** From the driver. */
  withFloor?: boolean;
  /** A floor that runs in this process. */
  floor?: () => unknown;
  /** Runs ahead of each call in this process, off the clock. */
  before?: () => void;
  withCpu?: boolean;
}

/** One run: its buffers, its peers and what has been measured so far. */
export class Bench {
  section = '';
  readonly boxes: ReturnType<typeof standardBoxes>;
  readonly allBoxes: Box[];

  constructor(
    readonly buffers: Buffers,
    /** The volume is `edge`³ float32. */
    readonly edge: number,
    readonly results: Results,
    private readonly peers: Map<PeerName, Peer>,
    /** An earlier run whose peer times stand in for live peers. */
    readonly earlier?: Results,
  ) {
    this.boxes = standardBoxes(edge);
    this.allBoxes = [...Object.values(this.boxes), ...drawnBoxes(edge, results.seed)];
  }

  get hasDriver() {
    return this.peers.get('driver')?.isRunning === true;
  }

  /** Times the peers and then each of our calls, checks our bytes and prints the row. */
  async measure(
    cell: Cell,
    { work, rivals = {}, withFloor, floor, before, withCpu }: Measuring = {},
  ): Promise<Row> {
    const row = await this.record(cell, withFloor, async (row) => {
      if (floor) row.floor = await time(floor, cell.budgetMs, before);
      for (const [name, call] of Object.entries(rivals))
        row.peers[name] = await time(call, cell.budgetMs, before);
      const ours = work?.() ?? workFor(this.buffers, cell);
      row.route = ours.route?.();
      for (const [index, [name, call]] of Object.entries(ours.calls).entries()) {
        await ours.clear?.();
        row.calls[name] = await time(call, index === 0 ? cell.budgetMs : cell.budgetMs / 2, before);
        await ours.check(index === 0 ? FULL_CHECK : SPOT_CHECK);
      }
      if (!before && ourMs(row) < LONG_MS)
        await this.replayCloseRace(row, Object.entries(ours.calls)[0]);
      ours.dispose?.();
    });
    console.log(formatRow(row, withCpu));
    return row;
  }

  /** Measures each cell beside its floor, once the compiled peer is ready for all of them. */
  async measureAll(cells: Cell[]) {
    const compiled = cells.filter(({ peers }) => peers.includes('torch compiled'));
    await this.peers.get('torch compiled')?.compile(compiled);
    for (const cell of cells) await this.measure(cell, { withFloor: true });
  }

  /** Adds a row with the peers' times and lets `timeOurs` complete it. A failure stays in the row. */
  async record(cell: Cell, withFloor: boolean | undefined, timeOurs: (row: Row) => Promise<void>) {
    const { section } = this;
    const known = this.earlier?.rows.find(
      (row) => row.section === section && row.cell.name === cell.name,
    );
    const row: Row = {
      section,
      cell,
      calls: {},
      peers: { ...known?.peers },
      floor: known?.floor,
      missing: known?.missing,
    };
    for (const name of cell.peers) {
      const timing = await this.ask(name, cell);
      if (timing) row.peers[name] = timing;
      else if (this.peers.has(name)) row.missing = [...(row.missing ?? []), name];
    }
    if (withFloor) row.floor ??= await this.floorOf(cell);
    await timeOurs(row).catch((error) => {
      row.error = error.message;
    });
    this.results.rows.push(row);
    return row;
  }

  note(kind: Figure['kind'], name: string, value: number, unit: string, beside = {}) {
    const known = Object.entries<number>(beside).filter(([, other]) => Number.isFinite(other));
    this.results.figures.push({ kind, name, value, unit, beside: Object.fromEntries(known) });
    const others = known.map(([label, other]) => `${label} ${Number(digits(other))}`).join(', ');
    console.log(`${name.padEnd(42)} ${kind}: ${digits(value)} ${unit}${others && ` | ${others}`}`);
  }

  /** A failure is printed and recorded, and the run goes on. */
  async attempt(name: string, measure: () => Promise<void>) {
    try {
      await measure();
    } catch (error) {
      const { message, stack } = error as Error;
      console.log(`${name.padEnd(42)} FAILED: ${stack}`);
      this.results.failures ??= [];
      this.results.failures.push({ section: this.section, name, error: message });
    }
  }

  /** NaN without the driver peer. */
  async floorMs(cell: Cell): Promise<number> {
    return (await this.floorOf(cell))?.ms ?? Number.NaN;
  }

  /** A file is larger than the driver's buffers, so its floor is scaled up from theirs. */
  private async floorOf(cell: Cell): Promise<Timing | undefined> {
    const bytes = floorBytesOf(cell);
    const asked = Math.min(bytes, this.buffers.byteLength);
    const timing = await this.ask('driver', {
      ...cell,
      op: 'floor',
      dtype: 'uint8',
      shape: [1, 1, asked],
      grid: [1, 1, 1],
    });
    return timing && { ...timing, ms: (timing.ms * bytes) / asked };
  }

  /**
   * The machine drifts by several percent from one moment to the next. So where a peer is close,
   * whoever leads, both take more turns and keep their median one.
   */
  private async replayCloseRace(row: Row, [name, call]: [string, () => unknown]) {
    const { cell } = row;
    const isClose = (peer: PeerName) => Math.abs(row.peers[peer]?.ms / ourMs(row) - 1) < CLOSE;
    const close = cell.peers.filter((peer) => this.peers.has(peer) && isClose(peer));
    if (close.length === 0) return;
    const ours = [row.calls[name]];
    const theirs = close.map((peer) => [row.peers[peer]]);
    while (ours.length < CLOSE_TURNS) {
      for (const [index, peer] of close.entries()) {
        const timing = await this.ask(peer, cell);
        if (timing) theirs[index].push(timing);
      }
      ours.push(await time(call, cell.budgetMs));
    }
    row.calls[name] = middle(ours);
    for (const [index, peer] of close.entries()) row.peers[peer] = middle(theirs[index]);
  }

  async ask(name: PeerName, request: Parameters<Peer['time']>[0]) {
    const peer = this.peers.get(name);
    try {
      return peer?.isRunning ? await peer.time(request) : undefined;
    } catch (error) {
      console.log(`${request.name}: ${name} failed: ${(error as Error).message}`);
    }
  }
}
