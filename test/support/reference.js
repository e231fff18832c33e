// Naive copies to hold the library against. They share no stride arithmetic with it: a view is a
// list of positions per axis, which slicing filters, flipping reverses and transposing reorders.

const range = (start, stop, step = 1) =>
  Array.from({ length: Math.ceil((stop - start) / step) }, (_, i) => start + i * step);

const product = (numbers) => numbers.reduce((a, b) => a * b, 1);

const denseStride = (shape) => shape.map((_, axis) => product(shape.slice(axis + 1)));

class NaiveView {
  constructor(origin, axes) {
    this.origin = origin;
    this.axes = axes;
  }

  static of({ shape, stride = denseStride(shape), offset = 0 }) {
    const axes = shape.map((length, axis) => range(0, length).map((i) => i * stride[axis]));
    return new NaiveView(offset, axes);
  }

  get shape() {
    return this.axes.map((positions) => positions.length);
  }

  slice(...selectors) {
    let { origin } = this;
    const axes = [];
    this.axes.forEach((positions, axis) => {
      const selector = selectors[axis] ?? [0, positions.length];
      if (typeof selector === 'number') {
        origin += positions.at(selector);
      } else {
        const [start, stop, step = 1] = selector;
        axes.push(positions.slice(start, stop).filter((_, i) => i % step === 0));
      }
    });
    return new NaiveView(origin, axes);
  }

  flip(axis) {
    return new NaiveView(this.origin, this.axes.with(axis, this.axes[axis].toReversed()));
  }

  transpose(...order) {
    const axes = order.map((axis) => this.axes[axis]);
    return new NaiveView(this.origin, axes);
  }

  /** Calls `visit` with the position of every element, last axis fastest. */
  forEach(visit, axis = 0, position = this.origin) {
    const positions = this.axes[axis];
    if (!positions) visit(position);
    else if (axis === this.axes.length - 1) for (const p of positions) visit(position + p);
    else for (const p of positions) this.forEach(visit, axis + 1, position + p);
  }

  /** The elements, of `size` bytes each, as dense bytes. */
  gather(bytes, size) {
    const dense = new Uint8Array(product(this.shape) * size);
    let next = 0;
    this.forEach((position) => {
      for (let b = 0; b < size; b++) dense[next++] = bytes[position * size + b];
    });
    return dense;
  }

  /** Writes `dense` to the elements, starting it again whenever it ends. */
  scatter(bytes, size, dense) {
    let next = 0;
    this.forEach((position) => {
      if (next === dense.length) next = 0;
      for (let b = 0; b < size; b++) bytes[position * size + b] = dense[next++];
    });
  }
}

/** Where each row starts that one side of a descriptor covers in a region. */
function rowStarts(descriptor, side, region) {
  const field = (name) => descriptor[side + name] ?? 0;
  const [pitch, height] =
    region.kind === 'array'
      ? [region.extent.WidthInBytes, region.extent.Height]
      : [field('Pitch'), field('Height')];
  const [x, y, z] = ['XInBytes', 'Y', 'Z'].map(field);
  const starts = [];
  for (let slice = z; slice < z + descriptor.Depth; slice++) {
    for (let row = y; row < y + descriptor.Height; row++)
      starts.push((slice * height + row) * pitch + x);
  }
  return starts;
}

/** Applies a descriptor's numbers to the models of two regions, and returns it with operands. */
function modelDescriptor(numbers, dst, src) {
  const [to, from] = [dst.model, dst === src ? src.model.slice() : src.model];
  const [targets, sources] = [rowStarts(numbers, 'dst', dst), rowStarts(numbers, 'src', src)];
  const width = numbers.WidthInBytes;
  sources.forEach((source, row) => {
    const target = targets[row];
    for (let b = 0; b < width; b++) to[target + b] = from[source + b];
  });
  return { ...numbers, ...dst.as('dst'), ...src.as('src') };
}

module.exports = { NaiveView, denseStride, modelDescriptor, product, range };
