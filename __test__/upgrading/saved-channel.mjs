// The tests see a restored fixture only through the public API, so they hold whatever it is migrated to.
import assert from 'node:assert/strict';
import { record } from '../support/handlers.mjs';
import { connectQueue } from '../support/queue.mjs';
import { until } from '../support/wait.mjs';

export const fieldsOf = (rows, ...fields) => rows.map((row) => fields.map((field) => row[field]));

/** Each row has at least the fields that the release gave. */
export function assertRows(rows, expected = []) {
  const asBefore = (row, at) =>
    Object.fromEntries(Object.keys(expected[at] ?? row).map((key) => [key, row[key]]));
  assert.deepEqual(rows.map(asBefore), expected);
}

/** The keys that only formats 1 and 2 have, but for those that expire by themselves. */
export async function olderKeys(client) {
  const isOlder = /:(delayed(-messages|-ids)?|ruled-\w+|(stream|deadletter)-ids|held-progress)$/;
  return (await client.keys('*')).filter((key) => isOlder.test(key));
}

/** Connects to a channel of the fixture. Messages go by the labels that they were `published` under. */
export async function openSaved(t, { url, channels }, name, { prefix, ...options } = {}) {
  const saved = channels.find((each) => each.name === name && each.prefix === prefix);
  const queue = await connectQueue(t, { url, prefix, ...options });
  const channel = queue.channel(name);
  const idOf = (label) => saved.published[label].messageId;
  const labelOf = (messageId) => Object.keys(saved.published).findLast((label) => idOf(label) === messageId);
  const labelsOf = (rows) => rows.map(({ messageId }) => labelOf(messageId));

  /** Subscribes. What it gives has the `attempts`, and can wait for a number of them. */
  function run(event) {
    const attempts = record(queue, name, event);
    const contexts = () => attempts.map(({ context }) => context);
    return {
      attempts,
      contextOf: (label) => contexts().findLast(({ messageId }) => messageId === idOf(label)),
      /** Their labels, once they have ended. */
      async labels(count) {
        const haveEnded = async () => attempts.length >= count && (await channel.stats()).active === 0;
        await until(haveEnded, () => `${count} attempts on ${name}, which had ${labelsOf(contexts())}`);
        return labelsOf(contexts());
      },
    };
  }

  async function assertCounts(expected) {
    assertRows(
      [await channel.stats()],
      [{ waiting: 0, active: 0, delayed: 0, dead: 0, paused: false, ...expected }],
    );
  }

  return {
    saved,
    queue,
    channel,
    idOf,
    labelsOf,
    run,
    assertCounts,
    status: (label) => channel.status(idOf(label)),
  };
}
