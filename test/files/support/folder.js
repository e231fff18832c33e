const fs = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { eventually } = require('../../safety/support/async');

/** The files under `folder` that this process has open. */
function openFilesIn(folder) {
  return fs.readdirSync('/proc/self/fd').flatMap((descriptor) => {
    try {
      const path = fs.readlinkSync(`/proc/self/fd/${descriptor}`);
      return path.startsWith(folder) ? [path] : [];
    } catch {
      return []; // Closed since it was listed.
    }
  });
}

/** A new folder for each test, which fails if it leaves a file in it open. Call it first. */
function folderPerTest() {
  const folder = {
    at: (name) => join(folder.path, name),
    list: () => fs.readdirSync(folder.path).sort(),
    openFiles: () => openFilesIn(folder.path),
    put(name, bytes) {
      fs.writeFileSync(folder.at(name), bytes);
      return folder.at(name);
    },
  };
  beforeEach(() => {
    folder.path = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'files-')));
  });
  afterEach(async () => {
    try {
      await eventually(() => expect(folder.openFiles()).toEqual([]));
    } finally {
      fs.rmSync(folder.path, { recursive: true });
    }
  });
  return folder;
}

module.exports = { folderPerTest, openFilesIn };
