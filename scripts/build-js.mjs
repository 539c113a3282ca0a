// Builds dist/ from js/. Files are made aside and renamed into place, so a running program never sees half of one.
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { cache, root } from './paths.mjs';

const dist = join(root, 'dist');
const sources = join(root, 'js');

/** @type {import('esbuild').BuildOptions & { metafile: true }} */
const NODE_BUNDLE = {
  absWorkingDir: root,
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  // A library's ES module build lets unused parts be left out.
  conditions: ['module'],
  metafile: true,
  logLevel: 'warning',
};

/**
 * An isolated handler imports the package, while its process runs isolated.js. With the errors in one file,
 * `instanceof` holds across the two.
 * @type {import('esbuild').Plugin}
 */
const SHARED_ERRORS = {
  name: 'shared errors',
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\/errors$/ }, ({ resolveDir, path }) =>
      join(resolveDir, path) === join(sources, 'queue/errors')
        ? { path: './errors.js', external: true }
        : null,
    );
  },
};

/**
 * The tools for tests use the adapter of the main entry, and not a copy.
 * @type {import('esbuild').Plugin}
 */
const SHARED_API = {
  name: 'shared api',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\.\/index$/ }, ({ resolveDir }) =>
      resolveDir === join(sources, 'testing') ? { path: './index.js', external: true } : null,
    );
  },
};

/** @param {string} outDir */
async function bundleProgram(outDir) {
  const { metafile } = await build({
    ...NODE_BUNDLE,
    entryPoints: {
      api: 'js/index.ts',
      command: 'js/command.ts',
      errors: 'js/queue/errors.ts',
      isolated: 'js/queue/isolated/program/main.ts',
      testing: 'js/testing/index.ts',
    },
    plugins: [SHARED_ERRORS, SHARED_API],
    outdir: outDir,
  });
  await build({
    ...NODE_BUNDLE,
    entryPoints: { index: 'js/entry.ts', cli: 'js/cli.ts' },
    external: ['./api.js', './command.js'],
    target: 'node8',
    outdir: outDir,
  });
  fs.chmodSync(join(outDir, 'cli.js'), 0o755);
  copyLicences(Object.keys(metafile.inputs), outDir);
}

/**
 * A bundled library's licence must travel with it.
 * @param {string[]} inputs
 * @param {string} outDir
 */
function copyLicences(inputs, outDir) {
  const libraries = inputs.flatMap((input) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input)?.[1] ?? []);
  for (const library of new Set(libraries)) {
    fs.cpSync(join(root, 'node_modules', library, 'LICENSE'), join(outDir, 'licenses', library, 'LICENSE'));
  }
}

/**
 * But for the default.
 * @param {string} entry
 */
async function namesExportedBy(entry) {
  const { metafile } = await build({
    ...NODE_BUNDLE,
    entryPoints: [entry],
    format: 'esm',
    write: false,
    logLevel: 'error',
  });
  const exported = Object.values(metafile.outputs).flatMap((output) => output.exports);
  return exported.filter((name) => name !== 'default').join(', ');
}

/**
 * `import` gets the very objects that `require` does, so that `instanceof` holds across the two.
 * The default import of index.js would be all its exports in Node, and the plugin in Bun. A named import of a
 * file between the two means the same everywhere.
 *
 * @param {string} outDir
 */
async function writeEsmWrapper(outDir) {
  const names = await namesExportedBy('js/index.ts');
  /** @param {string} file @param {string[]} lines */
  const write = (file, ...lines) => fs.writeFileSync(join(outDir, file), `${lines.join('\n')}\n`);
  write('required.js', `exports.api = require('./index.js');`);
  write(
    'index.mjs',
    `import { api } from './required.js';`,
    `export const { ${names} } = api;`,
    `export default api.default;`,
  );
  write(
    'index.d.mts',
    // Unlike a default import, this means the same under every `moduleResolution`.
    `import api = require('../index.js');`,
    `export * from '../index.js';`,
    `export default api.default;`,
  );
  write('testing.mjs', `export { ${await namesExportedBy('js/testing/index.ts')} } from './testing.js';`);
  write('testing.d.mts', `export * from '../testing.js';`);
}

/**
 * A folder of js/ that ships more than code has a `build.mjs`, whose default export fills `outDir`.
 * @param {string} outDir
 */
async function runFolderBuilds(outDir) {
  const scripts = fs.readdirSync(sources).map((folder) => join(sources, folder, 'build.mjs'));
  for (const script of scripts.filter((path) => fs.existsSync(path))) {
    const { default: buildFolder } = await import(pathToFileURL(script).href);
    await buildFolder(outDir);
  }
}

/** @param {string} dir */
function filesIn(dir) {
  const entries = fs.readdirSync(dir, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => entry.isFile())
    .map((entry) => relative(dir, join(entry.parentPath, entry.name)));
}

/** @param {string} outDir */
function replaceDist(outDir) {
  const built = filesIn(outDir);
  for (const file of built) {
    fs.mkdirSync(dirname(join(dist, file)), { recursive: true });
    fs.renameSync(join(outDir, file), join(dist, file));
  }
  const stale = filesIn(dist).filter((file) => !built.includes(file));
  for (const file of stale) fs.rmSync(join(dist, file), { force: true });
}

fs.mkdirSync(cache, { recursive: true });
const outDir = fs.mkdtempSync(join(cache, 'dist-'));
try {
  await bundleProgram(outDir);
  await writeEsmWrapper(outDir);
  await runFolderBuilds(outDir);
  replaceDist(outDir);
} finally {
  fs.rmSync(outDir, { recursive: true });
}
