export { RedisQueueAdapter } from './queue/adapter';
export { PermanentError, QueueError, RetryLater } from './queue/errors';
export type { QueueErrorCode } from './queue/errors';
export { default } from './plugin';
export type * from './queue/types/channel';
export type * from './queue/types/overview';
export type { Received } from './queue/types/received';
export type * from './queue/types/schedule';
export type * from './queue/types/adapter';
