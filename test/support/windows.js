const { copy, copySync, explain } = require('cuda-memcpy3d');
const { scalarSizeOf, sizeOf } = require('./dtypes');
const { withRoute } = require('./harness');
const { NaiveView } = require('./reference');

/** Slices, flips and transposes a view of the library's or a naive one. */
function follow(base, { slice, flips = [], order }) {
  const sliced = slice ? base.slice(...slice) : base;
  const flipped = flips.reduce((current, axis) => current.flip(axis), sliced);
  return order ? flipped.transpose(...order) : flipped;
}

/**
 * One recipe, `{ shape, stride?, offset?, slice?, flips?, order?, byteOrder? }`, followed twice: `view` is the
 * library's window on the region, and `get` and `set` reach the same elements of its model,
 * in the machine's byte order.
 */
function windowOn(region, dtype, recipe) {
  const { shape, stride, offset, byteOrder } = recipe;
  const last = scalarSizeOf(dtype) - 1;
  const ordered = (bytes) => (byteOrder === 'big' ? bytes.map((_, i) => bytes[i ^ last]) : bytes);
  const naive = follow(NaiveView.of(recipe), recipe);
  return {
    region,
    shape: naive.shape,
    view: follow(region.view({ shape, stride, offset, dtype, byteOrder }), recipe),
    get: () => ordered(naive.gather(region.model, sizeOf(dtype))),
    set: (dense) => naive.scatter(region.model, sizeOf(dtype), ordered(dense)),
  };
}

/** Applies a copy between two windows to the models, and returns it as a batch item. */
function modelCopy(dst, src) {
  dst.set(src.get());
  return { dst: dst.view, src: src.view };
}

/** Copies between two windows once on each eligible route, and checks all of both regions. */
async function checkCopy(routes, dst, src, { sync = false } = {}) {
  modelCopy(dst, src);
  const expected = dst.region.model.slice();
  for (const route of routes) {
    const taken = withRoute(route, () => explain(dst.view, src.view)).route;
    if (route !== 'planned' && route !== taken) continue;
    dst.region.reset().model.set(expected);
    await withRoute(route, () => (sync ? copySync : copy)(dst.view, src.view));
    dst.region.verify(`destination, ${route === taken ? 'forced' : 'planned'} ${taken} route`);
  }
  src.region.verify('source');
}

module.exports = { checkCopy, follow, modelCopy, windowOn };
