const { MemoryType } = require('cuda-memcpy3d');
const { checkAll, combinations } = require('../support/cases');
const { describeOnDevices } = require('../support/harness');
const {
  DISPOSED,
  INVALID,
  OUT_OF_BOUNDS,
  expectRejection,
  expectThrow,
} = require('../support/refusals');

const SIDES = ['src', 'dst'];
const EXTENTS = ['WidthInBytes', 'Height', 'Depth'];
const ORIGINS = ['XInBytes', 'Y', 'Z'];
const NUMBERS = [
  ...EXTENTS,
  ...SIDES.flatMap((side) => [...ORIGINS, 'LOD', 'Pitch', 'Height'].map((name) => side + name)),
];
const NOT_SIZES = {
  NaN: Number.NaN,
  fraction: 1.5,
  negative: -1,
  infinite: Number.POSITIVE_INFINITY,
  unsafe: 2 ** 53,
  string: '4',
  boolean: true,
  object: {},
};

// Every operand is a volume of 16 bytes × 6 × 5, and the box is 8 bytes × 3 × 2.
const VOLUME_BYTES = 16 * 6 * 5;
const ARRAY = { Width: 4, Height: 6, Depth: 5, Format: 'FLOAT', NumChannels: 1 };
const BOX = { WidthInBytes: 8, Height: 3, Depth: 2 };
const LAYOUT = { srcPitch: 16, srcHeight: 6, dstPitch: 16, dstHeight: 6 };

