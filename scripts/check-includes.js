// Checks that each folder of cpp/ includes only itself and the folders before it, and that only
// node/ includes Node's headers.
// Usage: node scripts/check-includes.js [FOLDER]
const { readdirSync, readFileSync } = require('node:fs');
const { join, normalize } = require('node:path');

const LAYERS = 'base platform geometry kernels host backend copy plan runtime node'.split(' ');
const SOURCE = /\.(h|cc|cpp|cu|cuh|inc)(\.in)?$/;
const INCLUDE = /^\s*#\s*include\s*(["<])(.+?)[">]/;
const NODE_HEADER = /(^|\/)(napi|node_api|js_native_api)[^/]*\.h$|^(node|uv|v8[^/]*)\.h$/;

const folderOf = (path) => normalize(path).split('/')[0];

function faultOf(folder, header, quoted) {
  if (NODE_HEADER.test(header) && folder !== 'node') return 'only node/ may include it';
  // A bare name is a neighbour of the file, or a header that the build generates.
  if (!header.includes('/')) return undefined;
  const layer = LAYERS.indexOf(folderOf(header));
  if (layer > LAYERS.indexOf(folder)) return `${LAYERS[layer]}/ comes after ${folder}/`;
  return quoted && layer < 0 ? 'the path must start with a layer' : undefined;
}

function faultsIn(root, file) {
  const path = join(root, file);
  const folder = folderOf(file);
  if (!LAYERS.includes(folder)) return [`${path}: not in a layer`];
  return readFileSync(path, 'utf8')
    .split('\n')
    .flatMap((line, i) => {
      const [, opening, header] = INCLUDE.exec(line) ?? [];
      const fault = header && faultOf(folder, header, opening === '"');
      return fault ? [`${path}:${i + 1}: ${header}: ${fault}`] : [];
    });
}

const root = process.argv[2] ?? join(__dirname, '../cpp');
const faults = readdirSync(root, { recursive: true })
  .filter((file) => SOURCE.test(file))
  .flatMap((file) => faultsIn(root, file));
if (faults.length > 0) {
  console.error(`${faults.join('\n')}\nThe layers, lowest first: ${LAYERS.join(', ')}`);
  process.exitCode = 1;
}
