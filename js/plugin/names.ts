// Names that the server and the web client share.

export const RESOURCE = 'redisQueue';

/** The host derives a settings page's permission from its name: `pm.redis-queue.dashboard`, for example. */
export const SETTINGS = 'redis-queue';
