const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { sleep } = require('../../safety/support/async');

/** Gives the child processes of this test file bad-disk.c, and a folder in `DISKS`. */
function preloadBadDisk() {
  const { env } = process;
  const { LD_PRELOAD = '' } = env;
  beforeAll(() => {
    env.DISKS = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'disks-')));
    const library = join(env.DISKS, 'bad-disk.so');
    execFileSync('cc', ['-shared', '-fPIC', join(__dirname, 'bad-disk.c'), '-o', library], {
      env: { ...env, LD_PRELOAD: '' },
    });
    // A sanitizer's runtime insists on being first.
    env.LD_PRELOAD = `${LD_PRELOAD} ${library}`.trim();
  });
  afterAll(() => {
    env.LD_PRELOAD = LD_PRELOAD;
    fs.rmSync(env.DISKS, { recursive: true });
  });
}

/** A new folder on a disk that is 'sound', 'short', 'broken', 'full' or 'stalled', with one file. */
function disk(kind, bytes) {
  const folder = join(fs.mkdtempSync(join(process.env.DISKS, 'case-')), `disk-${kind}`);
  fs.mkdirSync(folder);
  const path = join(folder, 'file');
  fs.writeFileSync(path, bytes);
  return {
    folder,
    path,
    async reached() {
      while (!fs.existsSync(join(folder, 'reached'))) await sleep(1);
    },
    release: () => fs.writeFileSync(join(folder, 'released'), ''),
  };
}

module.exports = { disk, preloadBadDisk };
