const { execFile } = require('node:child_process');
const { join } = require('node:path');
const { promisify } = require('node:util');
const { openDevice } = require('cuda-memcpy3d');
const { ramp } = require('./support/checks');
const { testWithPython } = require('./support/python');

for (const library of ['torch', 'cupy']) {
  const title = `${library} opens a strided view without a copy and changes it`;
  testWithPython(library)(title, async () => {
    const gpu = openDevice();
    const volume = gpu.allocVolume({ shape: [8, 16, 32], dtype: 'int32' });
    const voxels = ramp(volume.size);
    await volume.write(voxels);
    const exported = volume.slice([2, 6], 3, [1, 32, 2]).exportIpc();
    const script = join(__dirname, 'support/negate.py');
    const { stdout } = await promisify(execFile)('python3', ['-B', script, library, exported], {
      timeout: 55_000,
    });

    const inView = (i) => i >> 9 >= 2 && i >> 9 < 6 && ((i >> 5) & 15) === 3 && i % 2 === 1;
    expect(Number(stdout)).toBe(voxels.filter(inView).reduce((a, b) => a + b));
    expect([...(await volume.read()).data]).toEqual([...voxels.map((i) => (inView(i) ? -i : i))]);
    gpu.dispose();
  });
}
