// Brings build/Release/cuda_memcpy3d.node up to date.
const { availableParallelism } = require('node:os');
const { join } = require('node:path');
const { BuildSystem } = require('cmake-js');

const PREREQUISITES = `
Building cuda-memcpy3d needs CMake, make and GCC or Clang for C++20, but no CUDA toolkit.
  Debian, Ubuntu:  sudo apt-get install cmake make g++
  Fedora, RHEL:    sudo dnf install cmake make gcc-c++ libstdc++-static
  Alpine:          apk add cmake make g++
  macOS:           xcode-select --install; brew install cmake
  Windows:         build in WSL, or install the tarball, which has an addon for x64`;

/** Returns the exit status. */
async function buildAddon() {
  console.error(
    'Compiling the cuda-memcpy3d addon. From scratch, that takes 2 minutes on 2 cores.',
  );
  const directory = join(__dirname, '..');
  const system = new BuildSystem({ directory, parallel: availableParallelism(), noLog: true });
  try {
    // Configuring every time mends what an attempt with a missing tool left in CMake's cache.
    await system.configure().catch((error) => {
      throw new Error(`${error.message}\n${PREREQUISITES}`);
    });
    await system.build();
    return 0;
  } catch (error) {
    console.error(error.message);
    return 1;
  }
}

module.exports = buildAddon;

if (require.main === module) {
  buildAddon().then((status) => {
    process.exitCode = status;
  });
}
