// Each case of the fixture was run through the real cuMemcpy3D (H200, driver 580.178). It holds
// either the CRC-32 of the whole destination afterwards, or the fields that a refusal may name.
const { readFileSync } = require('node:fs');
const { crc32 } = require('node:zlib');
const { MemoryType } = require('cuda-memcpy3d');
const { checkAll } = require('../support/cases');
const { describeOnDevices } = require('../support/harness');
const { INVALID, OUT_OF_BOUNDS, expectRejection } = require('../support/refusals');
const { regionPool } = require('../support/regions');

const LINEAR_BYTES = 65536;

const verdicts = readFileSync(`${__dirname}/driver-verdicts.jsonl`, 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const pattern = (start) =>
  new Uint8Array(2 * LINEAR_BYTES).map((_, i) => Math.imul(i + start, 2654435761) >>> 24);
const initialBytes = { src: pattern(1), dst: pattern(1000003) };

test('the fixture holds 1,000 verdicts', () => {
  expect(verdicts).toHaveLength(1000);
});

describeOnDevices('driver verdicts', (on) => {
  const calls = {
    synchronous: async (descriptor) => on.device.memcpy3D(descriptor),
    awaited: (descriptor) => on.device.memcpy3DAsync(descriptor),
  };

  test.each(Object.keys(calls))('%s copies agree with the driver', async (mode) => {
    const linear = regionPool(on, LINEAR_BYTES);
    await checkAll(verdicts, async (verdict) => {
      const descriptor = { ...verdict.descriptor };
      const [, dst] = ['src', 'dst'].map((side) => {
        const { kind, array } = verdict[side];
        const region = array
          ? on.region('array', array)
          : linear(kind === 'host' ? 'pageable' : kind, side);
        const unified = !array && descriptor[`${side}MemoryType`] === MemoryType.UNIFIED;
        descriptor[side + (unified ? 'Device' : region.field)] = region.data;
        return region.load(initialBytes[side].subarray(0, region.byteLength));
      });
      const done = calls[mode](descriptor);
      if (verdict.refuse) {
        await expectRejection(done, { code: [INVALID, OUT_OF_BOUNDS], field: verdict.refuse });
        dst.verify('destination of a refused copy');
      } else {
        await done;
        expect(crc32(dst.snapshot())).toBe(verdict.crc32);
      }
    });
  });
});
