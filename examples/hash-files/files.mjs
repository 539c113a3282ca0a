// The work itself, which knows nothing of the queue: list a folder, hash a file.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { sep } from 'node:path';

// A file name is bytes, which need not be UTF-8. Paths travel as Latin-1 text, one character a byte.
/** @param {string} path */
const bytesOf = (path) => Buffer.from(path, 'latin1');

/**
 * A path as quoted text that cannot steer a terminal.
 * @param {string} path
 */
export function printable(path) {
  const quoted = JSON.stringify(bytesOf(path).toString());
  return quoted.replace(/\p{Cc}|\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/**
 * Finds every regular file. Links could loop and pipes could block, so they are only counted.
 * @param {string} folder
 * @param {AbortSignal} signal
 */
export async function listFiles(folder, signal) {
  const top = Buffer.from(folder).toString('latin1');
  const listing = { top, paths: /** @type {string[]} */ ([]), skipped: 0, unreadableFolders: 0 };
  const folders = [top];
  for (const dir of folders) {
    signal.throwIfAborted();
    const entries = await readdir(bytesOf(dir), { withFileTypes: true, encoding: 'buffer' }).catch(
      (error) => {
        if (dir === top) throw new Error(`Cannot read the folder ${printable(top)}: ${error.code}`);
        listing.unreadableFolders++;
        return [];
      },
    );
    for (const entry of entries) {
      const path = dir + (dir.endsWith(sep) ? '' : sep) + entry.name.toString('latin1');
      if (entry.isDirectory()) folders.push(path);
      else if (entry.isFile()) listing.paths.push(path);
      else listing.skipped++;
    }
  }
  return listing;
}

/**
 * @typedef {object} Digest
 * @property {string | null} sha256 Null when the file cannot be read.
 * @property {number} bytes
 */

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<Digest>}
 */
export async function hashFile(path, signal) {
  const hash = createHash('sha256');
  let bytes = 0;
  try {
    for await (const chunk of createReadStream(bytesOf(path))) {
      signal.throwIfAborted();
      hash.update(chunk);
      bytes += chunk.length;
    }
    return { sha256: hash.digest('hex'), bytes };
  } catch {
    signal.throwIfAborted();
    return { sha256: null, bytes: 0 };
  }
}

/**
 * @param {string} path
 * @param {number} time
 */
export async function changedSince(path, time) {
  const stats = await stat(bytesOf(path)).catch(() => undefined);
  return !stats || stats.ctimeMs >= time;
}
