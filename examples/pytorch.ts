// Hands a volume on the GPU to a PyTorch process, which changes it in place. Needs a GPU, and
// python3 with PyTorch.
//   node out/examples/pytorch.js [volume.nii[.gz]|volume.npy]
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openDevice, type View } from 'cuda-memcpy3d';
import { loadScan } from './support/load';
import { run } from './support/main';

const SCRIPT = join(__dirname, '../../examples/pytorch_clip.py');
const CEILING = 500;

async function maximum(volume: View): Promise<number> {
  let highest = -Infinity;
  for (const voxel of (await volume.read()).data) highest = Math.max(highest, Number(voxel));
  return highest;
}

run(async () => {
  using gpu = openDevice();
  const { volume } = await loadScan(gpu, process.argv[2]);
  console.log(`Node uploaded a volume whose maximum is ${await maximum(volume)}`);

  // Only this JSON crosses to Python. The volume must outlive Python's use of it.
  const args = ['-B', SCRIPT, volume.exportIpc(), `${CEILING}`];
  const python = await promisify(execFile)('python3', args);
  process.stdout.write(python.stdout);
  console.log(`Node reads a maximum of ${await maximum(volume)}`);
});
