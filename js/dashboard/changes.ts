// The actions that change a channel. Rust logs each with its `by`.
import { CALL } from '../queue/adapter';
import { invalid } from './params';
import type { Handlers } from './params';

export const changeHandlers = {
  choose(queue, params) {
    const [step, place] = [params.step(), params.place()];
    if (!place) throw invalid('place is required');
    return queue[CALL]({
      type: 'choose',
      ...step,
      place,
      filter: params.narrowing(),
      mark: params.text('mark'),
    });
  },

  requeue: (queue, params) =>
    queue[CALL]({ type: 'requeue', channel: params.channel(), ids: params.ids(), by: params.by }),
  replay: (queue, params) => queue[CALL]({ type: 'replay', ...params.selection(), by: params.by }),
  purge: (queue, params) => queue[CALL]({ type: 'purge', ...params.selection(), by: params.by }),
  removeDelayed: (queue, params) =>
    queue[CALL]({ type: 'removeDelayed', ...params.selection(), by: params.by }),
  cancel: (queue, params) => queue[CALL]({ type: 'cancel', ...params.one(), by: params.by }),
  pause: (queue, params) => queue[CALL]({ type: 'pause', ...params.scope(), by: params.by }),
  resume: (queue, params) => queue[CALL]({ type: 'resume', ...params.scope(), by: params.by }),
  configure: (queue, params) =>
    queue[CALL]({ type: 'configure', ...params.scope(), settings: params.object('settings'), by: params.by }),
  runDelayed: (queue, params) => queue[CALL]({ type: 'runDelayed', ...params.selection(), by: params.by }),

  async runSchedule(queue, params) {
    const id = await queue[CALL]<string>({ type: 'runSchedule', ...params.one(), by: params.by });
    return { id, duplicate: false };
  },
} satisfies Partial<Handlers>;
