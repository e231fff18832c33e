#!/usr/bin/env node
// Each command is loaded when it is run, as `build` must work where the addon does not.
const USAGE = `Usage: cuda-memcpy3d info [device]
       cuda-memcpy3d build

info   Prints the CUDA driver's version and each GPU with its measured copy rates, or why no GPU is usable.
       With a device (cuda:N, cpu or auto), reports on that one alone and fails if it is not usable.
build  Compiles the addon, for a system that has no prebuilt one.`;

async function main(args: string[]): Promise<number> {
  if (args.includes('--help') || args.includes('-h')) {
    console.log(USAGE);
    return 0;
  }
  if (args[0] === 'info' && args.length <= 2) return (await import('./info.js')).info(args[1]);
  if (args[0] === 'build' && args.length === 1) return require('../../scripts/build-addon.js')();
  console.error(USAGE);
  return 2;
}

main(process.argv.slice(2)).then((status) => {
  process.exitCode = status;
});
