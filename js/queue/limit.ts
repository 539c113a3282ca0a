// A limit that several channels share. Rust checks the arguments, its name among them.
import type { Operate } from './native/calls';
import type { Limit } from './types/limit';

export function sharedLimit(limit: string, operate: Operate): Limit {
  return {
    name: limit,
    configure: (settings) => operate({ name: 'configureLimit', arguments: { limit, settings } }),
    settings: () => operate({ name: 'limitSettings', arguments: { limit } }),
    stats: () => operate({ name: 'limitStats', arguments: { limit } }),
    resume: async () => void (await operate({ name: 'resumeLimit', arguments: { limit } })),
  };
}
