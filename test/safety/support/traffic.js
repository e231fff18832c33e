const { copy } = require('cuda-memcpy3d');
const { MiB } = require('./bytes');
const { places } = require('./places');

const CHAIN = ['pageable', 'device', 'array', 'pinned', 'managed', 'shared', 'pageable'];

/** Queues copies through every kind of memory on two streams; resolves when all have ended. */
function startTraffic(device, byteLength = 4 * MiB) {
  const streams = [device.stream, device.createStream()];
  const chains = streams.map(() => CHAIN.map((kind) => places[kind](device, byteLength).view));
  const promises = streams.flatMap((stream, s) => [
    ...chains[s].slice(1).map((dst, i) => copy(dst, chains[s][i], { stream })),
    chains[s][1].transpose(2, 1, 0).read({ stream }),
    stream.record().synchronize(),
  ]);
  return Promise.all(promises);
}

module.exports = { startTraffic };
