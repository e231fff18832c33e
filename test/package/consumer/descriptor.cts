// A CommonJS program that uses the installed package.
import assert = require('node:assert/strict');
import cuda = require('cuda-memcpy3d');

const device: cuda.Device = cuda.openDevice('auto');
const box = { WidthInBytes: 4, Height: 3, Depth: 2 };
const memory = device.allocPitched(box);
const source = Uint8Array.from({ length: 24 }, (_, i) => i);
const result = new Uint8Array(24);

device.memcpy3D({ ...box, srcHost: source, dstDevice: memory });
device.memcpy3D({ ...box, srcDevice: memory, dstHost: result });
assert.deepEqual(result, source);

// @ts-expect-error A misspelt field is refused by the types as well.
assert.throws(() => device.memcpy3D({ ...box, scrHost: source }), cuda.CudaError);
console.log(`require: copied on ${device.kind} with Node ${process.version}`);
