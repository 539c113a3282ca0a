// What the tests of steps share.
import { HOUR } from '../support/times.mjs';
import { until } from '../support/wait.mjs';

export const KEEP = { keep: HOUR / 2 };

/** Publishes a message whose outcome is kept, and gives its result. */
export async function resultOf(channel, message = {}, options) {
  const { id } = await channel.publish(message, { ...KEEP, ...options });
  return channel.result(id, { timeout: 30_000 });
}

/** The same for a handler with a long sleep, which then runs twice. */
export async function resultAfterWake(channel, options) {
  const { id } = await channel.publish({}, { ...KEEP, ...options });
  await untilState(channel, id, 'parked');
  await channel.wake([id]);
  return channel.result(id, { timeout: 30_000 });
}

/** Gives the message's status once it is in this state. With `check`, that must hold too. */
export async function untilState(channel, id, state, check = () => true) {
  let status;
  return until(
    async () => (status = await channel.status(id))?.state === state && check(status) && status,
    () => `the state ${state}, of ${JSON.stringify(status)}`,
  );
}

/** Gives the message's status once it is parked, and this step waits. */
export function untilParkedAt(channel, id, name) {
  return untilState(channel, id, 'parked', ({ steps }) => stateOf(steps, name) === 'waiting');
}

export function stateOf(steps, name) {
  return steps?.find((step) => step.name === name)?.state;
}

/** A list, and `note(name, result)`, which makes a step's function that adds its name to the list. */
export function notes() {
  const ran = [];
  return { ran, note: (name, result) => () => (ran.push(name), result) };
}

export function fail(message, fields) {
  throw Object.assign(new Error(message), fields);
}

/** Waits until the relays have removed all that the channels' messages had stored. */
export async function untilTidy(...opened) {
  for (const { channel, call } of opened) {
    let keys;
    await until(
      async () => {
        keys = await call('KEYS', `*${channel.name}*:queue-*`);
        return !keys.some((key) => /-(steps|errands|parked|records|bodies|active|lines)$/.test(key));
      },
      () => `the steps to go, of ${keys}`,
    );
  }
  for (const { nothingLeft } of opened) await nothingLeft();
}
