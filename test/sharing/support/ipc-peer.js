// The second process of ipc.test.js: carries out one action per message on the GPU.
const { openDevice } = require('cuda-memcpy3d');
const { int32View, readInt32 } = require('./checks');

const gpu = openDevice();

const actions = {
  async negate({ json }) {
    const memory = gpu.openIpc(json);
    const values = await readInt32(memory);
    await int32View(memory).write(Int32Array.from(values, (value) => -value));
    memory.dispose();
    return values;
  },
  async fillView({ json, value }) {
    const box = gpu.openIpc(json);
    const { data, shape, dtype } = await box.read();
    await box.fill(value);
    box.data.dispose();
    return { values: [...data], shape, dtype };
  },
  async openTwice({ json }) {
    const [first, second] = [gpu.openIpc(json), gpu.openIpc(json)];
    first.dispose();
    await gpu.synchronize();
    const values = await readInt32(second);
    second.dispose();
    return values;
  },
  async lastAfterEvent({ json, eventJson }) {
    const volume = gpu.openIpc(json);
    const event = gpu.openIpc(eventJson);
    gpu.stream.wait(event);
    const { data } = await volume.slice(-1).read();
    await event.synchronize();
    const { done } = event;
    volume.data.dispose();
    return { last: data[0], done };
  },
  async open({ json }) {
    gpu.openIpc(json);
    return 'opened';
  },
};

process.on('message', async ({ action, ...message }) => {
  process.send(await actions[action](message).catch((error) => error.code ?? error.stack));
});
