// The header of NumPy's .npy: a magic string, a version, a length, and a Python dict as text.
import type { FileMemory } from '../files/file';
import { areCounts, isRecord, malformed, readHeader, shown } from './header';

export interface NpyHeader {
  descr: unknown;
  fortranOrder: boolean;
  shape: number[];
  /** Where the elements start. */
  byteOffset: number;
}

const MAGIC = '\x93NUMPY';
const MAX_HEADER_BYTES = 2 ** 20;
const ALIGNMENT = 64;

const STRING = /u?'([^'\\]*)'|"[^"\\]*"/;
const TRAILING_COMMA = /,(?<![([{]\s*,)(?=\s*[)\]}])/;
// Python 2 wrote an L after a long integer.
const WORD = /[()]|True|False|(?<=\d)L\b/;
const PYTHON = new RegExp([STRING, TRAILING_COMMA, WORD].map((part) => part.source).join('|'), 'g');
const AS_JSON: Record<string, string> = {
  '(': '[',
  ')': ']',
  True: 'true',
  False: 'false',
  ',': '',
  L: '',
};

/** Respells Python's literals as JSON, so that nothing is evaluated. */
function parseLiteral(text: string): unknown {
  const json = text.replace(PYTHON, (token, string?: string) =>
    string === undefined ? (AS_JSON[token] ?? token) : JSON.stringify(string),
  );
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

export async function readNpyHeader(file: FileMemory, descriptor: number): Promise<NpyHeader> {
  const lead = await readHeader(file, descriptor, 0, 12);
  if (lead.toString('latin1', 0, 6) !== MAGIC)
    throw malformed(file, 'it does not start with \\x93NUMPY (unzip a .npz first)');
  const [major, minor] = lead.subarray(6);
  if (major < 1 || major > 3 || minor !== 0)
    throw malformed(file, `its version is ${major}.${minor}, not 1.0, 2.0 or 3.0`);
  const start = major === 1 ? 10 : 12;
  const length = lead.readUIntLE(8, start - 8);
  const bytes = await readHeader(file, descriptor, start, length, MAX_HEADER_BYTES);
  const text = bytes.toString(major === 3 ? 'utf8' : 'latin1');

  const dict = parseLiteral(text);
  if (!isRecord(dict) || Object.keys(dict).sort().join() !== 'descr,fortran_order,shape') {
    const wanted = 'a dict of descr, fortran_order and shape';
    throw malformed(file, `the header is not ${wanted}, but ${shown(text.trim())}`);
  }
  const { descr, fortran_order: fortranOrder, shape } = dict;
  if (typeof descr !== 'string' && !Array.isArray(descr))
    throw malformed(file, `descr is ${shown(descr)}, not a dtype`);
  if (typeof fortranOrder !== 'boolean')
    throw malformed(file, `fortran_order is ${shown(fortranOrder)}, not True or False`);
  if (!areCounts(shape)) throw malformed(file, `shape is ${shown(shape)}, not a tuple of sizes`);
  return { descr, fortranOrder, shape, byteOffset: start + length };
}

/** Version 1, in C order. */
export function encodeNpyHeader(descr: string, shape: readonly number[]): Buffer {
  const tuple = shape.length === 1 ? `${shape[0]},` : shape.join(', ');
  const lead = `${MAGIC}\x01\0\0\0`;
  const text = `${lead}{'descr': '${descr}', 'fortran_order': False, 'shape': (${tuple}), }`;
  const length = Math.ceil((text.length + 1) / ALIGNMENT) * ALIGNMENT;
  const header = Buffer.from(`${text.padEnd(length - 1)}\n`, 'latin1');
  header.writeUInt16LE(length - lead.length, 8);
  return header;
}
