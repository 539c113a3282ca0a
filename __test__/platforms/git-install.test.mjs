import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { targetWithDependencies } from '../../scripts/cargo-target.mjs';
import { root } from '../../scripts/paths.mjs';
import { run } from '../support/processes.mjs';
import { newFolder, projectWith, testConsumers } from '../support/project.mjs';
import { redisForFile } from '../support/redis.mjs';

/** Optimising the crate a second time would take a minute, and show nothing about the install. */
const UNOPTIMISED = ['dev', 'release']
  .map((profile) => `[profile.${profile}.package.digiforce-queue]\nopt-level = 0\ncodegen-units = 16\n`)
  .join('');

/** A repository of the files as they are now, committed or not, less those that git ignores. */
async function snapshotRepository() {
  const repository = newFolder();
  await run(repository, 'git', ['init', '--quiet']);
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  const git = (...args) => run(root, 'git', [`--git-dir=${join(repository, '.git')}`, ...author, ...args]);
  await git(`--work-tree=${root}`, 'add', '--all');
  mkdirSync(join(repository, '.cargo'));
  const config = join('.cargo', 'config.toml');
  writeFileSync(join(repository, config), readFileSync(join(root, config), 'utf8') + UNOPTIMISED);
  await run(repository, 'git', ['add', '.cargo']);
  await git(`--work-tree=${root}`, 'commit', '--quiet', '--no-verify', '--message=Snapshot');
  return repository;
}

const project = await projectWith(['--prefer-offline', `git+${pathToFileURL(await snapshotRepository())}`], {
  // The crate is compiled anew; its dependencies need not be.
  CARGO_TARGET_DIR: targetWithDependencies(newFolder()),
  // Other files run beside this one.
  CARGO_BUILD_JOBS: '1',
  DIGIFORCE_QUEUE_SKIP_BUILD: '0',
  NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? process.env.NPM_EXTRA_CA_CERTS,
});
const { url } = await redisForFile();

testConsumers(project, url);
