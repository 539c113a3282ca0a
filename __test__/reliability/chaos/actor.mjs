import { fork } from 'node:child_process';
import { once } from 'node:events';

const PROGRAM = new URL('./actor-process.mjs', import.meta.url);

/** A place in the fleet, filled by one process after another. */
export class Actor {
  /** Of the present process. */
  name;
  workedAt = {};
  #settings;
  #onCrash;
  #onCue;
  #child;
  #generation = 0;
  #answers = new Map();
  #commands = 0;
  #isOpen = false;

  /** `link` is its proxy, if it has one. `onCrash` hears of a process that ended by itself, and `onCue` of a handler's cue. */
  constructor({ place, link, onCrash, onCue, ...settings }) {
    this.place = place;
    this.link = link;
    this.#settings = settings;
    this.#onCrash = onCrash;
    this.#onCue = onCue;
  }

  /** Every other process takes the instanceId of the one before it, as a restarted server does. */
  async start() {
    const name = `${this.place}.${this.#generation}`;
    const options = { ...this.#settings.options, instanceId: `${this.place}/${this.#generation++ >> 1}` };
    const settings = JSON.stringify({ ...this.#settings, name, options });
    // Its children share this pipe, so `close` comes only once they have gone too.
    const child = fork(PROGRAM, [settings], { execArgv: [], stdio: ['ignore', 'pipe', 'inherit', 'ipc'] });
    child.stdout.on('data', (output) => process.stdout.write(output));
    child.on('message', ({ id, workedAt, cue }) => {
      if (cue) this.#onCue(cue);
      if (workedAt) this.workedAt = workedAt;
      this.#answers.get(id)?.(true);
      this.#answers.delete(id);
    });
    child.on('close', (code, signal) => {
      for (const answer of this.#answers.values()) answer(false);
      this.#answers.clear();
      if (signal !== 'SIGKILL') this.#onCrash(new Error(`${name} ended by itself, with ${signal ?? code}`));
    });
    this.name = name;
    this.#child = child;
    await once(child, 'message');
    this.#isOpen = true;
  }

  /** Resolves to whether the process was there to take the command, and lived to finish it. */
  ask(command, argument) {
    if (!this.#isOpen) return Promise.resolve(false);
    this.#isOpen = command !== 'close';
    const id = this.#commands++;
    return new Promise((resolve) => {
      this.#answers.set(id, resolve);
      this.#child.send({ id, command, argument }, (error) => error && resolve(false));
    });
  }

  async redeploy() {
    await this.ask('close');
    await this.kill();
    await this.start();
  }

  signal(signal) {
    process.kill(this.#child.pid, signal);
  }

  async kill() {
    this.#isOpen = false;
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'close');
  }
}
