const { execFile } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { promisify } = require('node:util');

/** Real files from other projects, which are not part of the repository. */
const SHARED = join(process.env.VOLUMES ?? join(__dirname, '../../../shared/volumes'), '..');

/** Runs Node; rejects with `code` and `stderr` when it fails. */
const runNode = (...args) =>
  promisify(execFile)(process.execPath, args, { cwd: join(__dirname, '../..'), timeout: 55_000 });

const runExample = (name, ...args) => runNode(`out/examples/${name}.js`, ...args);

/** Returns a function that gives paths in a folder that lasts as long as the test file. */
function scratchFolder() {
  let folder;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'cuda-memcpy3d-'));
  });
  afterAll(() => rmSync(folder, { recursive: true }));
  return (name) => join(folder, name);
}

module.exports = { SHARED, runExample, runNode, scratchFolder };
