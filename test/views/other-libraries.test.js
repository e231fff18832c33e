// Arrays of other libraries are copied as they come, and compared with their own indexers.
const vm = require('node:vm');
const stdlibArray = require('@stdlib/ndarray-ctor');
const { copy, view } = require('cuda-memcpy3d');
const ndarray = require('ndarray');
const npy = require('npyjs');
const { bytesOf, counting, expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { ARRAY_TYPES, DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { range } = require('../support/reference');

/** Imports an ES module with Node's own loader, which jest's sandbox otherwise replaces. */
const importModule = vm.runInThisContext('(name) => import(name)', {
  filename: __filename,
  importModuleDynamically: vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
});

/** `get(...index)` for every index of `shape`, last axis fastest. */
const elements = (shape, get) =>
  combinations({ ...shape.map((side) => range(0, side)) }).map((index) =>
    get(...Object.values(index)),
  );

/** The bytes of a version 1.0 .npy file. */
function npyFile(descr, fortranOrder, shape, data) {
  const order = fortranOrder ? 'True' : 'False';
  const fields = `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': (${shape.join(', ')}), }`;
  const header = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${fields.padEnd(117)}\n`, 'latin1');
  return new Uint8Array(Buffer.concat([header, bytesOf(data)])).buffer;
}

describeOnDevices('arrays of other libraries', (on) => {
  async function uploaded(source, dtype) {
    const volume = on.volume([...source.shape], dtype);
    await volume.write(source);
    return [...(await volume.read()).data];
  }

  /** Uploads an array that has a `get` method, then downloads other values into it. */
  async function checkBothWays(array, dtype) {
    const contents = () => elements(array.shape, (...index) => array.get(...index));
    expect(await uploaded(array, dtype)).toEqual(contents());
    const volume = on.volume([...array.shape], dtype);
    const values = array.data.constructor.from(contents().reverse());
    await volume.write(values);
    await copy(array, volume);
    expect(contents()).toEqual([...values]);
  }

  test('ndarray: dense, cropped, stepped, transposed and picked', () => {
    const forms = {
      dense: (a) => a,
      cropped: (a) => a.lo(1, 1, 2).hi(2, 3, 3),
      stepped: (a) => a.step(-1, 2, -2),
      transposed: (a) => a.transpose(2, 0, 1),
      picked: (a) => a.pick(null, 3, null),
    };
    return checkAll(Object.keys(forms), (form) =>
      checkBothWays(forms[form](ndarray(counting(Float32Array, 120), [4, 5, 6])), 'float32'),
    );
  });

  test('ndarray: its own names for dtypes', async () => {
    await checkBothWays(ndarray(counting(Uint8ClampedArray, 6), [2, 3]), 'uint8');
    await checkBothWays(ndarray(Buffer.from([1, 2, 3, 4, 5, 6]), [2, 3]), 'uint8');
    await checkBothWays(ndarray(BigInt64Array.of(1n, -2n, 3n, 4n), [2, 2]), 'int64');
  });

  test('@stdlib/ndarray: row-major, column-major, reversed and of rank 0', async () => {
    const layouts = [
      [[2, 3, 4], [12, 4, 1], 0, 'row-major'],
      [[2, 3, 4], [1, 2, 6], 0, 'column-major'],
      [[2, 3, 2], [-12, 4, -2], 15, 'row-major'],
      [[], [0], 5, 'row-major'],
    ];
    await checkAll(layouts, (layout) =>
      checkBothWays(stdlibArray('float64', counting(Float64Array, 24), ...layout), 'float64'),
    );
    await checkBothWays(
      stdlibArray('uint8c', counting(Uint8ClampedArray, 24), ...layouts[1]),
      'uint8',
    );
  });

  test('npyjs: C and Fortran order', () => {
    const types = {
      '<i2': [Int16Array, 'int16'],
      '<f4': [Float32Array, 'float32'],
      '|u1': [Uint8Array, 'uint8'],
      '<f8': [Float64Array, 'float64'],
    };
    const cases = combinations({ descr: Object.keys(types), fortranOrder: [false, true] });
    return checkAll(cases, async ({ descr, fortranOrder }) => {
      const [Type, dtype] = types[descr];
      const parsed = npy.parse(npyFile(descr, fortranOrder, [2, 3, 4], counting(Type, 24)));
      const valueAt = (z, y, x) => (fortranOrder ? z + 2 * y + 6 * x : 12 * z + 4 * y + x);
      expect(await uploaded(parsed, dtype)).toEqual(elements([2, 3, 4], valueAt));
    });
  });

  test('npyjs: halves, widened or kept as bits', async () => {
    const file = npyFile('<f2', false, [1, 2], Uint16Array.of(0x3c00, 0xc100));
    expect(await uploaded(npy.parse(file), 'float32')).toEqual([1, -2.5]);
    expect(await uploaded(npy.parse(file, { convertFloat16: false }), 'float16')).toEqual([
      0x3c00, 0xc100,
    ]);
  });

  test('npyjs: a file goes into a volume of its own shape and dtype', () => {
    const files = {
      '<f2': Uint16Array.of(0x3c00, 0xc100, 1, 0x7bff),
      '|b1': Uint8Array.of(1, 0, 0, 1),
      '<c8': Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8),
      '<c16': Float64Array.of(1, 2, 3, 4, 5, 6, 7, 8),
      '|i1': counting(Int8Array, 4),
      '<u2': counting(Uint16Array, 4),
      '<i4': counting(Int32Array, 4),
      '<u4': counting(Uint32Array, 4),
      '<i8': BigInt64Array.of(1n, -2n, 3n, 4n),
      '<u8': BigUint64Array.of(1n, 2n, 3n, 4n),
    };
    return checkAll(Object.keys(files), async (descr) => {
      const parsed = npy.parse(npyFile(descr, false, [2, 2], files[descr]));
      expect(await uploaded(parsed, parsed.dtype)).toEqual([...files[descr]]);
    });
  });

  test('ndarray and @stdlib/ndarray: plain arrays, and one that is read-only', async () => {
    expect(await uploaded(ndarray([1, 2, 3, 4], [2, 2]).transpose(1, 0), 'int8')).toEqual([
      1, 3, 2, 4,
    ]);
    const layout = [[2], [-1], 1, 'row-major'];
    expect(await uploaded(stdlibArray('generic', [1.5, 2], ...layout), 'float32')).toEqual([
      2, 1.5,
    ]);
    // Later versions of @stdlib/ndarray take { readonly: true }, and then have this flag.
    const frozen = stdlibArray('int16', Int16Array.of(1, 2), ...layout);
    Object.defineProperty(frozen, 'flags', { value: { ...frozen.flags, READONLY: true } });
    await expect(copy(frozen, on.volume([2], 'int16'))).rejects.toThrow(/read-only/);
    expect(await uploaded(frozen, 'int16')).toEqual([2, 1]);
  });

  test('@stdlib: complex arrays, which wrap a buffer and are no typed arrays', async () => {
    class Complex64Array {
      buffer = Float32Array.of(9, 9, 1, 2, 3, 4).buffer;
      byteOffset = 8;
      byteLength = 16;
    }
    const array = { data: new Complex64Array(), shape: [2], strides: [-1], offset: 1 };
    expect(await uploaded(array, 'complex64')).toEqual([3, 4, 1, 2]);
  });

  // These three libraries are too large to install for a test, so their objects are rebuilt here.
  test('ONNX Runtime and Transformers.js: tensors of every numeric type', () => {
    class OrtTensor {
      constructor(type, cpuData, dims) {
        Object.assign(this, { cpuData, dataLocation: 'cpu', type, dims, size: cpuData.length });
      }
      get data() {
        return this.cpuData;
      }
    }
    const forward = (name) => ({
      get() {
        return this.ort_tensor[name];
      },
    });
    const prototype = Object.create(null, {
      data: forward('data'),
      dims: forward('dims'),
      type: forward('type'),
      stride: { value: () => [3, 1] },
    });
    const wrapped = (ort_tensor) =>
      new Proxy(Object.assign(Object.create(prototype), { ort_tensor }), {});
    const types = DTYPES.filter((dtype) => !/complex|bfloat/.test(dtype));
    return checkAll(
      combinations({ type: types, wraps: [false, true] }),
      async ({ type, wraps }) => {
        const data = new ARRAY_TYPES[type](noise(6 * sizeOf(type)).slice().buffer);
        const [source, result] = [data, new ARRAY_TYPES[type](6)]
          .map((array) => new OrtTensor(type, array, [2, 3]))
          .map((tensor) => (wraps ? wrapped(tensor) : tensor));
        const volume = on.volume([2, 3], type);
        await volume.write(source);
        await copy(result, volume);
        expectBytes(result.data, data);
      },
    );
  });

  test('sharp: raw output of any depth, and the RawImage of Transformers.js', async () => {
    const size = { width: 2, height: 1, channels: 3 };
    for (const [depth, dtype] of [
      ['uchar', 'uint8'],
      ['ushort', 'uint16'],
      ['float', 'float32'],
    ]) {
      const data = Buffer.from(counting(ARRAY_TYPES[dtype], 6).buffer);
      const info = { format: 'raw', ...size, depth, premultiplied: false, size: data.length };
      expect(await uploaded(view({ data, info }), dtype)).toEqual(range(0, 6));
    }
    expect(view({ data: new Uint8ClampedArray(6), ...size }).shape).toEqual([1, 2, 3]);
  });

  test('zarrita: a boolean mask, in and out', async () => {
    const { BoolArray } = await importModule('zarrita');
    const mask = { data: new BoolArray([true, false, false]), shape: [3], stride: [1] };
    const volume = on.volume([3], 'bool');
    await volume.write(mask);
    expect((await volume.flip(0).read({ out: mask })).data).toBe(mask.data);
    expect([...mask.data]).toEqual([false, false, true]);
  });

  test.each([
    ['plain', [0, 1, 2]],
    ['transposed', [2, 0, 1]],
    ['Fortran-ordered', [2, 1, 0]],
  ])('zarrita: %s chunks, with those at the edges, assemble the array', async (_, order) => {
    const zarr = await importModule('zarrita');
    const [shape, chunkShape] = [
      [5, 7, 9],
      [2, 4, 5],
    ];
    const data = counting(Int16Array, 5 * 7 * 9);
    const codecs = [
      { name: 'transpose', configuration: { order } },
      { name: 'bytes', configuration: { endian: 'little' } },
    ];
    const stored = await zarr.create(zarr.root(new Map()), {
      shape,
      chunkShape,
      dtype: 'int16',
      codecs,
    });
    await zarr.set(stored, null, { data, shape, stride: [63, 9, 1] });

    const volume = on.volume(shape, 'int16');
    for (const cell of elements([3, 2, 2], (...index) => index)) {
      const box = cell.map((i, axis) => [
        i * chunkShape[axis],
        Math.min((i + 1) * chunkShape[axis], shape[axis]),
      ]);
      // An edge chunk is stored whole, with padding beyond the array's end.
      const chunk = view(await stored.getChunk(cell));
      await volume
        .slice(...box)
        .write(chunk.slice(...box.map(([start, stop]) => [0, stop - start])));
    }
    expectBytes((await volume.read()).data, data);

    const selection = await zarr.get(stored, [zarr.slice(1, 4), 6, zarr.slice(0, 9, 2)]);
    expect(await uploaded(selection, 'int16')).toEqual(
      elements([3, 5], (z, x) => 63 * (z + 1) + 54 + 2 * x),
    );
  });
});
