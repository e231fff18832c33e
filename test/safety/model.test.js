// Random sequences of operations on several streams, against a model that does each one at once.
// A failure prints its seed and the shortest sequence found; MODEL_SEED tries other sequences.
const { isolated } = require('./support/isolated');
const { World } = require('./support/world');
const fc = require('fast-check');

const SEED = Number(process.env.MODEL_SEED ?? 20240607);
const RUNS = 60;

const stream = fc.nat(World.STREAMS - 1);
const slot = fc.nat(World.SLOTS - 1);
const kind = fc.constantFrom(...World.KINDS);
const perAxis = (arbitrary) => fc.tuple(arbitrary, arbitrary, arbitrary);
const extent = perAxis(fc.oneof(fc.integer({ min: 1, max: 256 }), fc.constant(256)));
const side = fc.record({
  slot,
  origin: perAxis(fc.nat(255)),
  flip: fc.option(fc.nat(2), { freq: 2 }),
});
const move = fc.record({ dst: side, src: side, extent });

const step = (weight, name, ...args) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), ...args),
});

const steps = fc.oneof(
  step(8, 'copy', stream, move, fc.boolean()),
  step(2, 'copySync', stream, move),
  step(3, 'copyBatch', stream, fc.array(move, { minLength: 1, maxLength: 4 })),
  step(2, 'fill', stream, side, extent, fc.nat(255)),
  step(3, 'read', stream, side, extent),
  step(1, 'abortedCopy', stream, move),
  step(1, 'replaceMemory', slot, kind),
  step(1, 'replaceStream', stream),
  step(2, 'hold', stream),
  step(1, 'release', stream),
  step(1, 'synchronize', stream),
  step(3, 'turn'),
  step(1, 'forceRoute', fc.constantFrom('direct', 'kernel', 'staged', 'host', null)),
);

isolated(__filename, 'random operations on several streams', (cell) => {
  cell('give the result of the same operations in order', ({ device }) => {
    const kinds = fc.array(kind, { minLength: World.SLOTS, maxLength: World.SLOTS });
    const sequence = fc.array(steps, { maxLength: 60, size: 'max' });
    const property = fc.asyncProperty(kinds, sequence, async (initialKinds, operations) => {
      const world = new World(device, initialKinds);
      try {
        for (const [name, ...args] of operations) {
          // Most steps must follow each other with no turn of the event loop in between.
          const waiting = world[name](...args);
          if (waiting) await waiting;
        }
        await world.verify();
      } finally {
        world.dispose();
      }
    });
    return fc.assert(property, { seed: SEED, numRuns: RUNS, includeErrorInReport: true });
  });
});
