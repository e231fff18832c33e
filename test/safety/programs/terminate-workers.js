// Usage: terminate-workers.js DEVICE. Only the workers load the addon, so Node may unload it.
const { once } = require('node:events');
const { Worker } = require('node:worker_threads');

async function main() {
  for (let round = 0; round < 3; round++) {
    const argv = [process.argv[2], 'busy until terminated'];
    const worker = new Worker(require.resolve('./ending'), { argv });
    await once(worker, 'message');
    await worker.terminate();
  }
  console.log('all workers ended');
}

main();
