const { execFile } = require('node:child_process');

// Node's own exit can deadlock: it joins a compiler thread that waits for a garbage collection.
const NO_COMPILER_THREADS = ['--no-concurrent-sparkplug', '--no-concurrent-recompilation'];

/**
 * Runs a script in a new Node process, which is killed if it hangs. Never rejects.
 * `launcher` is a command that runs Node in turn.
 */
function runNode(args, { env, launcher = [], timeout = 50_000 } = {}) {
  const options = { env: { ...process.env, ...env }, timeout, killSignal: 'SIGKILL' };
  const [command, ...rest] = [...launcher, process.execPath, ...NO_COMPILER_THREADS, ...args];
  return new Promise((resolve) => {
    const child = execFile(command, rest, options, (_, stdout, stderr) =>
      resolve({ status: child.signalCode ?? child.exitCode, stdout, stderr }),
    );
  });
}

module.exports = { runNode };
