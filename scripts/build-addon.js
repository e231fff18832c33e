// Brings build/Release/cuda_memcpy3d.node up to date.
const { availableParallelism } = require('node:os');
const { BuildSystem } = require('cmake-js');

const PREREQUISITES = `
Building cuda-memcpy3d needs CMake, make and a C++20 compiler, but no CUDA toolkit.
  Debian, Ubuntu:  sudo apt-get install cmake make g++
  Fedora, RHEL:    sudo dnf install cmake make gcc-c++ libstdc++-static`;

async function buildAddon() {
  const system = new BuildSystem({ parallel: availableParallelism(), noLog: true });
  // Configuring every time mends what an attempt with a missing tool left in CMake's cache.
  await system.configure().catch((error) => {
    throw new Error(`${error.message}\n${PREREQUISITES}`);
  });
  await system.build();
}

buildAddon().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
