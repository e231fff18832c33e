const fc = require('fast-check');
const { range } = require('./reference');

/** The most axes that one copy of the engine has. `highRankPair` goes beyond. */
const MAX_RANK = 5;

const between = (min, max) => fc.integer({ min, max });

/** Half the draws are `usual`, so that dense and aligned layouts stay common. */
const often = (usual, otherwise) => fc.oneof(fc.constant(usual), otherwise);

const record = (fields) => fc.record(fields, { noNullPrototype: true });

const permutation = (rank) =>
  often(range(0, rank), fc.shuffledSubarray(range(0, rank), { minLength: rank }));

const someAxes = (rank) => often([], fc.subarray(range(0, rank)));

/** Shapes of the given rank, whose sides shrink as the rank grows. */
function shapeOfRank(rank) {
  const longestSide = [0, 300, 40, 12, 6, 4][rank];
  return fc.tuple(...range(0, rank).map(() => between(1, longestSide)));
}

/** An axis of a parent volume, with a slice of it that has `length` elements. */
function parentAxis(length) {
  const margin = often(0, between(0, 2));
  return fc.tuple(margin, margin, often(1, between(1, 3))).map(([start, after, step]) => {
    const stop = start + (length - 1) * step + 1;
    return { length: stop + after, selector: [start, stop, step] };
  });
}

/** Strides for `shape` with `gaps[axis]` unused elements after each step along an axis. */
function paddedLayout(shape, gaps) {
  const stride = [];
  let span = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    stride[axis] = span + (axis === shape.length - 1 ? 0 : gaps[axis]);
    span = stride[axis] * shape[axis];
  }
  return { stride, span };
}

/** Recipes (see windows.js) that end in a view of `shape` within `capacity` elements. */
function recipeFor(shape, capacity) {
  const rank = shape.length;
  return record({
    axes: fc.tuple(...shape.map(parentAxis)),
    order: permutation(rank),
    flips: someAxes(rank),
    indexedAt: rank < MAX_RANK ? often(null, between(0, rank)) : fc.constant(null),
    index: between(-3, 2),
    gaps: fc.tuple(...range(0, MAX_RANK).map(() => often(0, between(0, 3)))),
    offset: often(0, between(0, 19)),
  })
    .map(({ axes, order, flips, indexedAt, index, gaps, offset }) => {
      const parent = axes.map((_, axis) => axes[order.indexOf(axis)]);
      if (indexedAt !== null) parent.splice(indexedAt, 0, { length: 3, selector: index });
      const lengths = parent.map((axis) => axis.length);
      const slice = parent.map((axis) => axis.selector);
      const { stride, span } = paddedLayout(lengths, gaps);
      return { span, recipe: { shape: lengths, stride, offset, slice, flips, order } };
    })
    .filter(({ span, recipe }) => recipe.offset + span <= capacity)
    .map(({ recipe }) => recipe);
}

/** Recipes for two views of one shape. */
function recipePair(rank, capacity) {
  return shapeOfRank(rank).chain((shape) =>
    record({ to: recipeFor(shape, capacity), from: recipeFor(shape, capacity) }),
  );
}

/** Likewise for 6 to 8 axes, in orders that leave few of them to merge. */
function highRankPair(rank, capacity) {
  const axes = range(0, rank);
  const recipe = (shape) =>
    record({
      order: fc.shuffledSubarray(axes, { minLength: rank }),
      flips: someAxes(rank),
      gaps: fc.tuple(...axes.map(() => often(0, between(0, 1)))),
      offset: often(0, between(0, 19)),
    }).map(({ gaps, ...steps }) => {
      const parent = axes.map((axis) => shape[steps.order.indexOf(axis)]);
      return { ...steps, shape: parent, ...paddedLayout(parent, gaps) };
    });
  return fc
    .tuple(...axes.map(() => often(2, between(1, 4))))
    .chain((shape) => record({ to: recipe(shape), from: recipe(shape) }))
    .filter(({ to, from }) => [to, from].every(({ offset, span }) => offset + span <= capacity));
}

/** Recipes that take any part of a dense volume of `shape`; `lengths` is the result's shape. */
function partOf(shape) {
  const selector = (length) =>
    fc.oneof(
      fc.constant([0, length, 1]),
      between(-length, length - 1),
      fc
        .tuple(between(0, length - 1), between(0, length - 1), between(1, 3))
        .map(([a, b, step]) => [Math.min(a, b), Math.max(a, b) + 1, step]),
    );
  return fc.tuple(...shape.map(selector)).chain((slice) => {
    const kept = slice.filter(Array.isArray).map((bounds) => range(...bounds).length);
    return fc.tuple(someAxes(kept.length), permutation(kept.length)).map(([flips, order]) => ({
      recipe: { shape, slice, flips, order },
      lengths: order.map((axis) => kept[axis]),
    }));
  });
}

module.exports = { MAX_RANK, between, highRankPair, often, partOf, recipeFor, recipePair, record };
