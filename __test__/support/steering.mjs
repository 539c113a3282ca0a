// Text that must never reach a terminal or a page as it is.

/** Would clear a terminal, retitle it, start a line and reverse what follows. */
export const STEERING_TEXT = 'a\u001b[2J\u001b]0;title\u0007\r\n\u009b31m\u202ez';

export const STEERING_CHARACTER = /(?!\n)[\p{Cc}\u202e]/u;
