// Turns a run's JSON into an SVG chart and Markdown tables, written beside it.
import { writeFileSync } from 'node:fs';
import { bytesOf } from './cell';
import {
  bestOf,
  describeRun,
  digits,
  duration,
  ourMs,
  type Results,
  type Row,
  readResults,
  size,
  speedup,
} from './results';
import { judge } from './targets';

/** One or two cells of each class, by section and name. */
const HEADLINES: [section: string, name: RegExp][] = [
  ['pageable', /^whole/],
  ['pageable', /^(256³|128³|1001 B rows) \[pageable\]→/],
  ['pageable', /^x plane \[device\]→/],
  ['pinned', /^(whole \[pinned\]|x plane \[device\])→/],
  ['device', /^(whole|256³|slab 16|1001 B rows) \[device\]→/],
  ['transpose', /^whole \(2,1,0\)/],
  ['batch', /32³/],
  ['small', /^(16×16×16 \[device\]→device|10000)/],
  ['read', /whole/],
  ['convert', /^(scan|images) .*\[pageable\]→|patches/],
  ['load', /^(whole file|256³)$/],
];
const TITLE = 'Speed relative to the fastest peer';
/** A column shows the fastest of its peers. */
const PEER_COLUMNS = [
  ['driver'],
  ['torch', 'torch pinned', 'torch compiled'],
  ['cupy'],
  ['safetensors', 'numpy', 'tensorstore'],
];
const TIE_BELOW = 1.1;

function chart(rows: Row[], subtitle: string): string {
  const [width, left, top, step] = [860, 350, 64, 24];
  const bottom = top + rows.length * step;
  const ticks = [0.2, 0.5, 1, 2, 5, 10, 20, 50];
  const x = (ratio: number) => {
    const [least, most] = [Math.min(...ticks), Math.max(...ticks)];
    const shown = Math.min(Math.max(ratio, least), most);
    return Math.round(
      left + (Math.log(shown / least) / Math.log(most / least)) * (width - left - 60),
    );
  };
  const text = (at: number, y: number, anchor: string, content: string) =>
    `<text x="${at}" y="${y}" text-anchor="${anchor}">${content}</text>`;
  const grid = ticks.flatMap((tick) => [
    `<path d="M${x(tick)} ${top}V${bottom}" stroke="${tick === 1 ? '#555' : '#e2e2e2'}"/>`,
    text(x(tick), bottom + 16, 'middle', `${tick}×`),
  ]);
  const bars = rows.flatMap((row, index) => {
    const [y, ratio] = [top + index * step, speedup(row)];
    return [
      text(
        left - 8,
        y + 16,
        'end',
        `${row.section === 'load' ? 'cached file: ' : ''}${row.cell.name}`,
      ),
      `<path d="M${x(1)} ${y + 12}H${x(ratio)}" stroke-width="16" stroke="${ratio < 1 ? '#c2571a' : '#2a6fb0'}"/>`,
      text(x(Math.max(ratio, 1)) + 6, y + 16, 'start', `${digits(ratio)}×`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#222">`,
    `<title>${TITLE}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="16" y="26" font-size="16" font-weight="bold">${TITLE}</text>`,
    text(16, 46, 'start', subtitle),
    ...grid,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

function table(header: string[], lines: string[][]): string {
  return [header, header.map(() => '---'), ...lines]
    .map((cells) => `| ${cells.join(' | ')} |\n`)
    .join('');
}

function timesTable(rows: Row[]): string {
  return table(
    ['copy', 'size', 'cuda-memcpy3d', 'driver', 'PyTorch', 'CuPy', 'file peers', '× best peer'],
    rows.map((row) => [
      `\`${row.cell.name}\``,
      size(bytesOf(row.cell)),
      duration(ourMs(row)),
      ...PEER_COLUMNS.map((names) => {
        const ms = bestOf(row, names);
        return Number.isNaN(ms) ? '' : duration(ms);
      }),
      digits(speedup(row)),
    ]),
  );
}

function markdown(results: Results, headlines: Row[], compared: Row[]): string {
  const verdicts = judge(results).map(({ title, status, detail }) => [title, status, detail]);
  const ties = compared.filter(
    (row) => !['sweep', 'cpu', 'confined'].includes(row.section) && speedup(row) < TIE_BELOW,
  );
  return [
    `${describeRun(results)}.\n`,
    timesTable(headlines),
    '## Targets\n',
    table(['target', 'status', 'worst figure (limit)'], verdicts),
    `## Cells under ${TIE_BELOW}× the best peer\n`,
    timesTable(ties),
  ].join('\n');
}

const [path] = process.argv.slice(2);
if (!path) {
  console.error('Usage: node out/bench/chart.js results.json');
  process.exit(1);
}
const results = readResults(path);
const compared = results.rows.filter((row) => !row.error && Number.isFinite(speedup(row)));
const headlines = HEADLINES.flatMap(([section, name]) =>
  compared.filter((row) => row.section === section && name.test(row.cell.name)),
);
const stem = path.replace(/\.json$/, '');
const subtitle = `${results.machine.device}, log scale. [kind] is a box inside a volume, a bare kind a dense buffer.`;
writeFileSync(`${stem}.svg`, chart(headlines, subtitle));
writeFileSync(`${stem}.md`, markdown(results, headlines, compared));
console.log(`Wrote ${stem}.svg and ${stem}.md`);
