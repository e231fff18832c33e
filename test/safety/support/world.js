// Volumes and streams of the library beside plain arrays that say what each volume must hold.
const assert = require('node:assert/strict');
const { copy, copyBatch, copySync } = require('cuda-memcpy3d');
const { forceRoute, holdStream } = require('../../../dist/testing');
const { turn, watch } = require('./async');
const { expectBytes, MiB, noise } = require('./bytes');
const { contentsOf, disposeAll, filledPlace, places } = require('./places');

const VOLUME_BYTES = 0.75 * MiB;

class World {
  static STREAMS = 3;
  static SLOTS = 5;
  static KINDS = Object.keys(places);

  #device;
  #slots;
  #streams;
  #releases = new Map();
  #pending = [];

  constructor(device, kinds) {
    this.#device = device;
    this.#streams = Array.from({ length: World.STREAMS }, () => device.createStream());
    this.#slots = kinds.map((kind, seed) => {
      const model = noise(VOLUME_BYTES, seed);
      return { ...filledPlace(kind, device, model), model };
    });
  }

  copy(s, move, withSignal) {
    const signal = withSignal ? new AbortController().signal : undefined;
    const { dst, src } = this.#applied(s, move);
    this.#track(copy(dst, src, { stream: this.#streams[s], signal }));
  }

  copySync(s, move) {
    this.#releaseAll();
    const { dst, src } = this.#applied(s, move);
    copySync(dst, src, { stream: this.#streams[s] });
  }

  copyBatch(s, moves) {
    const items = moves.map((move) => this.#applied(s, move));
    this.#track(copyBatch(items, { stream: this.#streams[s] }));
  }

  fill(s, side, extent, value) {
    const box = this.#box(s, side, extent);
    box.set(new Uint8Array(box.view.size).fill(value));
    this.#track(box.view.fill(value, { stream: this.#streams[s] }));
  }

  read(s, side, extent) {
    const box = this.#box(s, side, extent);
    const expected = box.get();
    const reading = box.view.read({ stream: this.#streams[s] });
    this.#track(reading.then(({ data }) => expectBytes(data, expected, 'a read')));
  }

  abortedCopy(s, { dst, src, extent }) {
    const controller = new AbortController();
    const [to, from] = [dst, src].map((side) => this.#box(s, side, extent).view);
    const copying = copy(to, from, { stream: this.#streams[s], signal: controller.signal });
    controller.abort();
    return assert.rejects(copying, { name: 'AbortError' });
  }

  replaceMemory(slot, kind) {
    disposeAll(this.#slots[slot]);
    const model = new Uint8Array(VOLUME_BYTES);
    this.#slots[slot] = { ...places[kind](this.#device, VOLUME_BYTES), model };
  }

  replaceStream(s) {
    this.release(s);
    const successor = this.#device.createStream();
    successor.wait(this.#streams[s].record());
    this.#streams[s].dispose();
    this.#streams[s] = successor;
  }

  hold(s) {
    if (!this.#releases.has(s)) this.#releases.set(s, holdStream(this.#streams[s]));
  }

  release(s) {
    this.#releases.get(s)?.();
    this.#releases.delete(s);
  }

  synchronize(s) {
    this.#releaseAll();
    return this.#streams[s].synchronize();
  }

  turn() {
    return turn();
  }

  forceRoute(route) {
    forceRoute(route);
  }

  async verify() {
    this.#releaseAll();
    for (const { done } of this.#pending) assert.ifError((await done).error);
    for (const [i, slot] of this.#slots.entries()) {
      expectBytes(contentsOf(this.#device, slot), slot.model, `volume ${i}`);
    }
    assert.equal(this.#device.stats().queueDepth, 0);
  }

  dispose() {
    forceRoute(null);
    this.#releaseAll();
    disposeAll(...this.#slots);
    for (const stream of this.#streams) stream.dispose();
  }

  #track(promise) {
    this.#pending.push(watch(promise));
  }

  #releaseAll() {
    for (const s of this.#releases.keys()) this.release(s);
  }

  /** Makes the move in the model, and returns the views for the library to do the same. */
  #applied(s, { dst, src, extent }) {
    const [to, from] = [dst, src].map((side) => this.#box(s, side, extent));
    to.set(from.get());
    return { dst: to.view, src: from.view };
  }

  /** A box for stream `s`, which first waits for the stream that last used the volume. */
  #box(s, { slot: index, origin, flip }, extent) {
    const slot = this.#slots[index];
    if ((slot.lastStream ?? s) !== s)
      this.#streams[s].wait(this.#streams[slot.lastStream].record());
    slot.lastStream = s;
    return boxOf(slot, origin, extent, flip);
  }
}

/** The same box as a view and as `get` and `set` on the model, fitted into the volume. */
function boxOf({ view: volume, model }, origin, extent, flip) {
  const ranges = volume.shape.map((length, axis) => {
    const size = Math.min(extent[axis], length);
    const start = origin[axis] % (length - size + 1);
    return [start, start + size];
  });
  const [zs, ys] = ranges.map(([start, stop], axis) =>
    Array.from({ length: stop - start }, (_, i) => (axis === flip ? stop - 1 - i : start + i)),
  );
  const [, height, width] = volume.shape;
  const [left, right] = ranges[2];
  const rows = zs.flatMap((z) => ys.map((y) => (z * height + y) * width + left));
  const rowLength = right - left;
  const oriented = (row) => (flip === 2 ? row.toReversed() : row);
  const box = volume.slice(...ranges);
  return {
    view: flip === null ? box : box.flip(flip),
    get() {
      const dense = new Uint8Array(rows.length * rowLength);
      for (const [i, at] of rows.entries()) {
        dense.set(oriented(model.subarray(at, at + rowLength)), i * rowLength);
      }
      return dense;
    },
    set(dense) {
      for (const [i, at] of rows.entries()) {
        model.set(oriented(dense.subarray(i * rowLength, (i + 1) * rowLength)), at);
      }
    },
  };
}

module.exports = { World };
