const { ArrayFlags, copy } = require('cuda-memcpy3d');
const { partOf, recipeFor } = require('../support/arbitraries');
const { bytesOf, expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations, drawForEach } = require('../support/cases');
const { FORMAT_DTYPES } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');
const {
  DISPOSED,
  INVALID,
  OUT_OF_BOUNDS,
  expectRejection,
  expectThrow,
} = require('../support/refusals');
const { LINEAR_KINDS, MAIN_KINDS, Region, regionPool } = require('../support/regions');
const { checkCopy, windowOn } = require('../support/windows');

const { LAYERED, SURFACE_LDST, CUBEMAP, TEXTURE_GATHER } = ArrayFlags;

const GEOMETRIES = {
  '1D': { Width: 37, Height: 0, Depth: 0, Flags: 0 },
  '2D': { Width: 19, Height: 11, Depth: 0, Flags: 0 },
  '2D gather': { Width: 19, Height: 11, Depth: 0, Flags: TEXTURE_GATHER },
  '3D': { Width: 13, Height: 7, Depth: 5, Flags: 0 },
  '3D surface': { Width: 13, Height: 7, Depth: 5, Flags: SURFACE_LDST },
  '1D layered': { Width: 21, Height: 0, Depth: 4, Flags: LAYERED },
  '2D layered': { Width: 9, Height: 6, Depth: 3, Flags: LAYERED },
  cubemap: { Width: 8, Height: 8, Depth: 6, Flags: CUBEMAP },
  'layered cubemap': { Width: 4, Height: 4, Depth: 12, Flags: CUBEMAP | LAYERED },
};
const TEXELS = combinations({ Format: Object.keys(FORMAT_DTYPES), NumChannels: [1, 2, 4] });
const ONE_TEXEL_PER_CHANNEL_COUNT = [
  { Format: 'SIGNED_INT16', NumChannels: 1 },
  { Format: 'FLOAT', NumChannels: 2 },
  { Format: 'UNSIGNED_INT8', NumChannels: 4 },
];
const FLOATS = { Format: 'FLOAT', NumChannels: 1 };
const CAPACITY = 2 ** 16;

function shapeOf({ Width, Height, Depth, NumChannels }) {
  return [Depth, Height, Width, NumChannels > 1 ? NumChannels : 0].filter(Boolean);
}

test("ArrayFlags has the driver's bits", () => {
  expect(ArrayFlags).toEqual({ LAYERED: 1, SURFACE_LDST: 2, CUBEMAP: 4, TEXTURE_GATHER: 8 });
});

