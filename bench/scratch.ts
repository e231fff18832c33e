import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Lends a new folder. A shell removes it when its input closes, as it does even if we are killed. */
export async function withScratch(use: (folder: string) => Promise<void>) {
  const folder = mkdtempSync(join(tmpdir(), 'bench-'));
  // Detached, so that it outlives a signal to the whole process group.
  const janitor = spawn('sh', ['-c', 'read -r _; rm -rf "$0"', folder], {
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const removed = once(janitor, 'close');
  try {
    await use(folder);
  } finally {
    janitor.stdin.end();
    await removed;
  }
}
