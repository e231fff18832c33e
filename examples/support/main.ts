/** A fault in what the user asked for, with the status that it gets over HTTP. */
export class BadInput extends Error {
  constructor(
    message: string,
    readonly status = 400,
  ) {
    super(message);
  }
}

/** Runs an example, and reports a failure as one line and exit status 1. */
export function run(main: () => Promise<void>): void {
  main().catch((error: Error) => {
    console.error(printable(error.message));
    process.exitCode = 1;
  });
}

/** A file's name or header may hold control characters, which a terminal would obey. */
export const printable = (text: string): string => text.replace(/\p{Cc}+/gu, ' ').trim();

/** The `--device` option of every example, for `parseArgs`. */
export const deviceOption = { device: { type: 'string', default: 'auto' } } as const;

/** The value of an option that counts something. */
export function wholeNumber(option: string, text: string, least: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new BadInput(`--${option} must be a whole number, at least ${least}`);
}
