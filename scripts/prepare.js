// The prepare hook, which an install from git runs in its clone. Such an install keeps only what
// the tarball would hold, so the addon goes where the prebuilt ones do.
const { cpSync } = require('node:fs');
const buildAddon = require('./build-addon.js');

const NAME = 'cuda_memcpy3d.node';

async function prepare() {
  process.exitCode = await buildAddon();
  if (process.exitCode !== 0) return;
  cpSync(`build/Release/${NAME}`, `prebuilds/${process.platform}-${process.arch}/${NAME}`);
}

// Packing has built the real ones.
if (!['pack', 'publish'].includes(process.env.npm_command)) prepare();
