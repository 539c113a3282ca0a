// One process of the host, as a test sees it.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { until } from '../../support/wait.mjs';

const ENTRY = new URL('app.mjs', import.meta.url);
const PATIENCE = { timeout: 60_000, interval: 25 };
/** A boot computes for seconds, so it is what a loaded machine slows most. */
const BOOT_PATIENCE = { ...PATIENCE, timeout: 180_000 };

function parseLogLine(line) {
  try {
    return { message: '', ...JSON.parse(line) };
  } catch {
    return { level: 'output', message: line };
  }
}

export class HostProcess {
  /** The host's log lines, as `{ level, message, module }`. */
  logs = [];
  /** What the probe plugin has reported, as `{ type, ... }`. */
  events = [];
  /** `{ code, signal }`, once it has ended. */
  exit;
  #child;
  #replies = new Map();
  #calls = 0;

  constructor(args, { cwd, env }) {
    this.url = `http://127.0.0.1:${env.APP_PORT}`;
    this.#child = fork(ENTRY, args, { cwd, env, execArgv: [], silent: true });
    for (const input of [this.#child.stdout, this.#child.stderr]) {
      createInterface({ input }).on('line', (line) => this.logs.push(parseLogLine(line)));
    }
    this.#child.on('message', (message) => {
      if (message.type === 'reply') this.#replies.get(message.call)(message);
      else this.events.push(message);
    });
    this.closed = once(this.#child, 'close').then(([code, signal]) => (this.exit = { code, signal }));
  }

  /** Runs `fn(app, probe, ...args)` inside the process. It is sent as text, so it cannot use outer variables. */
  async run(fn, ...args) {
    const call = this.#calls++;
    const replied = new Promise((resolve) => this.#replies.set(call, resolve));
    this.#child.send({ call, source: String(fn), args });
    const ended = this.closed.then(() => ({
      error: { message: `the host has ended\n${this.#lastLines()}` },
    }));
    const { result, error } = await Promise.race([replied, ended]);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  /** Runs a command of the host in the live app, as its Plugin Manager does. */
  command(...args) {
    return this.run(async (app, _, args) => {
      await app.runAsCLI(args, { from: 'user', throwError: true });
    }, args);
  }

  /** Publishes to the probe's channel through `app.eventQueue`. */
  publish(job, options) {
    return this.run(
      (app, _, job, options) => app.eventQueue.publish('probe', job, options ?? {}),
      job,
      options,
    );
  }

  eventsOf(type, name) {
    return this.events.filter((event) => event.type === type && (name === undefined || event.name === name));
  }

  until(check, description, patience = PATIENCE) {
    return until(check, () => `${description}\n${this.#lastLines()}`, patience);
  }

  waitForEvent(type, name) {
    return this.until(() => this.eventsOf(type, name)[0], `the event ${type} ${name ?? ''}`);
  }

  waitForLog(pattern) {
    return this.until(
      () => this.logs.find(({ message }) => pattern.test(message)),
      `the log line ${pattern}`,
    );
  }

  waitForExit() {
    return this.until(() => this.exit, 'the process to exit by itself');
  }

  /** Resolves with `undefined` once the first command has succeeded, or with its error's message. */
  async outcome() {
    const isOver = () => this.eventsOf('commandEnded')[0] ?? (this.exit && { error: this.#lastLines() });
    return (await this.until(isOver, 'the command to end', BOOT_PATIENCE)).error;
  }

  signal(name) {
    this.#child.kill(name);
  }

  kill(signal = 'SIGKILL') {
    this.signal(signal);
    return this.closed;
  }

  #lastLines() {
    const lines = this.logs.slice(-15).map(({ level, message, stack }) => `${level}: ${stack ?? message}`);
    return lines.join('\n');
  }
}
