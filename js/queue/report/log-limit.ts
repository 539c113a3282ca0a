// Limits the rate of log lines, those from Rust too. Lines are alike when one statement wrote them about one channel.
import { clearTimer, now, setTimer } from '../guest/clock';
import type { Timer } from '../guest/clock';
import type { Logger } from '../types/adapter';

type Level = keyof Logger;

const WINDOW_MS = 5000;
const MAX_LINES_PER_WINDOW = 10;
/** Beyond this, further channels share one limit for each statement. */
const MAX_LIMITS = 1000;
/**
 * A logger that publishes a count may cause a line, which would earn the next count. So when two windows in a row
 * have lines only this early, the second's count waits for a later line.
 */
const ECHO_MS = 1000;
/** Each is a change of state, of which a reader must miss none. */
const UNLIMITED_KINDS = new Set(['alert', 'change']);
const CHANNEL = /^redis queue channel \(.*?\)[: ]/;

interface Likes {
  level: Level;
  /** Ends the window. Absent between two windows. */
  timer: Timer | undefined;
  linesLeft: number;
  leftOut: number;
  last: string;
  lastAt: number;
}

export class LogLimit {
  readonly #write: (level: Level, message: string) => void;
  readonly #likes = new Map<string, Likes>();

  constructor(write: (level: Level, message: string) => void) {
    this.#write = write;
  }

  log(level: Level, kind: string, message: string): void {
    if (UNLIMITED_KINDS.has(kind)) return this.#write(level, message);
    const ownKey = kind + (CHANNEL.exec(message)?.[0] ?? '');
    const key = this.#likes.size < MAX_LIMITS || this.#likes.has(ownKey) ? ownKey : kind;
    let likes = this.#likes.get(key);
    if (!likes) {
      likes = { level, timer: undefined, linesLeft: 0, leftOut: 0, last: '', lastAt: 0 };
      this.#likes.set(key, likes);
    }
    if (!likes.timer) this.#openWindow(key, likes, MAX_LINES_PER_WINDOW, false);
    likes.leftOut++;
    likes.last = message;
    likes.lastAt = now();
    if (likes.linesLeft-- > 0) this.#writeLast(likes);
  }

  /** Writes the counts that are still owed. */
  flush(): void {
    const all = [...this.#likes.values()];
    this.#likes.clear();
    for (const likes of all) {
      clearTimer(likes.timer);
      if (likes.leftOut > 0) this.#writeLast(likes);
    }
  }

  #openWindow(key: string, likes: Likes, lines: number, followsEcho: boolean): void {
    const openedAt = now();
    likes.linesLeft = lines;
    likes.timer = setTimer(openedAt + WINDOW_MS, () => {
      const mayBeEcho = likes.lastAt < openedAt + ECHO_MS;
      likes.timer = undefined;
      if (likes.leftOut === 0) {
        this.#likes.delete(key);
      } else if (!(followsEcho && mayBeEcho)) {
        this.#openWindow(key, likes, 0, mayBeEcho);
        this.#writeLast(likes);
      }
    });
  }

  #writeLast(likes: Likes): void {
    const others = likes.leftOut - 1;
    likes.leftOut = 0;
    this.#write(
      likes.level,
      others > 0 ? `${likes.last} (and ${others} more like it, not logged)` : likes.last,
    );
  }
}
