// Hands a volume on the GPU to a PyTorch process, which changes it in place. Needs a GPU, and
// python3 with PyTorch.
//   node out/examples/pytorch.js [volume.nii[.gz]]
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openDevice, type View } from 'cuda-memcpy3d';
import { run } from './support/main';
import { readNifti } from './support/nifti';
import { phantom } from './support/phantom';

const SCRIPT = join(__dirname, '../../examples/pytorch_clip.py');
const CEILING = 500;

async function maximum(volume: View): Promise<number> {
  let highest = -Infinity;
  for (const voxel of (await volume.read()).data) highest = Math.max(highest, Number(voxel));
  return highest;
}

run(async () => {
  const source = process.argv[2] ? await readNifti(process.argv[2]) : phantom();
  using gpu = openDevice();
  using volume = gpu.allocVolume({ shape: source.shape, dtype: source.dtype });
  await volume.write(source);
  console.log(`Node uploaded a volume whose maximum is ${await maximum(volume)}`);

  // Only this JSON crosses to Python. The volume must outlive Python's use of it.
  const args = ['-B', SCRIPT, volume.exportIpc(), `${CEILING}`];
  const python = await promisify(execFile)('python3', args);
  process.stdout.write(python.stdout);
  console.log(`Node reads a maximum of ${await maximum(volume)}`);
});