describeOnDevices('arrays', (on) => {
  /** A region over an existing array, whose model starts as zeros. */
  const regionOver = (data, descriptor) =>
    new Region(on.device, 'array', descriptor, { field: 'Array', data });

  test.each(Object.keys(GEOMETRIES))('a %s array starts as zeros and holds every format', (name) =>
    checkAll(TEXELS, async (texel) => {
      const descriptor = { ...GEOMETRIES[name], ...texel };
      const array = on.own(regionOver(on.device.createArray(descriptor), descriptor));
      array.verify('when new');
      array.load(noise(array.byteLength)).verify('after an upload');
      const { data, shape, dtype } = await array.view().read();
      expect([shape, dtype]).toEqual([shapeOf(descriptor), FORMAT_DTYPES[texel.Format]]);
      expectBytes(data, array.model, 'view');
      array.dispose();
    }),
  );

  test.each(Object.keys(GEOMETRIES))('any part of a %s array is copied to and from', (name) => {
    const linear = regionPool(on, CAPACITY);
    const choices = { texel: ONE_TEXEL_PER_CHANNEL_COUNT, kind: MAIN_KINDS, upload: [true, false] };
    const cases = drawForEach(choices, 2, ({ texel }) =>
      partOf(shapeOf({ ...GEOMETRIES[name], ...texel })).chain(({ recipe, lengths }) =>
        recipeFor(lengths, CAPACITY / 4).map((other) => ({ part: recipe, other })),
      ),
    );
    return checkAll(cases, ({ texel, kind, upload, part, other }) => {
      const dtype = FORMAT_DTYPES[texel.Format];
      const inArray = windowOn(on.region('array', { ...GEOMETRIES[name], ...texel }), dtype, part);
      const outside = windowOn(linear(kind, 'other'), dtype, other);
      return upload
        ? checkCopy(on.routes, inArray, outside)
        : checkCopy(on.routes, outside, inArray);
    });
  });

  const RGBA = { Width: 12, Height: 12, Depth: 6, Format: 'UNSIGNED_INT16', NumChannels: 4 };
  const shape = shapeOf(RGBA);
  const PARTS = {
    'one channel': [{ slice: [null, null, null, 2] }, { slice: [null, null, null, 0] }],
    'stepped rows': [{ slice: [null, [0, 12, 2]] }, { slice: [null, [3, 9]] }],
    'stepped columns': [{ slice: [null, null, [1, 12, 3]] }, { slice: [null, null, [2, 6]] }],
    'flipped axes': [{ flips: [0, 2] }, { flips: [3] }],
    'a transpose': [{}, { order: [0, 2, 1, 3] }],
    'a shifted box': [
      {
        slice: [
          [1, 6],
          [1, 12],
          [1, 12],
        ],
      },
      {
        slice: [
          [0, 5],
          [0, 11],
          [0, 11],
        ],
      },
    ],
  };

  test.each(Object.keys(PARTS))('%s: between arrays, within one, and filled', async (name) => {
    const window = (region, side) => windowOn(region, 'uint16', { shape, ...PARTS[name][side] });
    const [first, second] = [on.region('array', RGBA), on.region('array', RGBA)];
    await checkCopy(on.routes, window(first, 0), window(second, 1));
    await checkCopy(on.routes, window(second, 0), window(second, 1));
    const filled = window(first, 0);
    await filled.view.fill(0x1234);
    filled.set(bytesOf(Uint16Array.of(0x1234)));
    first.verify('after fill');
  });

  test('a single channel travels to and from every kind of memory', () =>
    checkAll(LINEAR_KINDS, async (kind) => {
      const array = windowOn(on.region('array', RGBA), 'uint16', {
        shape,
        ...PARTS['one channel'][0],
      });
      const plane = () => windowOn(on.region(kind, CAPACITY), 'uint16', { shape: array.shape });
      await checkCopy(on.routes, array, plane());
      await checkCopy(on.routes, plane(), array);
    }));

  test('a flipped and stepped part that is larger than staging', async () => {
    const descriptor = { Width: 260, Height: 129, Depth: 21, ...FLOATS };
    const part = { shape: shapeOf(descriptor), slice: [null, null, [1, 260, 2]], flips: [1] };
    const array = windowOn(on.region('array', descriptor), 'float32', part);
    const host = () => windowOn(on.region('pageable', 2 ** 21), 'float32', { shape: array.shape });
    await checkCopy(on.routes, array, host());
    await checkCopy(on.routes, host(), array);
  });

  test('a descriptor copies between arrays of different texel sizes', () => {
    const dst = on.region('array', { ...GEOMETRIES['3D'], ...FLOATS });
    const src = on.region('array', { ...GEOMETRIES['3D'], Format: 'HALF', NumChannels: 1 });
    const box = { WidthInBytes: 16, Height: 3, Depth: 2, srcXInBytes: 2, dstXInBytes: 4, dstZ: 1 };
    on.device.memcpy3D(modelDescriptor(box, dst, src));
    dst.verify();
  });

  test('a width that ends inside a texel is copied to the byte, as the driver does', () =>
    checkAll(combinations({ kind: MAIN_KINDS, upload: [true, false] }), ({ kind, upload }) => {
      const sides = [on.region('array', RGBA), on.region(kind, 1000)];
      const [dst, src] = upload ? sides : sides.reverse();
      const layout = {
        srcPitch: 41,
        srcHeight: 4,
        srcXInBytes: 8,
        dstPitch: 43,
        dstHeight: 5,
        dstY: 1,
      };
      on.device.memcpy3D(
        modelDescriptor({ WidthInBytes: 11, Height: 3, Depth: 2, ...layout }, dst, src),
      );
      dst.verify();
    }));

  test.each(['1D', '2D', '3D', '1D layered', '2D layered', 'cubemap'])(
    'the levels of a mipmapped %s array are separate arrays, each half the size',
    async (name) => {
      const base = { ...GEOMETRIES[name], Format: 'SIGNED_INT16', NumChannels: 2 };
      const mipmap = on.own(on.device.createMipmappedArray(base, 3));
      const levels = [0, 1, 2].map((n) => {
        const halved = (side) => side && Math.max(1, side >> n);
        const Depth = base.Flags & (LAYERED | CUBEMAP) ? base.Depth : halved(base.Depth);
        const descriptor = {
          ...base,
          Width: halved(base.Width),
          Height: halved(base.Height),
          Depth,
        };
        const level = regionOver(mipmap.level(n), descriptor);
        expect(level.view().shape).toEqual(shapeOf(descriptor));
        level.verify(`level ${n} when new`);
        return level.load(noise(level.byteLength, n));
      });
      for (const level of levels) {
        const reversed = windowOn(level, 'int16', { shape: level.view().shape, flips: [0] });
        await copy(level.view(), reversed.view);
        level.model.set(reversed.get());
      }
      for (const [n, level] of levels.entries()) level.verify(`level ${n}`);
    },
  );

  test('a level that does not exist, or whose array is disposed of, is refused', async () => {
    const mipmap = on.device.createMipmappedArray({ ...GEOMETRIES['2D'], ...FLOATS }, 2);
    for (const n of [2, -1, 0.5]) {
      expectThrow(() => mipmap.level(n), { code: [INVALID, OUT_OF_BOUNDS] });
    }
    const level = mipmap.level(1).view();
    mipmap.dispose();
    await expectRejection(level.read(), { code: DISPOSED });
  });

  test('a bad array descriptor is refused with its field', () =>
    checkAll(
      [
        [{ Width: 0 }, 'Width'],
        [{ Height: 1.5 }, 'Height'],
        [{ Depth: -1 }, 'Depth'],
        [{ Format: 'DOUBLE' }, 'Format'],
        [{ NumChannels: 3 }, 'NumChannels'],
        [{ Height: 0 }, ['Height', 'Depth', 'Flags']],
        [{ Flags: CUBEMAP }, ['Width', 'Height', 'Depth', 'Flags']],
        [{ Flags: LAYERED, Depth: 0 }, ['Depth', 'Flags']],
        [{ Flags: TEXTURE_GATHER, Width: 40000, Depth: 0 }, 'Width'],
      ],
      ([changes, field]) => {
        const descriptor = { ...GEOMETRIES['3D'], ...FLOATS, ...changes };
        expectThrow(() => on.device.createArray(descriptor), { code: INVALID, field });
      },
    ));
});
