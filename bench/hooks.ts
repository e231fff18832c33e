import { dirname, join } from 'node:path';

/** The package does not export its test hooks, so they are loaded from beside its entry point. */
export const { forceRoute, openSimulatedGpu, tune }: typeof import('../dist/testing') = require(
  join(dirname(require.resolve('cuda-memcpy3d')), 'testing.js'),
);
