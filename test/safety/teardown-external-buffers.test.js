// Node frees another addon's external buffer before any cleanup hook runs, whoever holds it.
const { execFileSync } = require('node:child_process');
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { include_dir: headers } = require('node-api-headers');
const { describeDevices } = require('../support/devices');
const { runNode } = require('./support/child');

const statuses = {
  'worker.terminate()': 0,
  'process.exit() in a worker': 0,
  'process.exit() beside a worker': 7,
  'process.exit()': 7,
};

let folder;
let addon;

beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'external-buffer-'));
  addon = join(folder, 'addon.node');
  const source = join(__dirname, 'support/external-buffer.c');
  execFileSync('cc', ['-shared', '-fPIC', '-I', headers, source, '-o', addon], {
    env: { ...process.env, LD_PRELOAD: '' },
  });
});

afterAll(() => rmSync(folder, { recursive: true }));

describeDevices("another addon's buffer in mid-copy", ({ name }) => {
  describe.each(['upload', 'download', 'host copy'])('%s', (direction) => {
    test.each(Object.entries(statuses))('%s', async (ending, status) => {
      const program = require.resolve('./programs/external-buffers');
      const child = await runNode([program, addon, name, direction, ending]);
      expect(child).toEqual({ status, stdout: '', stderr: '' });
    });
  });
});
