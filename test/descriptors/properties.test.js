const fc = require('fast-check');
const { between, often, record } = require('../support/arbitraries');
const { checkAll, drawForEach } = require('../support/cases');
const { FORMAT_DTYPES, texelSize } = require('../support/dtypes');
const { describeOnDevices, withRoute } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');
const { LINEAR_KINDS, MAIN_KINDS, regionPool } = require('../support/regions');

const margin = often(0, between(0, 3));

/** Where a box lies in its volume: the origin, then the room left behind it. */
const placement = fc.tuple(
  often(0, between(0, 17)),
  margin,
  margin,
  often(0, between(0, 17)),
  margin,
);

const format = record({
  Format: fc.constantFrom(...Object.keys(FORMAT_DTYPES)),
  NumChannels: fc.constantFrom(1, 2, 4),
});

const smallExtent = fc.tuple(
  fc.oneof(between(1, 20), between(1, 300)),
  between(1, 9),
  between(1, 6),
);

/** Between 1.1 and 2 MB, more than all of the staging ring, in rows of any width. */
const largeExtent = fc
  .tuple(between(4, 19), between(0, 999), between(1, 5), between(1_100_000, 2_000_000))
  .map(([log2, jitter, slices, bytes]) => {
    const width = 2 ** log2 + (jitter % 2 ** log2);
    const depth = Math.min(slices, Math.ceil(bytes / width));
    return [width, Math.ceil(bytes / width / depth), depth];
  });

/** The numbers of a descriptor; with an array on either side, X counts whole texels. */
function describeCopy({ dstKind, srcKind, extent: [width, Height, Depth], texel, to, from }) {
  const unit = [dstKind, srcKind].includes('array') ? texelSize(texel) : 1;
  const WidthInBytes = Math.ceil(width / unit) * unit;
  const numbers = { WidthInBytes, Height, Depth };
  const volumes = {};
  for (const [side, kind, [x, y, z, right, below]] of [
    ['dst', dstKind, to],
    ['src', srcKind, from],
  ]) {
    const step = kind === 'array' ? unit : 1;
    const [pitch, height] = [WidthInBytes + (x + right) * step, y + Height + below];
    const fields = { XInBytes: x * step, Y: y, Z: z, Pitch: pitch, Height: height };
    for (const [name, value] of Object.entries(fields)) numbers[side + name] = value;
    volumes[side] = {
      array: { Width: pitch / unit, Height: height, Depth: z + Depth, ...texel },
      byteLength: pitch * height * (z + Depth),
    };
  }
  return { numbers, volumes };
}

/** Copies whose volumes fit in `capacity` bytes and within the GPU's limit on a 3D array's sides. */
function copies(kinds, extent, capacity) {
  const fits = (kind, { array, byteLength }) =>
    byteLength <= capacity && (kind !== 'array' || Math.max(array.Width, array.Height) <= 16384);
  return record({
    extent,
    texel: format,
    to: placement,
    from: placement,
    sync: fc.boolean(),
  }).filter((drawn) => {
    const { volumes } = describeCopy({ ...kinds, ...drawn });
    return fits(kinds.dstKind, volumes.dst) && fits(kinds.srcKind, volumes.src);
  });
}

describeOnDevices('descriptors against a naive copy', (on) => {
  function checkCopies(cases, capacity) {
    const linear = regionPool(on, capacity);
    return checkAll(cases, async (drawn) => {
      const { numbers, volumes } = describeCopy(drawn);
      const region = (kind, side) =>
        kind === 'array' ? on.region(kind, volumes[side].array) : linear(kind, side);
      const dst = region(drawn.dstKind, 'dst');
      const src = drawn.srcKind ? region(drawn.srcKind, 'src') : dst;
      const descriptor = modelDescriptor(numbers, dst, src);
      const expected = dst.model.slice();
      for (const route of on.routes) {
        dst.reset().model.set(expected);
        await withRoute(route, () =>
          on.device[drawn.sync ? 'memcpy3D' : 'memcpy3DAsync'](descriptor),
        );
        dst.verify(`destination, ${route} route`);
      }
      src.verify('source');
    });
  }

  const SMALL = 2 ** 16;
  const LARGE = 3 * 2 ** 20;

  test.each([...LINEAR_KINDS, 'array'])('small boxes from %s memory to every kind', (srcKind) => {
    const kinds = { srcKind: [srcKind], dstKind: [...LINEAR_KINDS, 'array'] };
    return checkCopies(
      drawForEach(kinds, 8, (pair) => copies(pair, smallExtent, SMALL)),
      SMALL,
    );
  });

  test.each([...MAIN_KINDS, 'shared', 'array'])(
    'boxes larger than staging from %s memory',
    (srcKind) => {
      const kinds = { srcKind: [srcKind], dstKind: [...MAIN_KINDS, 'shared', 'array'] };
      return checkCopies(
        drawForEach(kinds, 2, (pair) => copies(pair, largeExtent, LARGE)),
        LARGE,
      );
    },
  );

  test.each([
    ['small', smallExtent, SMALL, 15],
    ['large', largeExtent, LARGE, 1],
  ])('%s overlapping boxes read the whole source first', (_, extent, capacity, count) => {
    const cases = drawForEach({ dstKind: LINEAR_KINDS }, count, (kinds) =>
      copies(kinds, extent, capacity),
    );
    return checkCopies(cases, capacity);
  });
});
