// The targets for conversion (C), files (D) and the layouts of applications (F), against all peers.
import { type Cell, floorBytesOf } from './cell';
import {
  byCall,
  type Check,
  check,
  each,
  floorMs,
  geometricMean,
  isLarge,
  lead,
  ofFloor,
  onDevice,
  overall,
  selectors,
  shown,
} from './checks';
import { bestOf, type Results, type Row, speedup } from './results';

const STAGING_MIB = 128;

/** A peer that is missing might have been the best, so the target is at most partly measured. */
function missing(rows: Row[]): Check[] {
  const names = new Set(rows.flatMap((row) => row.missing ?? []));
  return names.size ? [{ text: `cells without ${[...names].join(', ')}` }] : [];
}

export function checksOfFeatures(results: Results): Record<string, Check[]> {
  const { figures } = selectors(results);
  /** The checks of some of a section's rows, and what keeps them from being complete. */
  const of = (section: string, keep: (cell: Cell) => boolean, checks: (kept: Row[]) => Check[]) => {
    const { rows, failures } = selectors({
      ...results,
      rows: results.rows.filter(({ cell }) => keep(cell)),
    });
    const kept = rows(section);
    return [...checks(kept), ...missing(kept), ...failures(section)];
  };
  const ahead = (times: number) => (kept: Row[]) => [lead('× best peer', kept, times)];
  const all = () => true;
  const isWhole = ({ name }: Cell) => name.startsWith('whole');

  return {
    'C1 converting on the link': of(
      'convert',
      (cell) => !onDevice(cell) && floorBytesOf(cell) >= 32e6,
      ahead(5),
    ),
    'C2 on the device': of(
      'convert',
      (cell) => onDevice(cell) && !cell.patches,
      (kept) => [
        lead('× eager', kept, 3, (row) => bestOf(row, ['torch'])),
        lead('× compiled', kept, 0.9, (row) => bestOf(row, ['torch compiled'])),
      ],
    ),
    'C3 padded patches': of(
      'convert',
      (cell) => cell.patches !== undefined,
      (kept) => [
        ...ahead(6)(kept),
        shown('prepared', each(kept.map(byCall('prepared')), speedup), Math.min),
      ],
    ),
    'C4 a windowed plane': of('convert', ({ name }) => name.startsWith('x plane'), ahead(2.5)),
    'C5 on the host': of('casts', all, (kept) => [lead('× loop', kept, 10)]),
    'D1 a cached file': of('load', isWhole, ahead(5)),
    'D2 a box of it': of('load', (cell) => !isWhole(cell), ahead(4)),
    'D3 not cached': of('disk', all, (kept) => [
      lead("share of the disk's rate", kept, 1, floorMs),
      check('bytes read ÷ pages touched', figures('disk bytes'), '≤', 2),
    ]),
    'D4 saving': of('save', all, (kept) => [
      lead("share of a plain write's rate", kept, 1, floorMs),
    ]),
    'D5 Zarr chunks': of('zarr', all, ahead(3)),
    'ten times the file': of('tenfold', all, () => [
      check('time ÷ linear', figures('file growth'), '≤', 1.25),
      check('more MiB of memory', figures('memory growth'), '≤', STAGING_MIB),
    ]),
    'Node streams': of('streams', all, (kept) => [
      shown('share of link rate', each(kept, ofFloor), Math.min),
    ]),
    'F1 layouts on the device': of('layouts', all, (kept) =>
      (['gathers', 'scatters'] as const).flatMap((way) => {
        const some = kept.filter(
          ({ cell }) => cell.name.endsWith('→device') === (way === 'gathers'),
        );
        return [
          lead(`${way} × best peer`, some, 0.9),
          check('geometric mean', overall(each(some, speedup), geometricMean), '≥', 1.1),
        ];
      }),
    ),
    'F2 layouts on the link': of('crossings', ({ op }) => op !== 'read', ahead(2)),
    'F3 read() of layouts': of(
      'crossings',
      ({ op }) => op === 'read',
      (kept) => [
        ...ahead(1.5)(kept),
        lead(
          'share of link rate',
          kept.filter(({ cell }) => isLarge(cell)),
          0.5,
          floorMs,
        ),
      ],
    ),
  };
}
