// Generates index.d.ts from js/index.ts. With --check, fails instead when the committed file has drifted.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateDtsBundle } from 'dts-bundle-generator';
import * as prettier from 'prettier';
import { root } from './paths.mjs';
import { fail } from './run.mjs';

const HEADER = '// Generated from js/index.ts by `npm run build:types`. Do not edit.\n\n';
const file = join(root, 'index.d.ts');

const [declarations] = generateDtsBundle(
  [{ filePath: join(root, 'js/index.ts'), output: { noBanner: true, exportReferencedTypes: false } }],
  { preferredConfigPath: join(root, 'tsconfig.json') },
);

const formatted = await prettier.format(declarations, {
  ...(await prettier.resolveConfig(file)),
  filepath: file,
});
// The generator drops blank lines; one before each top-level declaration keeps the file readable.
const types = HEADER + formatted.replaceAll(/([;}])\n(?=export|declare|\/\*\*)/g, '$1\n\n');

if (!process.argv.includes('--check')) {
  writeFileSync(file, types);
} else if (!existsSync(file) || readFileSync(file, 'utf8') !== types) {
  fail('index.d.ts does not match js/. Run `npm run build:types` and commit the result.');
}
