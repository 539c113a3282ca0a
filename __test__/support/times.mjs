// Times in milliseconds.
export const MINUTE = 60_000;
/** No test outlasts it. */
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A change of settings holds on every instance within a second, so what it lets start has started by then. */
export const CHANGE_MS = 1200;
