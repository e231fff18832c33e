// Sizes that do not fit in 16 or 32 bits. `LARGE=1` turns on the tests that need about 9 GiB.
const { copy, view } = require('cuda-memcpy3d');
const { bytesOf, expectBytes, expectZeros, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { describeOnDevices, withRoute } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');
const { MAIN_KINDS, regionPool } = require('../support/regions');

const GiB = 2 ** 30;
const testLarge = process.env.LARGE === '1' ? test : test.skip;
const TIMEOUT_MS = 300_000;

describeOnDevices(
  'large sizes',
  (on) => {
    test('a Depth of 100,000', () => {
      const region = regionPool(on, 2_200_000);
      const numbers = {
        ...{ WidthInBytes: 3, Height: 2, Depth: 100_000 },
        ...{
          srcPitch: 5,
          srcHeight: 3,
          srcXInBytes: 1,
          dstPitch: 7,
          dstHeight: 3,
          dstY: 1,
          dstZ: 2,
        },
      };
      const cases = combinations({ kind: MAIN_KINDS, upload: [true, false], route: on.routes });
      return checkAll(cases, async ({ kind, upload, route }) => {
        const sides = [region('device', 'volume'), region(kind, 'other')];
        const [dst, src] = upload ? sides : sides.reverse();
        await withRoute(route, () => on.device.memcpy3DAsync(modelDescriptor(numbers, dst, src)));
        dst.verify();
      });
    });

    testLarge(
      'offsets and pitches past 4 GiB',
      async () => {
        const memory = on.own(on.device.alloc(4 * GiB + 2 ** 20));
        const bytesAt = async (offset) =>
          (await view({ data: memory, dtype: 'uint8', shape: [40], offset }).read()).data;
        const layouts = {
          x: [{ XInBytes: 4 * GiB + 100, Pitch: 4 * GiB + 200, Height: 1 }, 1, 1, [4 * GiB + 100]],
          y: [{ Y: 2 ** 22 + 1, Pitch: 1024 }, 2, 1, [4 * GiB + 1024, 4 * GiB + 2048]],
          z: [{ Z: 4096, Y: 3, Pitch: 1024, Height: 1024 }, 1, 1, [4 * GiB + 3072]],
          pitch: [{ XInBytes: 5000, Pitch: 4 * GiB + 64 }, 2, 1, [5000, 4 * GiB + 5064]],
          slice: [{ Y: 8, Pitch: 1024, Height: 2 ** 22 + 1 }, 1, 2, [8192, 4 * GiB + 9216]],
        };
        const cases = combinations({
          layout: Object.keys(layouts),
          kind: MAIN_KINDS,
          route: on.routes,
        });
        const region = regionPool(on, 80);
        let seed = 0;
        await checkAll(cases, async ({ layout, kind, route }) => {
          const [fields, Height, Depth, rowOffsets] = layouts[layout];
          const [sent, received] = [
            region(kind, 'src').load(noise(80, --seed)),
            region(kind, 'dst'),
          ];
          const descriptor = (far, near, buffer) => ({
            ...{ WidthInBytes: 40, Height, Depth, [`${far}Device`]: memory },
            ...Object.fromEntries(Object.entries(fields).map(([name, n]) => [far + name, n])),
            ...{ ...buffer.as(near), [`${near}Pitch`]: 40, [`${near}Height`]: Height },
          });
          await withRoute(route, () => on.device.memcpy3DAsync(descriptor('dst', 'src', sent)));
          withRoute(route, () => on.device.memcpy3D(descriptor('src', 'dst', received)));
          received.model.set(sent.model.subarray(0, 40 * rowOffsets.length));
          received.verify();
          for (const [row, offset] of rowOffsets.entries()) {
            expectBytes(await bytesAt(offset), sent.model.subarray(40 * row, 40 * row + 40));
            if (offset > 4 * GiB) expectZeros(await bytesAt(offset - 4 * GiB), 'wrapped address');
          }
        });
      },
      TIMEOUT_MS,
    );

    testLarge('rows that span about 2 GiB, forwards and backwards', () => {
      const data = on.own(on.device.alloc(2 * GiB + 4096));
      const cases = combinations({
        width: [5, 64, 301],
        past: [-1, 0, 1024],
        flipped: [false, true],
      });
      return checkAll(cases, async ({ width, past, flipped }) => {
        const step = 2 * GiB - width + past;
        const rows = view({ data, dtype: 'uint8', shape: [2, width], stride: [step, 1] });
        const [near, bytes] = [on.volume([2, width], 'uint8'), noise(2 * width, width + past)];
        await rows.slice(0).write(bytes.subarray(0, width));
        await rows.slice(1).write(bytes.subarray(width));
        await copy(near, flipped ? rows.flip(0) : rows);
        expectBytes((await (flipped ? near.flip(0) : near).read()).data, bytes);
      });
    });

    // More than 2³⁰ float32. The odd row length puts any address that wraps on other values.
    const [ROWS, COLUMNS] = [1025, 2 ** 20 + 7];
    const SAMPLED_ROWS = [0, 511, 512, 1023, 1024];
    const template = new Float32Array(noise(4 * (COLUMNS + ROWS)).buffer);
    const expectedRow = (n) => bytesOf(template.subarray(n, n + COLUMNS));

    testLarge(
      'more than 2³⁰ float32 go up and come back',
      async () => {
        const data = new Float32Array(ROWS * COLUMNS);
        const row = (n) => bytesOf(data.subarray(n * COLUMNS, (n + 1) * COLUMNS));
        for (let n = 0; n < ROWS; n++) row(n).set(expectedRow(n));
        const volume = on.volume([ROWS, COLUMNS], 'float32');
        await volume.write(data);
        for (const n of SAMPLED_ROWS) {
          expectBytes((await volume.slice(n, null).read()).data, expectedRow(n), `row ${n}`);
        }
        await volume.flip(0).read({ out: data });
        for (let n = 0; n < ROWS; n++) expectBytes(row(n), expectedRow(ROWS - 1 - n), `row ${n}`);
      },
      TIMEOUT_MS,
    );

    testLarge(
      'more than 4 GiB are filled, copied and transposed on the device',
      async () => {
        const [first, second] = [0, 1].map(() => on.volume([ROWS, COLUMNS], 'float32'));
        const expectRows = async (volume, label) => {
          for (const n of SAMPLED_ROWS) {
            expectBytes(
              (await volume.slice(n, null).read()).data,
              expectedRow(n),
              `${label}, row ${n}`,
            );
          }
        };
        await first.write({ data: template, shape: [ROWS, COLUMNS], stride: [1, 1] });
        await copy(second, first);
        await expectRows(second, 'copy');
        const columns = view({ data: first.data, shape: [COLUMNS, ROWS], dtype: 'float32' });
        await copy(columns, second.transpose(1, 0));
        await expectRows(columns.transpose(1, 0), 'transpose');
        await view({ data: second.data, shape: [4 * ROWS * COLUMNS], dtype: 'uint8' }).fill(7);
        for (const n of SAMPLED_ROWS) {
          const { data } = await second.slice(n, null).read();
          expectBytes(data, new Uint8Array(4 * COLUMNS).fill(7), `fill, row ${n}`);
        }
      },
      TIMEOUT_MS,
    );
  },
  {},
);
