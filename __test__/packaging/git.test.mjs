import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from '../../scripts/paths.mjs';
import { redisForFile } from '../support/redis.mjs';
import { newFolder, projectWith, run, testConsumers } from './project.mjs';

/** A repository of the files as they are now, committed or not, less those that git ignores. */
async function snapshotRepository() {
  const repository = newFolder();
  await run(repository, 'git', ['init', '--quiet']);
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  const git = (...args) => run(root, 'git', [`--git-dir=${join(repository, '.git')}`, ...author, ...args]);
  await git(`--work-tree=${root}`, 'add', '--all');
  await git(`--work-tree=${root}`, 'commit', '--quiet', '--no-verify', '--message=Snapshot');
  return repository;
}

const project = await projectWith(['--prefer-offline', `git+${pathToFileURL(await snapshotRepository())}`], {
  // The crate is compiled anew; its dependencies need not be.
  CARGO_TARGET_DIR: resolve(root, process.env.CARGO_TARGET_DIR ?? 'target'),
  DIGIFORCE_QUEUE_SKIP_BUILD: '0',
});
const { url } = await redisForFile();

testConsumers(project, url);
