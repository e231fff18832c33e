// A program to bundle. It ends with a `.bytes` array alive, which must not upset the exit.
import { copySync, openDevice } from 'cuda-memcpy3d';

export const { bytes } = openDevice('auto').allocPinned(4);
copySync({ data: bytes, shape: [4] }, { data: Uint8Array.of(1, 2, 3, 4), shape: [4] });
console.log(`copied ${bytes}`);
