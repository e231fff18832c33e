// Every kind of memory as a uint8 volume, and every call that copies one volume to another.
const { copy, copyBatch, copySync, prepare, view } = require('cuda-memcpy3d');

const SIDE = 256;

const shapeOf = (byteLength) => [byteLength / SIDE / SIDE, SIDE, SIDE];

function place(data, byteLength, operandKind, resource) {
  const volume = view({ data, shape: shapeOf(byteLength), dtype: 'uint8' });
  return { view: volume, operand: data, operandKind, resource };
}

const hostPlace = (bytes) => place(bytes, bytes.length, 'Host');
const ownedPlace = (memory, operandKind) => place(memory, memory.byteLength, operandKind, memory);

/** Each gives `{ view, operand, operandKind, resource }`; `resource` is what can be disposed of. */
const places = {
  pageable: (_device, byteLength) => hostPlace(new Uint8Array(byteLength)),
  shared: (_device, byteLength) => hostPlace(new Uint8Array(new SharedArrayBuffer(byteLength))),
  pinned: (device, byteLength) => ownedPlace(device.allocPinned(byteLength), 'Host'),
  registered: (device, byteLength) =>
    ownedPlace(device.pin(new Uint8Array(new SharedArrayBuffer(byteLength))), 'Host'),
  managed: (device, byteLength) => ownedPlace(device.allocManaged(byteLength), 'Device'),
  device: (device, byteLength) => ownedPlace(device.alloc(byteLength), 'Device'),
  array: (device, byteLength) => {
    const [Depth, Height, Width] = shapeOf(byteLength);
    const format = { Format: 'UNSIGNED_INT8', NumChannels: 1 };
    const array = device.createArray({ Width, Height, Depth, ...format });
    return { view: array.view(), operand: array, operandKind: 'Array', resource: array };
  },
};

/** A volume of one axis. */
const bytesOn = (device, length) => device.allocVolume({ shape: [length], dtype: 'uint8' });

/** A new place of the given kind that holds `bytes`. */
function filledPlace(kind, device, bytes) {
  const filled = places[kind](device, bytes.length);
  copySync(filled.view, hostPlace(bytes).view, { stream: device.stream });
  return filled;
}

function contentsOf(device, { view: source }) {
  const bytes = new Uint8Array(source.byteLength);
  copySync(hostPlace(bytes).view, source, { stream: device.stream });
  return bytes;
}

function descriptorOf(dst, src) {
  const [Depth, Height, WidthInBytes] = src.view.shape;
  const operands = {
    [`src${src.operandKind}`]: src.operand,
    [`dst${dst.operandKind}`]: dst.operand,
  };
  return { WidthInBytes, Height, Depth, ...operands };
}

const halves = (dst, src) =>
  [
    [0, SIDE / 2],
    [SIDE / 2, SIDE],
  ].map((rows) => ({ dst: dst.view.slice(null, rows), src: src.view.slice(null, rows) }));

/** All have the same result. */
const calls = {
  memcpy3DAsync: (device, dst, src, options) =>
    device.memcpy3DAsync(descriptorOf(dst, src), options),
  copy: (_device, dst, src, options) => copy(dst.view, src.view, options),
  write: (_device, dst, src, options) => dst.view.write(src.operand, options),
  read: (_device, dst, src, options) => src.view.read({ out: dst.operand, ...options }),
  copyBatch: (_device, dst, src, options) => copyBatch(halves(dst, src), options),
  'prepared run': (_device, dst, src, options) => prepare(halves(dst, src)).run(options),
};

function disposeAll(...owners) {
  for (const owner of owners) owner.resource?.dispose();
}

module.exports = {
  bytesOn,
  calls,
  contentsOf,
  descriptorOf,
  disposeAll,
  filledPlace,
  hostPlace,
  places,
};
