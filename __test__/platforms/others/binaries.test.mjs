// The tarball of `npm run pack:all`: what each binary asks of its system, and a round trip on each.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { crossPlatforms, OLDEST_GLIBC } from '../../../scripts/cross.mjs';
import { mainTarball } from '../../../scripts/pack.mjs';
import { binaryName } from '../../../scripts/platforms.mjs';
import { PACKAGE, projectWith } from '../../support/project.mjs';
import { NODE_FOR } from './programs.mjs';
import { assertTour } from './tour.mjs';

assert.ok(existsSync(mainTarball), `There is no ${mainTarball}. Run \`npm run pack:all\` first.`);
const project = await projectWith(['--ignore-scripts', '--offline', mainTarball]);

/** By the last part of a platform's name: the libraries that each of its systems has. */
const SYSTEM_LIBRARIES = {
  gnu: /^(lib(c|m|dl|pthread)\.so\.\d|ld-linux-.+)$/,
  musl: /^libc\.so$/,
  msvc: /^(api-ms-win-.+|advapi32|bcrypt(primitives)?|crypt32|kernel32|ntdll|userenv|ws2_32)\.dll$/i,
};

const minorOf = (glibc) => Number(glibc.split('.')[1]);

for (const { name } of crossPlatforms) {
  test(`${name} needs only what its system has`, (t) => {
    const binary = join(project, 'node_modules', PACKAGE, binaryName(name));
    const headers = execFileSync('objdump', ['-p', binary], { encoding: 'utf8', maxBuffer: Infinity });
    const found = (pattern) => [...headers.matchAll(pattern)].map(([, match]) => match);
    const libraries = found(/(?:NEEDED|DLL Name:)\s+(\S+)/g);
    const glibc = found(/GLIBC_([\d.]+)/g).sort((a, b) => minorOf(b) - minorOf(a));
    t.diagnostic([...libraries, ...glibc.slice(0, 1)].join(' '));

    assert.ok(libraries.length > 0);
    const allowed = SYSTEM_LIBRARIES[name.split('-').at(-1)];
    assert.deepEqual(
      libraries.filter((library) => !allowed.test(library)),
      [],
    );
    if (name.endsWith('-gnu')) assert.ok(minorOf(glibc[0]) <= minorOf(OLDEST_GLIBC), `glibc ${glibc[0]}`);
  });

  test(`${name} is chosen there, and moves messages`, () => assertTour(project, NODE_FOR[name](), name));
}
