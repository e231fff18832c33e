// Runs each js block of the docs as a module. Its `// →` comments are the output it must print.
const { readdirSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { runNode } = require('./support');
const { hasGpu } = require('../support/devices');

const root = join(__dirname, '../..');
const docs = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));

for (const page of ['README.md', ...docs.map((name) => `docs/${name}`)]) {
  const text = readFileSync(join(root, page), 'utf8');
  for (const { 1: code, index } of text.matchAll(/^```js\n(.*?)^```/gms)) {
    const line = text.slice(0, index).split('\n').length;
    const declare = code.includes('openDevice()') && !hasGpu ? test.skip : test.concurrent;
    declare(`${page}:${line}`, async () => {
      const { stdout } = await runNode('--input-type=module', '--eval', code);
      const promised = [...code.matchAll(/\/\/ → (.*)/g)].map((match) => match[1]);
      expect(stdout.trimEnd().split('\n')).toEqual(promised);
    });
  }
}
