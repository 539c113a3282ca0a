import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const source = fileURLToPath(new URL('page', import.meta.url));

/**
 * Builds the standalone dashboard's page.
 * @param {string} outDir
 */
export default async function buildDashboard(outDir) {
  const output = join(outDir, 'dashboard');
  await build({
    entryPoints: [join(source, 'standalone.ts')],
    outfile: join(output, 'page.js'),
    bundle: true,
    format: 'iife',
    target: 'es2022',
    loader: { '.css': 'text' },
  });
  for (const name of ['index.html', 'page.css', 'icon.svg']) {
    await copyFile(join(source, name), join(output, name));
  }
}
