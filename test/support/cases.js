const fc = require('fast-check');

/** `SEED=7 npx jest` draws other cases, and `EFFORT=10` ten times as many. */
const SEED = Number(process.env.SEED ?? 1);
const EFFORT = Number(process.env.EFFORT ?? 1);
const FAILURES_SHOWN = 3;

function draw(arbitrary, count, salt = 0) {
  return fc.sample(arbitrary, {
    seed: SEED * 100003 + salt,
    numRuns: count * EFFORT,
    unbiased: true,
  });
}

/** Every combination of the listed values: `{ a: [1, 2], b: [3] }` gives two objects. */
function combinations(choices) {
  return Object.entries(choices).reduce(
    (partial, [key, values]) => partial.flatMap((c) => values.map((v) => ({ ...c, [key]: v }))),
    [{}],
  );
}

/** `count` draws of `arbitraryFor(combination)` for every combination, each merged with it. */
function drawForEach(choices, count, arbitraryFor) {
  return combinations(choices).flatMap((combination, salt) =>
    draw(arbitraryFor(combination), count, salt).map((drawn) => ({ ...combination, ...drawn })),
  );
}

/**
 * Checks every case, then reports how many failed, with the first failure and the shortest ones.
 * Unlike shrinking, this shows in a single run whether a fault is rare or general.
 */
async function checkAll(cases, check) {
  expect(cases.length).toBeGreaterThan(0);
  const failures = [];
  for (const item of cases) {
    try {
      await check(item);
    } catch (error) {
      const input = JSON.stringify(item).replaceAll('"', '').slice(0, 700);
      failures.push(`${input}\n    ${error.code ?? ''} ${error.message.slice(0, 400)}`);
    }
  }
  if (failures.length === 0) return;
  const [first, ...rest] = failures;
  const shown = [first, ...rest.sort((a, b) => a.length - b.length)].slice(0, FAILURES_SHOWN);
  const report = new Error(
    `${failures.length} of ${cases.length} cases failed (SEED=${SEED})\n${shown.join('\n')}`,
  );
  report.stack = report.message;
  throw report;
}

module.exports = { checkAll, combinations, draw, drawForEach };
