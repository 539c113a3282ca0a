import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as addon from './addon';
import { QueueError } from '../errors';
import { bundledError, oldNodeError, PACKAGE } from './unsupported';

type Binding = typeof addon;

// This code runs from dist/, and the binaries lie beside that folder.
const packageRoot = join(__dirname, '..');

/** Bundlers leave this one alone, while webpack makes `require` of a variable find nothing. */
const requireFile = createRequire(join(packageRoot, 'package.json'));

const HOW_TO_BUILD =
  'To build one, install Rust (https://rustup.rs) and a C compiler, then run `npm ci && npm pack` in a clone ' +
  "of this package's repository on this platform, and install the tarball that it makes. " +
  '`npm run pack:all` makes one for Linux and Windows on any platform.';

/** What the system's loader says, and what it means. */
const LOAD_FAILURES: [RegExp, string][] = [
  [/GLIBC_[\d.]+' not found/, 'it needs a newer glibc than this system has'],
  [/failed to map segment/, 'its folder is on a file system that is mounted noexec'],
  [/too short|invalid ELF header|not a mach-o|not a valid Win32/i, 'it is damaged, or for another platform'],
];

interface Platform {
  /** As in the binary's name and in npm/, such as `linux-x64-gnu`. */
  name: string;
  /** For people: the name, and the C library's version. */
  description: string;
}

function detectPlatform(): Platform {
  const base = `${process.platform}-${process.arch}`;
  if (process.platform !== 'linux') {
    const name = process.platform === 'win32' ? `${base}-msvc` : base;
    return { name, description: name };
  }
  const glibc = glibcVersion();
  const name = `${base}-${glibc ? 'gnu' : 'musl'}`;
  return { name, description: glibc ? `${name} (glibc ${glibc})` : name };
}

function glibcVersion(): string | undefined {
  const report = process.report as typeof process.report & { excludeNetwork?: boolean };
  const { excludeNetwork } = report;
  // Otherwise the report looks up the name of every open socket's peer, which can take seconds.
  report.excludeNetwork = true;
  try {
    return (report.getReport() as { header: { glibcVersionRuntime?: string } }).header.glibcVersionRuntime;
  } finally {
    report.excludeNetwork = excludeNetwork;
  }
}

const binaryName = (platform: string) => `digiforce-queue.${platform}.node`;

function manifestOf(folder: string): { name?: string; version?: string } | undefined {
  try {
    return requireFile(`${folder}/package.json`);
  } catch {
    return undefined;
  }
}

/** The binary of the package `<this one>-<platform>`, when that is installed at this one's version. */
function installedSeparately(platform: string): string | undefined {
  const separate = `${PACKAGE}-${platform}`;
  const version = manifestOf(separate)?.version;
  if (!version || version !== manifestOf(packageRoot)?.version) return undefined;
  return join(requireFile.resolve(`${separate}/package.json`), '..', binaryName(platform));
}

/** Tells a package that was packed elsewhere, such as on glibc for musl, from one that was never built. */
function describeBinaries(): string {
  const platforms = readdirSync(packageRoot).flatMap(
    (file) => /^digiforce-queue\.(.+)\.node$/.exec(file)?.[1] ?? [],
  );
  return platforms.length > 0 ? `binaries only for ${platforms.join(', ')}` : 'no binary at all';
}

function load(): Binding {
  const tooOld = oldNodeError();
  if (tooOld) throw tooOld;
  const platform = detectPlatform();
  // Spelled out: tools that trace a program's files, as Next.js does, find the binary only so.
  const own = join(packageRoot, `digiforce-queue.${platform.name}.node`);
  const failure = (problem: string, options?: { cause: unknown }) =>
    new QueueError(
      'BINARY_NOT_FOUND',
      `${PACKAGE} has no working binary for ${platform.description}: ${problem}. ${HOW_TO_BUILD}`,
      options,
    );

  const file = existsSync(own) ? own : installedSeparately(platform.name);
  if (!file && manifestOf(packageRoot)?.name !== PACKAGE) throw bundledError();
  if (!file) throw failure(`${packageRoot} holds ${describeBinaries()}`);
  try {
    return requireFile(file) as Binding;
  } catch (cause) {
    const said = (cause as Error).message;
    const meaning = LOAD_FAILURES.find(([pattern]) => pattern.test(said))?.[1] ?? 'it did not load';
    throw failure(`${file} exists, but ${meaning} (${said})`, { cause });
  }
}

let binding: Binding | undefined;

/** Loads the Rust core on first use, so that importing the package never fails. */
export function loadNative(): Binding {
  return (binding ??= load());
}
