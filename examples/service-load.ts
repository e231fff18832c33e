// Starts the example service on a free loopback port, loads it and prints its rates.
//   node out/examples/service-load.js [--seconds 4] [--connections 16] [--device auto]
//     [--reload 512]   then do it again while the service keeps uploading so many MiB
import { spawn } from 'node:child_process';
import { Agent, get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { buffer } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import type { Reloaded } from './service';
import { deviceOption, run } from './support/main';

const BOX_EDGE = 32;
const agent = new Agent({ keepAlive: true });
const below = (limit: number) => Math.floor(Math.random() * limit);

async function download(url: string): Promise<Buffer> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, { agent }, resolve).on('error', reject);
  });
  const body = await buffer(response);
  if (response.statusCode !== 200) throw new Error(`${url}: ${response.statusCode} ${body}`);
  return body;
}

async function describe(origin: string): Promise<{ shape: number[]; reloaded?: Reloaded }> {
  return JSON.parse(String(await download(origin)));
}

function uploadRate(before: Reloaded, after: Reloaded): string {
  if (after.bytes === before.bytes) return 'no upload ended';
  const rate = (after.bytes - before.bytes) / (after.ms - before.ms) / 1e6;
  return `upload ${rate.toPrecision(3)} GB/s`;
}

/** Each connection asks again once it has its answer, which bounds the requests in flight. */
async function measure(
  label: string,
  seconds: number,
  connections: number,
  origin: string,
  path: () => string,
) {
  const { reloaded: before } = await describe(origin);
  const latencies: number[] = [];
  const start = performance.now();
  const client = async () => {
    do {
      const sent = performance.now();
      await download(origin + path());
      latencies.push(performance.now() - sent);
    } while (performance.now() - start < seconds * 1000);
  };
  await Promise.all(Array.from({ length: connections }, client));
  const rate = Math.round((latencies.length * 1000) / (performance.now() - start));
  latencies.sort((a, b) => a - b);
  const [p50, p99] = [0.5, 0.99].map((q) => latencies[Math.floor(q * latencies.length)].toFixed(2));
  const { reloaded: after } = await describe(origin);
  const upload = before && after ? `, ${uploadRate(before, after)}` : '';
  console.log(`${label}: ${rate} requests/s, p50 ${p50} ms, p99 ${p99} ms${upload}`);
}

async function load(origin: string, seconds: number, connections: number) {
  const { shape } = await describe(origin);
  await measure('planes as PNG', seconds / 2, connections, origin, () => {
    const axis = below(3);
    return `/plane?axis=${'zyx'[axis]}&index=${below(shape[axis])}`;
  });
  await measure(`boxes of ${BOX_EDGE}³`, seconds / 2, connections, origin, () => {
    const starts = shape.map((length) => below(length - BOX_EDGE));
    const [z, y, x] = starts.map((start) => `${start}:${start + BOX_EDGE}`);
    return `/box?z=${z}&y=${y}&x=${x}`;
  });
}

async function serveAndLoad(options: string[], seconds: number, connections: number) {
  const command = [require.resolve('./service'), '--port=0', ...options];
  const service = spawn(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    for await (const banner of createInterface(service.stdout)) {
      console.log(`${banner}, ${connections} connections`);
      return await load(banner.slice(banner.indexOf('http://')), seconds, connections);
    }
    throw new Error('the service did not start');
  } finally {
    service.kill();
  }
}

run(async () => {
  const { values } = parseArgs({
    options: {
      ...deviceOption,
      seconds: { type: 'string', default: '4' },
      connections: { type: 'string', default: '16' },
      reload: { type: 'string' },
    },
  });
  const [seconds, connections] = [Number(values.seconds), Number(values.connections)];
  if (!(seconds > 0 && connections >= 1)) {
    throw new Error('--seconds and --connections must be positive numbers');
  }
  const device = `--device=${values.device}`;
  await serveAndLoad([device], seconds, connections);
  if (values.reload !== undefined) {
    console.log(`\nwhile reloading ${values.reload} MiB:`);
    await serveAndLoad([device, `--reload=${values.reload}`], seconds, connections);
  }
});
