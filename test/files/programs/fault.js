// Usage: fault.js DEVICE SCENARIO PATH. What needs a process of its own; it prints the outcomes.
const { existsSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { openFile, openNpy, saveNpy, view } = require('cuda-memcpy3d');
const { sleep } = require('../../safety/support/async');
const { openers } = require('../../support/devices');

const [deviceName, scenario, path] = process.argv.slice(2);
const layout = { shape: [3 * 2 ** 20], dtype: 'uint8' };
const volume = openers[deviceName]().allocVolume(layout);

const beside = (name) => join(dirname(path), name);
const fileView = async (options) => view({ data: await openFile(path, options), ...layout });

async function print(promise) {
  const outcome = await promise.then(
    () => 'done',
    (error) => `${error.name} ${error.code} ${error.path}`,
  );
  console.log(outcome);
}

async function untilStalled() {
  while (!existsSync(beside('reached'))) await sleep(1);
}

const scenarios = {
  read: async () => volume.write(await fileView()),
  async 'exit in mid-read'() {
    scenarios.read();
    await untilStalled();
    process.exit(7);
  },
  async 'killed in mid-save'() {
    saveNpy(path, volume);
    await untilStalled();
    process.kill(process.pid, 'SIGKILL');
  },
  async 'no room'() {
    await print(volume.fill(1).then(async () => (await fileView({ mode: 'r+' })).write(volume)));
    await print(saveNpy(path, volume));
    await print(openFile(beside('new'), { mode: 'wx', byteLength: volume.byteLength }));
  },
  async 'no permission'() {
    if (process.getuid() === 0) process.setuid(65534);
    for (const open of [openFile, openNpy]) await print(open(path));
    await print(saveNpy(path, volume));
  },
  async 'forgotten files'() {
    for (let i = 0; i < 1000; i++) await openFile(path);
    console.log('done');
  },
};

scenarios[scenario]();