describeOnDevices('descriptor refusals', (on) => {
  const volume = (kind) => on.region(kind, kind === 'array' ? ARRAY : VOLUME_BYTES);

  /** Spoils a good descriptor with `changes`, and checks that both calls refuse it untouched. */
  async function expectRefusal(changes, expected, kind = 'device') {
    const [dst, src] = [volume(kind), volume(kind)];
    const descriptor = { ...BOX, ...LAYOUT, ...dst.as('dst'), ...src.as('src'), ...changes };
    expectThrow(() => on.device.memcpy3D(descriptor), expected);
    await expectRejection(on.device.memcpy3DAsync(descriptor), expected);
    await on.device.synchronize();
    dst.verify('destination');
  }

  test('a box that ends on the last byte is accepted, and one step further is not', () => {
    const cases = combinations({
      kind: ['pageable', 'pinned', 'device', 'array'],
      side: SIDES,
      axis: [0, 1, 2],
    });
    return checkAll(cases, async ({ kind, side, axis }) => {
      const corner = { [`${side}XInBytes`]: 8, [`${side}Y`]: 3, [`${side}Z`]: 3 };
      const operands = { ...volume(kind).as('dst'), ...volume(kind).as('src') };
      on.device.memcpy3D({ ...BOX, ...LAYOUT, ...corner, ...operands });
      const origin = side + ORIGINS[axis];
      const field = [origin, EXTENTS[axis], side + ['Pitch', 'Height', 'Z'][axis]];
      const changes = { ...corner, [origin]: corner[origin] + (axis === 0 ? 4 : 1) };
      await expectRefusal(changes, { code: OUT_OF_BOUNDS, field }, kind);
    });
  });

  test('a buffer that is one byte short is refused with both sizes', () =>
    checkAll(combinations({ side: SIDES }), ({ side }) => {
      const short = { [`${side}Host`]: new Uint8Array(VOLUME_BYTES - 1) };
      const whole = { WidthInBytes: 16, Height: 6, Depth: 5 };
      const expected = { code: OUT_OF_BOUNDS, says: [/479/, /480/] };
      return expectRefusal({ ...whole, ...short }, expected, 'pageable');
    }));

  test('a number that is no size is refused in every field', () =>
    checkAll(combinations({ field: NUMBERS, value: Object.keys(NOT_SIZES) }), ({ field, value }) =>
      expectRefusal({ [field]: NOT_SIZES[value] }, { code: INVALID, field }, 'pageable'),
    ));

  test('sums and products that overflow are refused', () => {
    const huge = Number.MAX_SAFE_INTEGER;
    const cases = SIDES.flatMap((side) => [
      ...ORIGINS.map((name) => ({ [side + name]: huge })),
      { [`${side}Pitch`]: huge },
      { [`${side}Height`]: huge },
      // These wrap to a valid address in 32 or in 64 bits.
      { [`${side}Z`]: 2 ** 32 },
      { [`${side}XInBytes`]: 2 ** 32 },
      { [`${side}Pitch`]: 2 ** 32, [`${side}Height`]: 2 ** 32, Height: 1 },
      { [`${side}Height`]: 2 ** 30, [`${side}Z`]: 2 ** 30, Depth: 1 },
    ]);
    cases.push(...EXTENTS.map((name) => ({ [name]: huge })));
    const everyField = { code: OUT_OF_BOUNDS, field: NUMBERS };
    return checkAll(cases, (changes) => expectRefusal(changes, everyField));
  });

  test('each extent is required', () =>
    checkAll(EXTENTS, (field) => expectRefusal({ [field]: undefined }, { code: INVALID, field })));

  test('an unknown field is refused', () =>
    checkAll(['srcpitch', 'Width', 'dstX', 'stream'], (field) =>
      expectRefusal({ [field]: 0 }, { code: INVALID, field }),
    ));

  test('what cuda.h forbids is refused', async () => {
    await checkAll(['srcLOD', 'dstLOD', 'reserved0', 'reserved1'], (field) =>
      expectRefusal({ [field]: 1 }, { code: INVALID, field }),
    );
    await checkAll(['srcXInBytes', 'dstXInBytes'], (field) =>
      expectRefusal({ [field]: 2 }, { code: INVALID, field }, 'array'),
    );
  });

  test('a pitch or height that could be read in two ways is refused', () =>
    checkAll(combinations({ field: Object.keys(LAYOUT), value: [0, undefined] }), (c) =>
      expectRefusal({ [c.field]: c.value }, { code: INVALID, field: c.field }),
    ));

  test('an operand of the wrong kind is refused', () => {
    const operands = {
      pageable: volume('pageable').data,
      device: volume('device').data,
      array: volume('array').data,
      stream: on.device.stream,
      number: 4096,
      pointer: 4096n,
      list: [1, 2, 3],
      imitation: { byteLength: VOLUME_BYTES, pointer: 4096n },
    };
    const slots = { pageable: 'Host', device: 'Device', array: 'Array' };
    const cases = combinations({
      side: SIDES,
      kind: Object.keys(slots),
      given: Object.keys(operands),
    });
    return checkAll(
      cases.filter(({ kind, given }) => kind !== given),
      ({ side, kind, given }) => {
        const field = side + slots[kind];
        return expectRefusal({ [field]: operands[given] }, { code: INVALID, field }, kind);
      },
    );
  });

  test.each(SIDES)('a missing, doubled or contradicted %s operand is refused', async (side) => {
    const [type, host, device] = ['MemoryType', 'Host', 'Device'].map((name) => side + name);
    const anyOperand = { code: INVALID, field: [type, host, device] };
    await expectRefusal({ [device]: undefined }, anyOperand);
    await expectRefusal({ [host]: new Uint8Array(VOLUME_BYTES) }, anyOperand);
    await expectRefusal({ [type]: MemoryType.HOST }, anyOperand);
    await checkAll([0, 5, 1.5, 'DEVICE'], (value) =>
      expectRefusal({ [type]: value }, { code: INVALID, field: type }),
    );
  });

  test('disposed memory is refused', () => {
    const kinds = ['pinned', 'registered', 'managed', 'device', 'array'];
    return checkAll(combinations({ side: SIDES, kind: kinds }), ({ side, kind }) => {
      const gone = volume(kind);
      gone.dispose();
      return expectRefusal(gone.as(side), { code: DISPOSED, field: side + gone.field }, kind);
    });
  });

  test('a descriptor that is no object is refused', () =>
    checkAll([null, 7, 'copy'], async (descriptor) => {
      expectThrow(() => on.device.memcpy3D(descriptor), { code: INVALID });
      await expectRejection(on.device.memcpy3DAsync(descriptor), { code: INVALID });
    }));

  test('a wrong stream or signal is refused', async () => {
    const dst = volume('device');
    const descriptor = { ...BOX, ...LAYOUT, ...dst.as('dst'), ...volume('device').as('src') };
    const disposed = on.stream();
    disposed.dispose();
    const call = (options) => on.device.memcpy3DAsync(descriptor, options);
    await expectRejection(call({ stream: 1 }), { code: INVALID, field: 'stream' });
    await expectRejection(call({ stream: disposed }), { code: DISPOSED, field: 'stream' });
    await expectRejection(call({ signal: 'stop' }), { code: INVALID, field: 'signal' });
    dst.verify();
  });

  test("a rejection's stack shows the caller", async () => {
    function callerOfTheCopy() {
      return on.device.memcpy3DAsync(BOX);
    }
    await expect(callerOfTheCopy()).rejects.toHaveProperty(
      'stack',
      expect.stringContaining('callerOfTheCopy'),
    );
  });
});
