const { execFile } = require('node:child_process');

/** Runs a script in a new Node process, which is killed if it hangs. Never rejects. */
function runNode(args, { env, timeout = 50_000 } = {}) {
  const options = { env: { ...process.env, ...env }, timeout, killSignal: 'SIGKILL' };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, args, options, (_, stdout, stderr) =>
      resolve({ status: child.signalCode ?? child.exitCode, stdout, stderr }),
    );
  });
}

module.exports = { runNode };
