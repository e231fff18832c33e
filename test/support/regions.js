const { view } = require('cuda-memcpy3d');
const { expectBytes, noise } = require('./bytes');
const { texelSize } = require('./dtypes');

const LINEAR_KINDS = ['pageable', 'shared', 'pinned', 'registered', 'managed', 'device'];

/** One kind for each way that the planner treats linear memory. */
const MAIN_KINDS = ['pageable', 'pinned', 'device'];

const sharedBytes = (size) => new Uint8Array(new SharedArrayBuffer(size));

const allocators = {
  pageable: (_, size) => ({ field: 'Host', data: new Uint8Array(size) }),
  shared: (_, size) => ({ field: 'Host', data: sharedBytes(size) }),
  pinned: (device, size) => ({ field: 'Host', data: device.allocPinned(size) }),
  registered: (device, size) => ({ field: 'Host', data: device.pin(sharedBytes(size)) }),
  managed: (device, size) => ({ field: 'Device', data: device.allocManaged(size) }),
  device: (device, size) => ({ field: 'Device', data: device.alloc(size) }),
  array: (device, descriptor) => ({ field: 'Array', data: device.createArray(descriptor) }),
};

/** The descriptor extent that covers a whole CUDA array. */
function arrayExtent(descriptor) {
  return {
    WidthInBytes: descriptor.Width * texelSize(descriptor),
    Height: descriptor.Height || 1,
    Depth: descriptor.Depth || 1,
  };
}

/**
 * Memory of any kind beside a `model` of the bytes that it should hold. Tests apply each copy to
 * both, and `verify` compares all the bytes, inside the box and outside.
 */
class Region {
  /** `size` is a byte length, or the descriptor of an array. */
  constructor(device, kind, size, { field, data }) {
    Object.assign(this, { device, kind, field, data });
    this.extent =
      kind === 'array' ? arrayExtent(size) : { WidthInBytes: size, Height: 1, Depth: 1 };
    this.byteLength = this.extent.WidthInBytes * this.extent.Height * this.extent.Depth;
    this.hostBytes = ArrayBuffer.isView(data) ? data : data.bytes;
    this.model = new Uint8Array(this.byteLength);
  }

  /** The descriptor field that names this memory as 'src' or 'dst'. */
  as(side) {
    return { [side + this.field]: this.data };
  }

  view(layout) {
    return this.kind === 'array'
      ? this.data.view()
      : view({ data: this.data, ...layout, offset: layout.offset ?? 0 });
  }

  load(bytes) {
    this.initial = bytes;
    this.model.set(bytes);
    if (this.hostBytes) this.hostBytes.set(bytes);
    else this.device.memcpy3D({ ...this.extent, ...this.as('dst'), srcHost: bytes });
    return this;
  }

  reset() {
    return this.load(this.initial);
  }

  snapshot() {
    if (this.hostBytes) return this.hostBytes;
    const bytes = new Uint8Array(this.byteLength);
    this.device.memcpy3D({ ...this.extent, ...this.as('src'), dstHost: bytes });
    return bytes;
  }

  verify(label = 'region') {
    expectBytes(this.snapshot(), this.model, `${this.kind} ${label}`);
  }

  dispose() {
    this.data.dispose?.();
  }
}

let regionsMade = 0;

/** A region of the given kind, filled with noise that no other region holds. */
function createRegion(device, kind, size) {
  const region = new Region(device, kind, size, allocators[kind](device, size));
  return region.load(noise(region.byteLength, ++regionsMade));
}

/** Hands out regions by kind and role, allocating each once, as pinned allocation is slow. */
function regionPool(on, size) {
  const regions = {};
  return (kind, role) => {
    const key = `${kind} ${role}`;
    regions[key] = regions[key]?.reset() ?? on.region(kind, size);
    return regions[key];
  };
}

module.exports = { LINEAR_KINDS, MAIN_KINDS, Region, arrayExtent, createRegion, regionPool };
