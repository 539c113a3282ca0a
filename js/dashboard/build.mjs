import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const source = fileURLToPath(new URL('page', import.meta.url));

/**
 * Bundles a script that shows the page. It reaches browsers alone, so it carries Preact's licence in itself.
 * @param {string} entry
 * @param {string} outfile
 */
export async function bundlePage(entry, outfile) {
  const licence = await readFile(new URL('../../node_modules/preact/LICENSE', import.meta.url), 'utf8');
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: 'iife',
    target: 'es2022',
    loader: { '.css': 'text' },
    banner: { js: `/*! This file includes Preact.\n\n${licence}*/` },
    logLevel: 'warning',
  });
}

/**
 * Builds the page that the command and `queue.dashboard()` serve.
 * @param {string} outDir
 */
export default async function buildDashboard(outDir) {
  const output = join(outDir, 'dashboard');
  await bundlePage(join(source, 'start.ts'), join(output, 'page.js'));
  for (const name of ['index.html', 'page.css', 'icon.svg']) {
    await copyFile(join(source, name), join(output, name));
  }
  const html = await readFile(join(source, 'index.html'), 'utf8');
  await writeFile(join(output, 'mounted.html'), html.replace(/\s*<form.*<\/form>/s, ''));
}
