// An ES module that uses the installed package.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import * as imported from 'cuda-memcpy3d';
import { openDevice, type View } from 'cuda-memcpy3d';

const device = openDevice('auto');
const volume: View<'int16'> = device.allocVolume({ shape: [2, 2, 3], dtype: 'int16' });
await volume.write(Int16Array.from({ length: 12 }, (_, i) => i));
const plane: Int16Array = (await volume.slice(null, null, 1).read()).data;
assert.deepEqual([...plane], [1, 4, 7, 10]);

for (const name of Object.keys(createRequire(import.meta.url)('cuda-memcpy3d'))) {
  assert.ok(name in imported, `${name} cannot be imported by name`);
}
console.log(`import: copied on ${device.kind} with Node ${process.version}`);
