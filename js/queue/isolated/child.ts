// The parent's end of one child process.
import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import { clearTimer, now, setTimer } from '../guest/clock';
import type { Timer } from '../guest/clock';
import { endError, endOfLoading } from './ending';
import type { Ending } from './ending';
import { killGroup } from './kill';
import { launch } from './launch';
import { packThrown } from './packing';
import { LIFELINE, REPLIES, REQUESTS, readLines, toLine } from './protocol';
import type { Answer, Reply } from './protocol';
import { loadError } from './settings';
import type { Settings } from './settings';

/** A child that has not begun an attempt after twice this time is stuck in what an earlier one has left running. */
const START_MS = 500;

/** `isInnocent` says that the attempt is known not to be the cause. */
export type Outcome = Answer | { type: 'ended'; error: Error; isInnocent: boolean };

interface Attempt {
  hasStarted: boolean;
  /** Its child was killed for being slow to start it. Word of a start may still come. */
  isGivenUp?: true;
  progress(value: unknown): void;
  end(outcome: Outcome): void;
}

export class Child {
  /** Rejects with `LOAD_FAILED`, once the child has gone. */
  readonly loaded: Promise<void>;
  isLoaded = false;
  /** False from when it is known to be on its way out. */
  isUsable = true;
  readonly #settings: Settings;
  readonly #process: ChildProcess;
  readonly #pipes: Socket[];
  readonly #ending: Ending = {};
  #loading!: { resolve(): void; reject(error: Error): void };
  #attempt: Attempt | undefined;
  /** Kills it unless it has loaded, started or gone by then. */
  #timer: Timer | undefined;
  #hasExited = false;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#process = launch(settings);
    this.loaded = new Promise((resolve, reject) => (this.#loading = { resolve, reject }));
    // Nobody may be waiting for it any more.
    this.loaded.catch(() => {});
    // A process that could not be started may have no pipes, and has no exit.
    this.#pipes = this.#process.pid === undefined ? [] : ([...this.#process.stdio] as Socket[]);
    this.#process.on('error', (cause) => {
      this.isUsable = false;
      this.#loading.reject(loadError(settings, `no process could be started: ${cause.message}`, { cause }));
    });
    if (this.#pipes.length > 0) this.#listen();
  }

  #listen(): void {
    const pipes = this.#pipes.slice(REQUESTS);
    // A pipe fails only when the child ends, which its exit tells.
    for (const pipe of pipes) pipe.on('error', () => {}).unref();
    readLines(this.#pipes[REPLIES]!, (line) => this.#read(line));
    this.#pipes[LIFELINE]!.on('data', () => (this.#ending.isOutOfMemory = true));
    this.#process.on('exit', () => {
      // On Windows the id may be another's already, and what the child has started has ended with it.
      if (process.platform !== 'win32') this.#kill();
      this.#hasExited = true;
      this.isUsable = false;
      for (const pipe of pipes) pipe.ref();
    });
    this.#process.on('close', (code, signal) => this.#ended({ ...this.#ending, code, signal }));
    this.#process.unref();
    this.#after(this.#settings.loadTimeout, () => {
      this.#ending.isLate = true;
      this.#kill();
    });
  }

  /** A child keeps its parent alive only while an attempt waits for it, or while it has output to write. */
  setAwaited(isAwaited: boolean): void {
    if (isAwaited) this.#process.ref();
    else this.#process.unref();
  }

  /** `request` is a line. With `mustStart`, a child that does not get to it is killed. */
  run(request: string, progress: Attempt['progress'], mustStart: boolean): Promise<Outcome> {
    return new Promise((end) => {
      const attempt: Attempt = (this.#attempt = { hasStarted: false, progress, end });
      const giveUp = (): void => {
        attempt.isGivenUp = true;
        this.#kill();
      };
      this.#pipes[REQUESTS]!.write(request);
      // In two steps, so that a parent whose event loop was blocked first reads what has come.
      if (mustStart) this.#after(START_MS, () => this.#after(START_MS, giveUp));
    });
  }

  abort(reason: unknown): void {
    this.#dismiss(toLine({ type: 'abort', reason: packThrown(reason) }));
  }

  leave(): void {
    this.#dismiss(toLine({ type: 'leave' }));
  }

  #dismiss(request: string): void {
    if (!this.isUsable) return;
    this.isUsable = false;
    this.#pipes[REQUESTS]!.write(request);
    this.#after(this.#settings.grace, () => this.#kill());
  }

  #read(line: string): void {
    try {
      this.#take(JSON.parse(line) as Reply);
    } catch {
      // The handler has written to our pipe.
      this.#kill();
    }
  }

  #take(reply: Reply): void {
    switch (reply.type) {
      case 'loaded':
        if (!this.isUsable) return;
        clearTimer(this.#timer);
        this.isLoaded = true;
        return this.#loading.resolve();
      case 'started':
        this.#attempt!.hasStarted = true;
        return this.isUsable ? clearTimer(this.#timer) : undefined;
      case 'progress':
        return this.#attempt!.progress(JSON.parse(reply.json));
      case 'writing':
        return void this.#pipes[LIFELINE]!.ref();
      case 'written':
        return void (this.isUsable && this.#pipes[LIFELINE]!.unref());
      case 'outOfMemory':
        this.#ending.isOutOfMemory = true;
        return this.#kill();
      case 'exiting':
        this.#ending.lastWords = reply;
        // It still has its error to print.
        return this.leave();
      default:
        if (this.isLoaded && this.isUsable) {
          if (reply.isSpent) this.leave();
          return this.#finish(reply);
        }
        // An aborted handler may have returned and left its work running, so its attempt lasts until the child has gone.
        this.#ending.answer = reply;
        return this.#kill();
    }
  }

  #ended(ending: Ending): void {
    clearTimer(this.#timer);
    if (!this.isLoaded) return this.#loading.reject(endOfLoading(ending, this.#settings));
    if (!this.#attempt) return;
    const { hasStarted, isGivenUp } = this.#attempt;
    const isInnocent = !hasStarted || isGivenUp || ending.lastWords?.isLeftover === true;
    this.#finish(ending.answer ?? { type: 'ended', error: endError(ending, this.#settings), isInnocent });
  }

  #finish(outcome: Outcome): void {
    this.#attempt?.end(outcome);
    this.#attempt = undefined;
  }

  #after(ms: number, act: () => void): void {
    clearTimer(this.#timer);
    this.#timer = setTimer(now() + ms, act);
  }

  #kill(): void {
    this.isUsable = false;
    if (!this.#hasExited) killGroup(this.#process.pid!);
  }
}
