// The ways in which JavaScript can take the bytes from under a typed array.
const { MessageChannel, receiveMessageOnPort } = require('node:worker_threads');
const { gc } = require('./async');

const WASM_PAGE = 65536;

function detacher(allocate, detach) {
  return (byteLength) => {
    const buffer = allocate(byteLength);
    return { bytes: new Uint8Array(buffer, 0, byteLength), detach: () => detach(buffer) };
  };
}

const fixed = (byteLength) => new ArrayBuffer(byteLength);
const resizable = (byteLength) => new ArrayBuffer(byteLength, { maxByteLength: byteLength });
const transfer = (buffer) => structuredClone(buffer, { transfer: [buffer] });

/** Unlike structuredClone, this also moves a buffer that Node has marked as untransferable. */
function moveByByobRead(buffer) {
  let controller;
  const start = (given) => {
    controller = given;
  };
  const stream = new ReadableStream({ type: 'bytes', start });
  stream.getReader({ mode: 'byob' }).read(new Uint8Array(buffer));
  return controller.byobRequest.view.buffer;
}

function shrinkTo(fraction) {
  return detacher(resizable, (buffer) => {
    buffer.resize(buffer.byteLength * fraction);
    return buffer;
  });
}

/** Each gives `{ bytes, detach }`; `detach()` returns the buffer that holds what is left. */
const detachers = {
  'transferred by structuredClone': detacher(fixed, transfer),
  'transferred and freed': detacher(fixed, (buffer) => {
    transfer(buffer);
    gc();
    return fixed(0);
  }),
  'posted to a port': detacher(fixed, (buffer) => {
    const { port1, port2 } = new MessageChannel();
    port1.postMessage(buffer, [buffer]);
    const { message } = receiveMessageOnPort(port2);
    port1.close();
    return message;
  }),
  'shrunk to nothing': shrinkTo(0),
  'shrunk to half': shrinkTo(0.5),
  'handed to a BYOB read': detacher(fixed, moveByByobRead),
  'WebAssembly memory that grows': (byteLength) => {
    const memory = new WebAssembly.Memory({ initial: byteLength / WASM_PAGE });
    const detach = () => {
      memory.grow(1);
      return memory.buffer;
    };
    return { bytes: new Uint8Array(memory.buffer), detach };
  },
};

// Node 20 has no ArrayBuffer.prototype.transfer.
if (ArrayBuffer.prototype.transfer) {
  detachers['moved by transfer()'] = detacher(fixed, (buffer) => buffer.transfer());
  for (const [name, factor] of Object.entries({ larger: 2, smaller: 0.5 })) {
    detachers[`moved by transfer() to a ${name} buffer`] = detacher(fixed, (buffer) =>
      buffer.transfer(buffer.byteLength * factor),
    );
  }
}

module.exports = { detachers, moveByByobRead };
