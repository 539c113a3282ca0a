// Generates js/queue/native/addon.d.ts from the `#[napi]` items of src/, index.d.ts from js/index.ts, and
// testing.d.ts from js/testing/.
// With --check, fails instead when a committed file has drifted. With --addon, makes only the first.
import fs from 'node:fs';
import { join } from 'node:path';
import { generateTypeDef } from '@napi-rs/cli';
import { generateDtsBundle } from 'dts-bundle-generator';
import * as prettier from 'prettier';
import ts from 'typescript';
import { cache, root } from './paths.mjs';
import { fail, run } from './run.mjs';

const isCheck = process.argv.includes('--check');

const ADDON_PRELUDE = `import type { Alert, Logger } from '../types/adapter';\n\n`;

/**
 * The macros write their types while they expand, so a check is enough. Clippy's check of our crate is cached
 * apart from every build's, so the variable that asks for the types makes no build or test compile again.
 * With `--check` this is also the lint of the Rust tests, which spares a third pass over the crate.
 */
async function addonTypes() {
  fs.mkdirSync(cache, { recursive: true });
  const typeDefDir = fs.mkdtempSync(join(cache, 'types-'));
  process.on('exit', () => fs.rmSync(typeDefDir, { recursive: true }));
  const env = { ...process.env, NAPI_TYPE_DEF_TMP_FOLDER: typeDefDir };
  const lints = isCheck ? '--deny=warnings' : '--cap-lints=allow';
  if (!run('cargo', ['clippy', '--locked', '--quiet', '--tests', '--', lints], { env })) {
    fail('The Rust core or its tests do not pass clippy.');
  }
  const { dts } = await generateTypeDef({ typeDefDir, cwd: root, noDtsHeader: true, constEnum: false });
  return ADDON_PRELUDE + dts;
}

function packageTypes() {
  const [declarations] = generateDtsBundle(
    [{ filePath: join(root, 'js/index.ts'), output: { noBanner: true, exportReferencedTypes: false } }],
    { preferredConfigPath: join(root, 'tsconfig.json') },
  );
  return declarations;
}

/** They import the package's types. A copy of the adapter's class would be another type, for its private fields. */
function testingTypes() {
  const files = ['queue.ts', 'context-types.ts', 'context.ts'].map((name) => {
    const source = fs.readFileSync(join(root, 'js/testing', name), 'utf8');
    return ts.transpileDeclaration(source, { compilerOptions: { stripInternal: true } }).outputText;
  });
  return files
    .join('')
    .replaceAll(/^import .* '\.\/.*\n/gm, '')
    .replaceAll("'../index'", "'./index.js'");
}

/**
 * @param {string} name
 * @param {string} source
 * @param {string} declarations
 */
async function emit(name, source, declarations) {
  const file = join(root, name);
  const formatted = await prettier.format(declarations, {
    ...(await prettier.resolveConfig(file)),
    filepath: file,
  });
  const header = `// Generated from ${source} by \`npm run build:types\`. Do not edit.\n\n`;
  // The generators drop blank lines; one before each top-level declaration keeps the file readable.
  const types = header + formatted.replaceAll(/([;}])\n(?=export|declare|\/\*\*)/g, '$1\n\n');

  if (!isCheck) {
    fs.writeFileSync(file, types);
  } else if (!fs.existsSync(file) || fs.readFileSync(file, 'utf8') !== types) {
    fail(`${name} does not match ${source}. Run \`npm run build:types\` and commit the result.`);
  }
}

await emit('js/queue/native/addon.d.ts', 'src/', await addonTypes());
if (!process.argv.includes('--addon')) {
  await emit('index.d.ts', 'js/index.ts', packageTypes());
  await emit('testing.d.ts', 'js/testing/', testingTypes());
}
