// What the chaos run has found.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { channelsForFile } from '../support/channel.mjs';
import { keyOf } from '../support/redis.mjs';
import { gate, until } from '../support/wait.mjs';
import { KEEP, untilState, untilTidy } from './support.mjs';

const open = await channelsForFile();

const COPY = `
for at = 1, #KEYS, 2 do
  local dump = redis.call('DUMP', KEYS[at])
  redis.call('UNLINK', KEYS[at + 1])
  if dump then redis.call('RESTORE', KEYS[at + 1], 0, dump) end
end`;

/** Gives the function that takes the channel's steps back to now, as a failover to a replica that lags does. */
async function snapshot({ channel, call }) {
  const pairs = ['steps', 'records', 'errands'].map((name) =>
    [`queue-${name}`, `copy-${name}`].map((ending) => keyOf(channel.name, ending)),
  );
  await call('EVAL', COPY, '6', ...pairs.flat());
  return async () => {
    await call('EVAL', COPY, '6', ...pairs.flatMap((pair) => pair.toReversed()));
    await call('UNLINK', ...pairs.map(([, copy]) => copy));
  };
}

test('a parent does not park for a call that Redis has lost while it ran', async (t) => {
  const [opened, below] = [await open(t), await open(t)];
  const { channel } = opened;
  const [lost, ran] = [gate(), []];
  let goBack;
  channel.subscribe({
    async process(_, { step }) {
      await step.run('before', async () => void (goBack ??= await snapshot(opened)));
      const [result] = await Promise.all([
        step.call('child', below.channel, 'parcel'),
        step.run('beside', () => lost.opened),
      ]);
      return result;
    },
  });
  const { id } = await channel.publish({}, KEEP);
  await until(async () => (await below.channel.stats()).waiting === 1, 'the child');
  await goBack();
  lost.open();
  await untilState(channel, id, 'parked');
  below.channel.subscribe({ process: (message) => (ran.push(message), 'label') });

  assert.equal(await channel.result(id, { timeout: 20_000 }), 'label');
  assert.deepEqual(ran, ['parcel']);
  await untilTidy(below);
});

test('a step leaves nothing behind when Redis has lost the record that leads to it', async (t) => {
  const opened = await open(t);
  const { channel } = opened;
  const [started, lost] = [gate(), gate()];
  await channel.publish({});
  const goBack = await snapshot(opened);
  channel.subscribe({ process: (_, { step }) => step.run('work', () => (started.open(), lost.opened)) });
  await started.opened;
  await goBack();
  lost.open();

  await channel.settled();
  await untilTidy(opened);
});
