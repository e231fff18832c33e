// index.ts runs this file first, and it imports nothing: in esbuild's ES module output, the first
// require() of a Node module would throw an error that does not name this package.

export const MARK_EXTERNAL = `cuda-memcpy3d has been bundled, and cannot find its native addon.
Mark it external, and install it where the bundle runs:
  esbuild  --external:cuda-memcpy3d
  webpack  externals: { 'cuda-memcpy3d': 'node-commonjs cuda-memcpy3d' }`;

if (typeof __filename === 'undefined') throw new Error(MARK_EXTERNAL);
