const { setTimeout: sleep } = require('node:timers/promises');
const { forceRoute, holdStream } = require('../../dist/testing');
const { describeDevices } = require('./devices');
const { createRegion } = require('./regions');

/** The least allowed, so that copies of a few hundred kilobytes cross staging slots. */
const SMALL_STAGING = { stagingBytes: 2 ** 20 };

/**
 * Declares a suite for each device. The suite's argument has the open `device` (inside tests and
 * hooks), the `routes` worth forcing on it, and `own` and `region`, whose resources are disposed
 * of after each test.
 */
function describeOnDevices(title, suite, options = SMALL_STAGING) {
  describeDevices(title, ({ name, open }) => {
    const owned = [];
    const on = {
      name,
      open,
      routes: name === 'cpu' ? ['planned'] : ['planned', 'direct', 'kernel', 'staged', 'host'],
      own(resource) {
        owned.push(resource);
        return resource;
      },
      region: (kind, size) => on.own(createRegion(on.device, kind, size)),
      volume: (shape, dtype) => on.own(on.device.allocVolume({ shape, dtype })),
      stream: (streamOptions) => on.own(on.device.createStream(streamOptions)),
    };
    beforeAll(() => {
      on.device = open(options);
    });
    afterEach(() => {
      for (const resource of owned.splice(0).reverse()) resource.dispose();
    });
    afterAll(() => on.device?.dispose());
    suite(on);
  });
}

/** Makes the calls in `action` with a route forced; 'planned' leaves the choice to the planner. */
function withRoute(route, action) {
  forceRoute(route === 'planned' ? null : route);
  try {
    return action();
  } finally {
    forceRoute(null);
  }
}

/**
 * Queues work while `stream` is held, checks that none of the promises returned by `enqueue`
 * settles until the stream is released, and returns their values.
 */
async function expectHeldBy(stream, enqueue) {
  const release = holdStream(stream);
  let promises;
  try {
    promises = enqueue();
    const early = promises.map((promise, i) => promise.then(() => `promise ${i} settled early`));
    expect(await Promise.race([...early, sleep(10, 'pending')])).toBe('pending');
  } finally {
    release();
  }
  return Promise.all(promises);
}

module.exports = { SMALL_STAGING, describeOnDevices, expectHeldBy, withRoute };
