const { openDevice } = require('cuda-memcpy3d');
const { codeOf } = require('./support/checks');

const cpu = openDevice('cpu');
const volume = cpu.allocVolume({ shape: [2, 2], dtype: 'uint8' });
const handle = Buffer.alloc(64, 1).toString('base64');
afterAll(() => cpu.dispose());

test.each([
  ['memory.exportIpc()', () => cpu.alloc(4).exportIpc()],
  ['view.exportIpc()', () => volume.exportIpc()],
  ['event.exportIpc()', () => cpu.stream.record().exportIpc()],
  ['view.cudaArrayInterface', () => volume.cudaArrayInterface],
  [
    'openIpc()',
    () => cpu.openIpc(JSON.stringify({ type: 'memory', handle, offset: 0, byteLength: 4 })),
  ],
])('%s is unsupported on the CPU device', (_, call) => {
  expect(codeOf(call)).toBe('ERR_UNSUPPORTED');
});
