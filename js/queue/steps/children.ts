// Encodes a step's children as a publish does, and decodes their results.
import { QueueError, StepError } from '../errors';
import { checkChannel, encode, sortTypedOptions } from '../publish/options';
import type { Encoded } from '../publish/options';
import type { Schema } from '../types/schema';
import type { ChannelPublishOptions, PublishDefaults } from '../types/publish';
import type { MapOptions } from '../types/steps';

export interface Destination {
  name: string;
  /** Tells the Redis, as `Identity` has it. */
  place: string;
  defaults: PublishDefaults;
  schema: Schema | undefined;
}

/** Gives the child at an index. */
export type ChildAt = (index: number) => Encoded;

/** By typed channel. */
export const destinations = new WeakMap<object, Destination>();

const MISTAKES = {
  step: ["a step's channel", 'this message: publish there within step.run'],
  outbox: ['the channel', 'this outbox'],
};

export function destinationOf(
  channel: unknown,
  place: string,
  user: keyof typeof MISTAKES = 'step',
): Destination {
  if (typeof channel === 'string') {
    checkChannel(channel);
    return { name: channel, place, defaults: {}, schema: undefined };
  }
  const destination = destinations.get(channel as object);
  const [subject, other] = MISTAKES[user];
  if (!destination)
    throw new QueueError('INVALID_ARGUMENT', `${subject} must come from queue.channel(), or be a name`);
  if (destination.place === place) return destination;
  throw new QueueError(
    'INVALID_ARGUMENT',
    `the channel ${JSON.stringify(destination.name)} is on another Redis, database or prefix than ${other}`,
  );
}

/** It is encoded at once, as a publish is, so a later change to the message does not reach it. */
export function oneChild(
  { defaults }: Destination,
  message: unknown,
  options: ChannelPublishOptions | undefined,
): ChildAt {
  try {
    const child = encode(message, sortTypedOptions(options, defaults), undefined);
    return () => child;
  } catch (thrown) {
    // It must not fail a step that is stored already.
    return () => {
      throw thrown;
    };
  }
}

export function childrenOf(
  { defaults }: Destination,
  messages: unknown[],
  options: MapOptions['options'],
): ChildAt {
  let shared: ReturnType<typeof sortTypedOptions> | undefined;
  return (index) => {
    const message = messages[index];
    const sorted =
      typeof options === 'function'
        ? sortTypedOptions(options(message, index), defaults)
        : (shared ??= sortTypedOptions(options, defaults));
    return encode(message, sorted, undefined);
  };
}

/** Rust gives for each child an array of its result, or else its error as a string. */
export function settledChildren(step: string, ends: unknown): PromiseSettledResult<unknown>[] {
  return (ends as ([unknown] | string)[]).map((end) =>
    typeof end === 'string'
      ? { status: 'rejected', reason: childFailed(step, end) }
      : { status: 'fulfilled', value: end[0] },
  );
}

export function resultsOfChildren(step: string, ends: unknown): unknown[] {
  const results = (ends as ([unknown] | string)[]).map((end) => {
    if (typeof end === 'string') throw childFailed(step, end);
    return end[0];
  });
  // A handler may well return this, and an `undefined` in an array would make that result an error.
  return results.includes(undefined)
    ? Object.defineProperty(results, 'toJSON', { value: withNulls })
    : results;
}

function withNulls(this: unknown[]): unknown[] {
  return this.map((each) => each ?? null);
}

function childFailed(step: string, message: string): StepError {
  return new StepError(step, { name: 'QueueError', message, code: 'CHILD_FAILED' });
}
