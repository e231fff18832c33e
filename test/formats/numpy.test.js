const { execFileSync, spawnSync } = require('node:child_process');
const { openNpy, saveNpy, view } = require('cuda-memcpy3d');
const { folderPerTest } = require('../files/support/folder');
const { counting } = require('../support/bytes');
const { DTYPES, sizeOf } = require('../support/dtypes');
const { using, valuesOf } = require('./support');

const folder = folderPerTest();
const env = { ...process.env, LD_PRELOAD: '' };
const testWithNumpy =
  spawnSync('python3', ['-c', 'import numpy'], { env }).status === 0 ? test : test.skip;
const NAMES = DTYPES.filter((dtype) => dtype !== 'bfloat16');

function python(program, ...args) {
  const text = `import json, sys, numpy as np\n${program}`;
  return JSON.parse(execFileSync('python3', ['-c', text, ...args], { env, cwd: folder.path }));
}

testWithNumpy('NumPy opens what saveNpy wrote', async () => {
  const wanted = {};
  for (const dtype of NAMES) {
    for (const shape of [[], [5], [2, 0], [2, 3, 4]]) {
      const length = shape.reduce((a, b) => a * b, sizeOf(dtype));
      const data = Buffer.from(counting(Uint8Array, length));
      wanted[`${dtype}-${shape}.npy`] = { data, dtype, shape };
    }
  }
  await Promise.all(Object.entries(wanted).map(([name, it]) => saveNpy(folder.at(name), view(it))));
  const loaded = python(
    `arrays = map(np.load, sys.argv[1:])
print(json.dumps([dict(data=a.tobytes().hex(), dtype=str(a.dtype), shape=a.shape) for a in arrays]))`,
    ...Object.keys(wanted),
  );
  expect(loaded).toEqual(
    Object.values(wanted).map((it) => ({ ...it, data: it.data.toString('hex') })),
  );
});

testWithNumpy('openNpy opens what NumPy wrote, in each version, order and byte order', async () => {
  const written = python(
    `import itertools
files = []
for dtype, mark, order, version in itertools.product(sys.argv[1:], '<>', 'CF', (1, 2, 3)):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    with open(f'{len(files)}.npy', 'wb') as file:
        np.lib.format.write_array(file, array.astype(array.dtype.newbyteorder(mark), order), (version, 0))
    files.append([dtype, list(array.tobytes())])
print(json.dumps(files))`,
    ...NAMES,
  );
  expect(written).toHaveLength(12 * NAMES.length);
  for (const [index, [dtype, bytes]] of written.entries()) {
    await using(openNpy(folder.at(`${index}.npy`)), async (array) => {
      expect(array).toMatchObject({ dtype, shape: [2, 3, 4] });
      expect(await valuesOf(view(await array.read()).reinterpret('uint8'))).toEqual(bytes);
    });
  }
});
