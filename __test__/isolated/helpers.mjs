// Channels whose handler is modules/acts.mjs, and ways to look at its processes.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isolated } from 'digiforce-plugin-queue-adapter-redis';
import { channelsForFile } from '../support/channel.mjs';
import { newFolder } from '../support/project.mjs';
import { until } from '../support/wait.mjs';
import { readNotes } from './notes.mjs';

export const ACTS = new URL('modules/acts.mjs', import.meta.url);
export const KEEP = { keep: 600_000 };

export function moduleOf(source, name = 'handler #1.mjs') {
  const file = join(newFolder(), name);
  writeFileSync(file, source);
  return file;
}

/** An orphan that has ended stays listed until the system gets to it. */
export function isRunning(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  if (error) throw error;
  return /^\s*[^\sZ]/.test(stdout);
}

export const untilGone = (...pids) => until(() => !pids.some(isRunning), `the end of ${pids.join(' and ')}`);

/** A file for a message's `notes`. The processes that it names are ended after the test, should it have failed. */
export function newNotes(t) {
  const file = join(newFolder(), 'notes');
  const read = () => readNotes(file);
  t.after(() => {
    const pids = read().flatMap(({ pid, grandchild }) => [pid, grandchild]);
    for (const pid of pids.filter((each) => each && isRunning(each))) process.kill(pid, 'SIGKILL');
  });
  return { file, read, at: (index) => until(() => read()[index], `note ${index}`) };
}

/** Await it at the top level. Gives `open(t, settings)`, for a channel that is subscribed. */
export async function actorsForFile() {
  const openChannel = await channelsForFile();
  return async (t, { module = ACTS, options, concurrency, channelOptions, adapterOptions } = {}) => {
    const opened = await openChannel(t, { ...KEEP, ...channelOptions }, adapterOptions);
    const { queue, channel } = opened;
    const errors = [];
    queue.on('failed', ({ error }) => errors.push(error));
    channel.subscribe({ concurrency, process: isolated(module, options) });
    const publish = async (message, more) => (await channel.publish(message, more)).id;
    return {
      ...opened,
      errors,
      publish,
      /** Resolves to the message's result. */
      ask: async (message, more) => channel.result(await publish(message, more), { timeout: 20_000 }),
      /** Resolves to what its attempt has failed with. */
      async errorOf(message, more) {
        const count = errors.length;
        await publish(message, more);
        await until(() => errors.length > count, 'a failed attempt');
        return errors[count];
      },
    };
  };
}
