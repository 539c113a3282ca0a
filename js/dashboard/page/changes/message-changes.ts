// What can be done to messages: the question of each change, and the words for its outcome.
import type { Filter, Selection } from '../../protocol';
import type { Call } from '../reading/client';
import type { Words } from '../words/en';
import { line } from '../words/text';
import type { Change } from './change';

export interface OneMessage {
  id: string;
  messageId: string;
}

/** One message, those that are ticked, or all that pass a filter. */
export type Target = OneMessage | { ids: string[] } | Filter;

interface Kind {
  place: 'dead' | 'delayed';
  danger: boolean;
  run(call: Call, selection: Selection, outcomes: Words['outcomes']): Promise<string>;
}

export type Verb = 'replay' | 'purge' | 'runNow' | 'remove';

const KINDS: Record<Verb, Kind> = {
  replay: {
    place: 'dead',
    danger: false,
    async run(call, selection, outcomes) {
      const { replayed, idInUse = 0 } = await call('replay', selection);
      const sentences = [outcomes.replayed(replayed)];
      if (idInUse > 0) sentences.push(outcomes.idInUse(idInUse));
      return sentences.join(' ');
    },
  },
  purge: {
    place: 'dead',
    danger: true,
    run: async (call, selection, outcomes) => outcomes.purged(await call('purge', selection)),
  },
  runNow: {
    place: 'delayed',
    danger: false,
    run: async (call, selection, outcomes) => outcomes.moved(await call('runDelayed', selection)),
  },
  remove: {
    place: 'delayed',
    danger: true,
    run: async (call, selection, outcomes) => outcomes.removed(await call('removeDelayed', selection)),
  },
};

/** It asks first, unless it is about one message and destroys nothing. */
export function changeOf(words: Words, verb: Verb, channel: string, target: Target): Change {
  const { place, danger, run } = KINDS[verb];
  const { one, many, text } = words.questions[verb];
  const asked = { verb: words.verbs[verb], danger, text };
  const withIds = (ids: string[]) => (call: Call) => run(call, { channel, messages: ids }, words.outcomes);

  if ('id' in target) {
    const question = danger ? { ...asked, title: () => one(line(target.messageId)) } : undefined;
    return { channel, question, run: withIds([target.id]) };
  }
  if ('ids' in target) {
    const question = { ...asked, title: () => many(target.ids.length, line(channel)) };
    return { channel, question, run: withIds(target.ids) };
  }
  const { search, error } = target;
  const messages = (search ?? error) === undefined ? { all: true as const } : { search, error };
  return {
    channel,
    question: {
      ...asked,
      choose: { channel, place, filter: { search, error } },
      title: (count) => many(count, line(channel)),
      text: `${text} ${words.questions.onlyThese}`,
      quotes: [
        ...(error === undefined ? [] : [error]),
        ...(search === undefined ? [] : [words.list.withText(search)]),
      ],
    },
    run: (call, { cutoff }) => run(call, { channel, messages: { ...messages, cutoff } }, words.outcomes),
  };
}

export function cancelOf(words: Words, channel: string, messageId: string): Change {
  const { one, text } = words.questions.cancel;
  return {
    channel,
    question: { title: () => one(line(messageId)), text, verb: words.verbs.cancel, danger: true },
    run: async (call) => words.outcomes.cancel[await call('cancel', { channel, id: messageId })],
  };
}

export function requeueOf(words: Words, channel: string, message: OneMessage & { consumer: string }): Change {
  const { one, text } = words.questions.requeue;
  return {
    channel,
    question: {
      title: () => one(line(message.messageId), line(message.consumer)),
      text,
      verb: words.verbs.requeue,
    },
    run: async (call) => words.outcomes.requeued(await call('requeue', { channel, messages: [message.id] })),
  };
}
