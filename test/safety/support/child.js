const { execFile } = require('node:child_process');

/**
 * Runs a script in a new Node process, which is killed if it hangs. Never rejects.
 * `launcher` is a command that runs Node in turn.
 */
function runNode(args, { env, launcher = [], timeout = 50_000 } = {}) {
  const options = { env: { ...process.env, ...env }, timeout, killSignal: 'SIGKILL' };
  const [command, ...rest] = [...launcher, process.execPath, ...args];
  return new Promise((resolve) => {
    const child = execFile(command, rest, options, (_, stdout, stderr) =>
      resolve({ status: child.signalCode ?? child.exitCode, stdout, stderr }),
    );
  });
}

module.exports = { runNode };
