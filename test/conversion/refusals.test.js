const { copy, copyBatch, copySync, explain, prepare, view } = require('cuda-memcpy3d');
const { expectZeros } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');
const { INVALID, OUT_OF_BOUNDS, expectRejection, expectThrow } = require('../support/refusals');

const zeros = (shape, dtype, bytes = 16) =>
  view({ data: new Uint8Array(shape.reduce((a, b) => a * b, bytes)), shape, dtype, offset: 0 });
const image = zeros([4, 5, 3], 'uint8');
const ORIGIN = [-1, 0, 0];

describe('convert', () => {
  test.each([
    ['a NaN scale', { scale: NaN }, 'scale', /finite/],
    ['an infinite offset', { offset: -Infinity }, 'offset', /finite/],
    ['a scale past float32', { scale: 1e39 }, 'scale', /float32/],
    ['a scale that is no number', { scale: '2' }, 'scale', /finite number/],
    ['a null offset', { offset: null }, 'offset', /finite number/],
    ['one bad channel', { scale: [1, NaN, 1], axis: 2 }, 'scale', /index 1/],
    ['too few channels', { scale: [1, 2], axis: -1 }, 'scale', /2 entries.*size 3/],
    ['too many channels', { scale: 1, offset: new Float32Array(5), axis: 0 }, 'offset', /size 4/],
    ['channels without an axis', { scale: [1, 2, 3] }, 'axis', /which axis/],
    ['an inverted clamp', { clamp: [1, 0] }, 'clamp', /low, high/],
    ['a NaN in the clamp', { clamp: [0, NaN] }, 'clamp', /low, high/],
    ['half a clamp', { clamp: [0] }, 'clamp', /low, high/],
    ['a misspelt option', { Scale: 2 }, 'Scale', /did you mean scale/],
  ])('refuses %s', (_, options, field, message) => {
    expectThrow(() => image.convert('float32', options), { code: INVALID, field, says: [message] });
  });

  test('takes a scale past float32 where it computes in float64', () => {
    expect(image.convert('float64', { scale: 1e39 }).dtype).toBe('float64');
  });

  test('refuses an axis that is not there, complex dtypes, and a second conversion', () => {
    expectThrow(() => image.convert('int8', { axis: 3 }), { code: OUT_OF_BOUNDS, field: 'axis' });
    const refused = { code: INVALID, field: 'dtype' };
    expectThrow(() => image.convert('flaot32'), refused);
    expectThrow(() => image.convert('complex64'), { ...refused, says: [/reinterpret/] });
    expectThrow(() => zeros([2], 'complex128').convert('float64'), refused);
    expectThrow(() => image.convert('int8').convert('int16'), {
      ...refused,
      says: [/one convert/],
    });
  });

  test('reads its options once, when it is called', async () => {
    const options = { scale: [2, 3], axis: 0 };
    const converted = view({ data: Uint8Array.of(1, 1), shape: [2] }).convert('int16', options);
    options.scale[1] = 100;
    expect([...(await converted.read()).data]).toEqual([2, 3]);
  });
});

describe('box', () => {
  test.each([
    ['uint8', 256],
    ['uint8', -1],
    ['int16', 0.5],
    ['int32', NaN],
    ['float16', 70000],
    ['bool', 2],
    ['float32', 'mirror'],
    ['float32', null],
  ])('of %s refuses the pad %p', (dtype, pad) => {
    expectThrow(() => zeros([3], dtype).box([-1], [2], { pad }), { code: INVALID, field: 'pad' });
  });

  test('takes its pad in the dtype that the source has by then', () => {
    const options = { pad: -0.5 };
    expectThrow(() => image.box(ORIGIN, [1, 1, 1], options), { field: 'pad' });
    expect(image.convert('float32').box(ORIGIN, [1, 1, 1], options).dtype).toBe('float32');
  });

  test.each([
    [[-1, 0, 0], [1, 1, 1], OUT_OF_BOUNDS, 'origin', /give a pad/],
    [[0, 3, 0], [1, 3, 1], OUT_OF_BOUNDS, 'shape', /3 to 6 on axis 1/],
    [[0, 0], [1, 1, 1], INVALID, 'origin', /3 long/],
    [[0, 0, 0], [1], INVALID, 'shape', /3 long/],
    [[0.5, 0, 0], [1, 1, 1], INVALID, 'origin', /integer/],
    [[0, 0, 0], [1, -1, 1], INVALID, 'shape', /from 0 up/],
    [[2 ** 53 - 1, 0, 0], [2, 1, 1], INVALID, 'origin', /2\^53/],
  ])('refuses the origin %j with the shape %j', (origin, shape, code, field, message) => {
    expectThrow(() => image.box(origin, shape), { code, field, says: [message] });
  });

  test('refuses to repeat an empty axis, and a second padding', () => {
    expectThrow(() => zeros([0], 'int8').box([0], [2], { pad: 'edge' }), { field: 'pad' });
    const padded = image.box(ORIGIN, [2, 2, 2], { pad: 0 });
    expectThrow(() => padded.box(ORIGIN, [1, 1, 1], { pad: 0 }), { code: INVALID, field: 'pad' });
  });
});

describeOnDevices('a derived view', (on) => {
  test.each([
    ['converted', (volume) => volume.convert('uint8', { scale: 1 })],
    ['padded', (volume) => volume.box([0], [4], { pad: 0 })],
  ])('that is %s is refused as a destination', async (_, derive) => {
    const volume = on.volume([4], 'uint8');
    const [dst, src] = [derive(volume), view({ data: Uint8Array.of(1, 2, 3, 4), shape: [4] })];
    const refused = { code: INVALID, field: 'dst', says: [/only be a source/] };
    await expectRejection(copy(dst, src), refused);
    await expectRejection(src.read({ out: dst }), { ...refused, field: 'out' });
    const items = [
      { dst: volume, src },
      { dst, src },
    ];
    await expectRejection(copyBatch(items), { ...refused, index: 1 });
    for (const call of [() => copySync(dst, src), () => explain(dst, src), () => prepare(items)])
      expectThrow(call, refused);
    expectZeros((await volume.read()).data);
  });

  test("must have the destination's dtype and shape, and a mismatch names convert", async () => {
    const volume = on.volume([4, 5, 3], 'float32');
    await expectRejection(copy(volume, image), { field: 'dtype', says: [/convert\('float32'\)/] });
    await expectRejection(volume.write(image.convert('float16')), { field: 'dtype' });
    await expectRejection(volume.write(image.convert('float32').transpose()), { field: 'shape' });
  });

  test('is refused by a destination whose parts alias each other', async () => {
    const dst = view({
      data: on.volume([8], 'uint8').data,
      dtype: 'uint8',
      shape: [2, 3],
      stride: [0, 1],
    });
    const src = image.slice(0, [0, 1]).box([-1, 0], [2, 3], { pad: 1 });
    await expectRejection(copy(dst, src), { code: INVALID, field: 'dst', says: [/alias/] });
  });
});
