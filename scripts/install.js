// The package's install hook. Loading is the test of the prebuilt addon, because a file for the
// right platform can still need another C library.
try {
  require(`../prebuilds/${process.platform}-${process.arch}/cuda_memcpy3d.node`);
} catch {
  console.error('cuda-memcpy3d: no prebuilt addon loads here, so it is built from source.');
  require('./build-addon.js');
}
