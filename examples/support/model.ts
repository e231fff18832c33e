import { type View, view } from 'cuda-memcpy3d';

const INSTALL = 'npm install --prefix out --no-save --ignore-scripts onnxruntime-node';

export type Model = (input: Float32Array, dims: number[]) => Promise<View>;

/** It is no dependency of this repository, because it takes 300 MB. */
function requireRuntime(): typeof import('onnxruntime-common') {
  // It would otherwise report its use to Microsoft.
  process.env.ORT_DISABLE_TELEMETRY ??= '1';
  try {
    return require('onnxruntime-node');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    throw new Error(`this example needs ONNX Runtime: ${INSTALL}`);
  }
}

/** Takes the path of an .onnx file, or its bytes. */
export async function loadModel(model: string | Uint8Array): Promise<Model> {
  const { InferenceSession, Tensor } = requireRuntime();
  const session = await InferenceSession.create(model as string);
  const [[input], [output]] = [session.inputNames, session.outputNames];
  return async (data, dims) => {
    const results = await session.run({ [input]: new Tensor(data, dims) }, [output]);
    return view(results[output]);
  };
}
