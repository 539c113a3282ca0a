export { RedisQueueAdapter } from './adapter';
export { PermanentError, QueueError, RetryLater } from './errors';
export type { QueueErrorCode } from './errors';
export { default } from './plugin';
export type * from './channel-types';
export type * from './overview-types';
export type { Received } from './received';
export type * from './schedule-types';
export type * from './types';
