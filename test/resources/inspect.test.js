const { inspect } = require('node:util');
const { view } = require('cuda-memcpy3d');
const { describeOnDevices } = require('../support/harness');

const ARRAY = { Width: 33, Height: 17, Depth: 5, Format: 'FLOAT', NumChannels: 2 };

/** What console.log prints is one short line that matches every pattern. */
function expectPrinted(value, patterns) {
  const text = inspect(value);
  for (const pattern of [/^.{1,160}$/, ...patterns]) expect(text).toMatch(pattern);
}

test('console.log of a host view leaves out the data', () => {
  expectPrinted(view({ data: new Float64Array(6000), shape: [20, 300] }), [/float64/, /20\D+300/]);
});

describeOnDevices('console.log', (on) => {
  const resources = {
    memory: [(device) => device.alloc(1000), [/Memory/, /1,?000/]],
    'pinned memory': [(device) => device.allocPinned(1000), [/pinned/i, /1,?000/]],
    'managed memory': [(device) => device.allocManaged(1000), [/managed/i, /1,?000/]],
    'pitched memory': [
      (device) => device.allocPitched({ WidthInBytes: 9, Height: 7, Depth: 2 }),
      [/pitch/i],
    ],
    volume: [
      (device) => device.allocVolume({ shape: [7, 8, 9], dtype: 'int16' }),
      [/int16/, /7\D+8\D+9/],
    ],
    array: [(device) => device.createArray(ARRAY), [/Array/, /33/, /17/, /FLOAT|float32/]],
    'mipmapped array': [(device) => device.createMipmappedArray(ARRAY, 3), [/Mipmapped/, /3/]],
    stream: [(device) => device.createStream(), [/Stream/]],
    event: [(device) => device.stream.record(), [/Event/]],
    device: [() => on.open(), [/Device/, /cpu|cuda/]],
  };

  test.each(Object.keys(resources))('of %s is short, and tells of its disposal', (name) => {
    const [create, patterns] = resources[name];
    const resource = create(on.device);
    expectPrinted(resource, patterns);
    expect(inspect(resource)).not.toMatch(/disposed/);
    resource.dispose();
    expectPrinted(resource, [/disposed/]);
  });
});
