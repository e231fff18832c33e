/** An ONNX model of one convolution, which averages each voxel's 3³ neighbourhood. */
export async function meanFilter(): Promise<Uint8Array> {
  const { create, toBinary } = await import('@bufbuild/protobuf');
  const onnx = await import('onnx-buf');
  const { FLOAT } = onnx.TensorProto_DataType;
  const { INTS } = onnx.AttributeProto_AttributeType;

  const type = { value: { case: 'tensorType', value: { elemType: FLOAT } } } as const;
  const pads = { name: 'pads', type: INTS, ints: Array(6).fill(1n) };
  const weights = { dims: [1n, 1n, 3n, 3n, 3n], floatData: Array(27).fill(1 / 27) };
  const model = create(onnx.ModelProtoSchema, {
    irVersion: 8n,
    opsetImport: [{ version: 17n }],
    graph: {
      name: 'mean filter',
      input: [{ name: 'patches', type }],
      output: [{ name: 'means', type }],
      initializer: [{ name: 'weights', dataType: FLOAT, ...weights }],
      node: [
        { opType: 'Conv', input: ['patches', 'weights'], output: ['means'], attribute: [pads] },
      ],
    },
  });
  return toBinary(onnx.ModelProtoSchema, model);
}
