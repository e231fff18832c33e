// MRI volumes from nibabel's test data (nibabel/tests/data). They are not part of the repository.
const { existsSync, readFileSync } = require('node:fs');
const path = require('node:path');
const { gunzipSync } = require('node:zlib');
const { expectBytes } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');

const folder = process.env.VOLUMES ?? path.join(__dirname, '../../../shared/volumes');
const testWithVolumes = existsSync(folder) ? test : test.skip;

const readVolume = (name) => readFileSync(path.join(folder, name));
const voxelsOf = (bytes) => new Int16Array(new Uint8Array(bytes).buffer);
const anatomical = () => voxelsOf(readVolume('anatomical.nii').subarray(352).swap16());
const sum = (voxels) => voxels.reduce((total, voxel) => total + voxel, 0);
const sumOf = async (view) => sum((await view.read()).data);

const ANATOMICAL_SUMS = { all: 284_166_082, z12: 11_555_526, y20: 7_192_085, x16: 7_144_069 };

describeOnDevices('real volumes', (on) => {
  const targets = {
    'pitched memory': (extent) => ['Device', on.device.allocPitched(extent)],
    'an array': ({ Height, Depth }) => [
      'Array',
      on.device.createArray({ Width: 33, Height, Depth, Format: 'SIGNED_INT16', NumChannels: 1 }),
    ],
  };

  testWithVolumes.each(Object.keys(targets))(
    'anatomical.nii in %s, by descriptors',
    async (name) => {
      const extent = { WidthInBytes: 66, Height: 41, Depth: 25 };
      const [field, memory] = targets[name](extent);
      on.device.memcpy3D({ ...extent, srcHost: anatomical(), [`dst${field}`]: on.own(memory) });
      async function sumOfBox(changes) {
        const box = { ...extent, ...changes };
        const dstHost = new Int16Array((box.WidthInBytes / 2) * box.Height * box.Depth);
        await on.device.memcpy3DAsync({ ...box, [`src${field}`]: memory, dstHost });
        return sum(dstHost);
      }
      expect({
        all: await sumOfBox({}),
        z12: await sumOfBox({ srcZ: 12, Depth: 1 }),
        y20: await sumOfBox({ srcY: 20, Height: 1 }),
        x16: await sumOfBox({ srcXInBytes: 32, WidthInBytes: 2 }),
      }).toEqual(ANATOMICAL_SUMS);
    },
  );

  testWithVolumes('anatomical.nii, by views', async () => {
    const volume = on.volume([25, 41, 33], 'int16');
    const data = readVolume('anatomical.nii');
    await volume.write({ data, shape: volume.shape, dtype: '>i2', byteOffset: 352 });
    expect({
      all: await sumOf(volume),
      z12: await sumOf(volume.slice(12, null, null)),
      y20: await sumOf(volume.slice(null, 20, null)),
      x16: await sumOf(volume.slice(null, null, 16)),
    }).toEqual(ANATOMICAL_SUMS);
  });

  testWithVolumes('example4d.nii.gz, by views', async () => {
    const data = voxelsOf(gunzipSync(readVolume('example4d.nii.gz')).subarray(416));
    const series = on.volume([2, 24, 96, 128], 'int16');
    await series.write({ data, shape: series.shape });
    expectBytes((await series.read()).data, data);
    expect(await sumOf(series)).toBe(101_985_356);
    expect(await sumOf(series.slice(1, null, null, 64))).toBe(988_961);
    expect(await sumOf(series.transpose(3, 2, 1, 0).slice(64, null, null, 1))).toBe(988_961);
  });
});
