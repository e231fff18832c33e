/** Runs an example, and reports a failure as one line and exit status 1. */
export function run(main: () => Promise<void>): void {
  main().catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}

/** The `--device` option of every example, for `parseArgs`. */
export const deviceOption = { device: { type: 'string', default: 'auto' } } as const;
