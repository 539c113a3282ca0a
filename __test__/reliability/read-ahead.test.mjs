import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { namesOf, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { CHANNEL, leasesPass, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

const BEHIND = names(30, 'behind');

/** Quick messages grow the read-ahead; then a slow one takes the only slot, with others read behind it. */
async function stuckBehind({ publish, worker, held }, act) {
  await publish([...names(300, 'quick'), { name: 'slow', act }, ...BEHIND]);
  const holder = await worker();
  await holder.saw('start', 'slow');
  await until(async () => {
    const [oldest, ...rest] = await held();
    return oldest.id === holder.starts.at(-1).id && rest.length > 0;
  }, 'the quick messages are acknowledged, and others are read ahead');
  return holder;
}

describe('messages read ahead', { concurrency: true }, () => {
  it('go to another instance from behind a blocking handler, with nothing spent', async (t) => {
    const stage = await scenario(t);
    const holder = await stuckBehind(stage, 'block');

    const attempts = record(await stage.queue(), CHANNEL);

    await untilAttempts(attempts, BEHIND.length);
    holder.unblock();
    await stage.emptied();
    assertSameMembers(namesOf(attempts), BEHIND);
    assert.ok(attempts.every(({ context }) => context.deliveries === 1 && context.retried === 0));
    assert.equal(holder.startedNames.at(-1), 'slow');
  });

  it('stay in order behind a blocking handler when the instance is alone', async (t) => {
    const stage = await scenario(t);
    const holder = await stuckBehind(stage, 'block');

    // Another instance would have them within 2 s.
    await leasesPass(2.2);
    holder.unblock();

    await holder.saw('start', BEHIND.at(-1));
    const behind = holder.starts.slice(-BEHIND.length);
    assert.deepEqual(
      behind.map(({ name }) => name),
      BEHIND,
    );
    assert.ok(
      behind.every(({ id, messageId }) => id === messageId),
      'a message was moved to the tail',
    );
  });

  it('come back after a crash', async (t) => {
    const stage = await scenario(t);
    const holder = await stuckBehind(stage, 'hold');

    await holder.kill();

    const attempts = record(await stage.queue(), CHANNEL);
    await stage.emptied();
    assertSameMembers(namesOf(attempts), ['slow', ...BEHIND]);
  });

  it('do not start in a process that lost them while it was frozen', async (t) => {
    const stage = await scenario(t);
    const holder = await stuckBehind(stage, 'hold');
    holder.freeze();
    const attempts = record(await stage.queue(), CHANNEL);
    await stage.emptied();

    // The slot frees as the process wakes, before any renewal can have told it of the loss.
    const finished = holder.finish('slow');
    holder.thaw();
    await finished;
    await holder.call('close');

    assertSameMembers(namesOf(attempts), ['slow', ...BEHIND]);
    assert.equal(holder.startedNames.at(-1), 'slow');
  });
});
