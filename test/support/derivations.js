// Chains of convert, box, slice, flip and transpose, drawn at random and followed twice: by the
// library, and on a dense array of bytes, an element at a time.
const fc = require('fast-check');
const { between, often, partOf, record } = require('./arbitraries');
const { sizeOf } = require('./dtypes');
const { REAL_DTYPES, convertAll, encodeAll } = require('./elements');
const { NaiveView, denseStride, product } = require('./reference');

const PADS = ['edge', 'reflect', 'symmetric', 'wrap'];

/** Steps back inside, one reflection or period at a time, as `numpy.pad` describes it. */
function padIndex(index, size, pad) {
  let at = index;
  while (at < 0 || at >= size) {
    if (!PADS.includes(pad)) return NaN;
    if (pad === 'edge' || size === 1) at = at < 0 ? 0 : size - 1;
    else if (pad === 'wrap') at += at < 0 ? size : -size;
    else if (pad === 'reflect') at = at < 0 ? -at : 2 * (size - 1) - at;
    else at = at < 0 ? -1 - at : 2 * size - 1 - at;
  }
  return at;
}

function padded({ bytes, shape, dtype }, { origin, lengths, pad }) {
  const stride = denseStride(shape);
  const axes = lengths.map((length, axis) =>
    Array.from({ length }, (_, i) => padIndex(origin[axis] + i, shape[axis], pad) * stride[axis]),
  );
  const size = sizeOf(dtype);
  const part = { complex64: 'float32', complex128: 'float64' }[dtype];
  const constant = PADS.includes(pad) ? [] : encodeAll(part ?? dtype, part ? [pad, 0] : [pad]);
  const result = new Uint8Array(product(lengths) * size);
  let next = 0;
  new NaiveView(0, axes).forEach((at) => {
    result.set(Number.isNaN(at) ? constant : bytes.subarray(at * size, (at + 1) * size), next);
    next += size;
  });
  return { bytes: result, shape: lengths, dtype };
}

function converted({ bytes, shape, dtype }, { to, options }) {
  const { axis = 0 } = options;
  const [run, count] = [denseStride(shape)[axis], shape[axis]];
  const channelOf = (i) => Math.floor(i / run) % count;
  return { bytes: convertAll(bytes, dtype, to, options, channelOf), shape, dtype: to };
}

const select = (base, { slice, flips, order }) =>
  flips.reduce((current, axis) => current.flip(axis), base.slice(...slice)).transpose(...order);

function selected({ bytes, shape, dtype }, step) {
  const naive = select(NaiveView.of({ shape }), step);
  return { bytes: naive.gather(bytes, sizeOf(dtype)), shape: naive.shape, dtype };
}

const STEPS = {
  convert: [(source, { to, options }) => source.convert(to, options), converted],
  box: [(source, { origin, lengths, pad }) => source.box(origin, lengths, { pad }), padded],
  select: [select, selected],
};

const derive = (source, steps) => steps.reduce((at, step) => STEPS[step.call][0](at, step), source);
/** `array` is `{ bytes, shape, dtype }`, and so is the result. */
const deriveNaively = (array, steps) =>
  steps.reduce((at, step) => STEPS[step.call][1](at, step), array);

const factor = between(-300, 300).map((n) => n / 37);

function convertStep({ shape }) {
  const list = (axis) => fc.array(factor, { minLength: shape[axis], maxLength: shape[axis] });
  const clamp = often(undefined, fc.tuple(between(-200, 0), between(0, 200)));
  const uniform = record({ scale: factor, offset: often(undefined, factor), clamp });
  const perChannel = (axis) =>
    record({
      axis: fc.constant(axis),
      scale: list(axis),
      offset: fc.oneof(factor, list(axis)),
      clamp,
    });
  const options = fc.oneof(fc.constant({}), uniform, ...shape.map((_, axis) => perChannel(axis)));
  return record({ to: fc.constantFrom(...REAL_DTYPES), options }).map((step) => ({
    step: { call: 'convert', ...step },
    dtype: step.to,
  }));
}

function boxStep({ shape, dtype }, most) {
  const side = Math.floor(most ** (1 / shape.length) + 1e-9);
  const along = (size) => fc.tuple(often(-1, between(-3 * size, 2 * size)), between(1, side));
  const pad = fc.constantFrom(...PADS, 1, dtype === 'bool' ? 0 : 100);
  return fc.tuple(fc.tuple(...shape.map(along)), pad).map(([axes, drawn]) => {
    const lengths = axes.map(([, length]) => length);
    return {
      step: { call: 'box', origin: axes.map(([at]) => at), lengths, pad: drawn },
      shape: lengths,
    };
  });
}

const selectStep = ({ shape }) =>
  partOf(shape).map(({ recipe: { slice, flips, order }, lengths }) => ({
    step: { call: 'select', slice, flips, order },
    shape: lengths,
  }));

const CHAINS = [
  'convert',
  'convert',
  'convert select',
  'box',
  'box select',
  'box convert',
  'convert box',
  'box convert select',
  'box select convert select',
  'convert select box select',
].map((chain) => chain.split(' '));

/** Draws `{ steps, shape, dtype }` for a source, with boxes of at most `most` elements. */
function derivationOf(source, most) {
  const arbitraries = { convert: convertStep, box: boxStep, select: selectStep };
  const extend = (drawn, call) =>
    drawn.chain((at) =>
      arbitraries[call](at, most).map(({ step, ...now }) => ({
        ...at,
        ...now,
        steps: [...at.steps, step],
      })),
    );
  const chains = CHAINS.filter(
    (calls) => REAL_DTYPES.includes(source.dtype) || !calls.includes('convert'),
  );
  return fc
    .constantFrom(...chains)
    .chain((calls) => calls.reduce(extend, fc.constant({ ...source, steps: [] })));
}

module.exports = { derivationOf, derive, deriveNaively };
