// Drives the real scripts with random steps, and holds each against `Model`. MODEL_SEEDS=500 runs more seeds.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { seededRandom } from '../chaos/plan.mjs';
import { range } from '../support/queue.mjs';
import { redisForFile, redisNow } from '../support/redis.mjs';
import { Model, PER } from './model.mjs';
import { scriptsOn } from './scripts.mjs';

const { client } = await redisForFile();
const send = (...words) => client.sendCommand(words.map(String));

const SEEDS = Number(process.env.MODEL_SEEDS ?? 3);
const STEPS = 500;
const GROUPS = ['a', 'aw', 'a\0', '0001a {é}'];
const CONSUMERS = ['one', 'two'];

/** Each step, and how often it is taken. */
const WEIGHTS = {
  publish: 8,
  admit: 14,
  succeed: 10,
  retry: 4,
  release: 2,
  kill: 2,
  crash: 2,
  settleLate: 4,
  requeue: 1,
  cancel: 2,
  deleteByHand: 1,
  endDeadLetter: 2,
  pause: 1,
  configure: 2,
  override: 1,
  wait: 4,
  sweep: 1,
};
const CHOICES = Object.entries(WEIGHTS).flatMap(([step, weight]) => range(weight).map(() => step));

const isPlain = ({ group, priority }) => group === undefined && priority === 0;
const textOf = (settings) => (Object.keys(settings ?? {}).length > 0 ? JSON.stringify(settings) : '');

class Run {
  byName = new Map();
  delayed = [];
  dead = [];
  /** Deliveries that have ended, by an outcome or by the loss of their lease. */
  past = [];
  isPlainsTurn = false;

  constructor(seed, now) {
    this.random = seededRandom(seed);
    this.scripts = scriptsOn(client, `model-${seed}`);
    this.model = new Model(now);
  }

  pick(items) {
    return this.random.pick(items);
  }

  async json(...call) {
    return JSON.parse(await this.scripts.run(...call));
  }

  /** Scripts tell the time by the ids of the ruled stream. With its last id in the future, that stands still. */
  async setClock() {
    const key = this.scripts.key('Ruled');
    const set = 'if type(redis.pcall("XADD", KEYS[1], ARGV[1], 1, 1)) == "string" then ';
    await send('EVAL', `${set} redis.call("XDEL", KEYS[1], ARGV[1]) end`, 1, key, `${this.model.now}-0`);
  }

  async publish() {
    const messages = range(1 + this.random.below(3)).map(() => {
      const message = {
        name: `m${this.byName.size}`,
        group: this.pick([...GROUPS, undefined, undefined]),
        priority: this.pick([0, 0, 0, 0, 0, 1, -1, 1000]),
        due: this.random.below(8) === 0 ? this.model.now + 500 : undefined,
      };
      this.byName.set(message.name, message);
      return message;
    });
    const extras = messages.map(({ name, group, priority, due }) => ({
      group,
      priority: priority ? String(priority) : undefined,
      due,
      delayed_id: name,
    }));
    const request = { options: messages.map(() => '{}'), extras };
    const names = messages.map(({ name }) => name);
    const ids = (await this.scripts.run('PUBLISH', request, names)).split(' ').slice(1);
    assert.equal(ids.length, messages.length);
    for (const [at, message] of messages.entries()) {
      message.messageId = message.id = ids[at];
      if (message.due) this.delayed.push(message);
      else this.model.joinTail(message);
    }
  }

  async admit() {
    const { model } = this;
    const [consumer, count] = [this.pick(CONSUMERS), 1 + this.random.below(6)];
    const request = { consumer, free: count, count, max_bytes: 1 << 20, may_end: false };
    const [head, ...entries] = await this.scripts.run('ADMIT', {
      ...request,
      is_plains_turn: this.isPlainsTurn,
    });
    const admission = JSON.parse(head);
    if (!admission.is_ruled) return;
    this.isPlainsTurn = admission.is_plains_turn;
    assert.ok(entries.length <= count);
    model.start(
      entries.map(([id, [, name]]) => Object.assign(this.byName.get(name), { id, consumer, count: 1 })),
    );
    if (!admission.has_more) model.expectNothingStartable();
    for (const line of model.lines.values()) {
      if (line.deleted.size > 0) for (const { starts } of [line, model]) starts.mayHaveAdded(model.now);
    }
  }

  pickHeld(filter = ({ isDeleted }) => !isDeleted) {
    return this.pick(this.model.held.filter(filter));
  }

  endDelivery(message) {
    this.past.push({ ...message });
    this.model.remove(message);
  }

  acknowledge(deliveries) {
    return this.scripts.run('ACKNOWLEDGE_FULLY', {
      consumer: deliveries[0].consumer,
      ids: deliveries.map(({ id }) => id),
      message_ids: deliveries.map(({ messageId }) => messageId),
      ruled: deliveries.map(
        (each) => !isPlain(each) && { count: each.count, group: each.group, priority: each.priority },
      ),
    });
  }

  async move(way, { id, count, consumer, messageId }, more) {
    const script = { tail: 'MOVE_TO_TAIL', backoff: 'MOVE_TO_DELAYED', dead_letter: 'MOVE_TO_DEAD' }[way];
    const message = {
      id,
      count,
      message_id: messageId,
      crashes: 0,
      due: 0,
      reason: 'failed',
      error: 'no',
      ...more,
    };
    return (await this.json(script, { way, consumer, messages: [message] })).results[0];
  }

  async succeed() {
    const first = this.pickHeld(Boolean);
    if (!first) return;
    const isToo = (other) => other === first || (other.consumer === first.consumer && this.random.below(2));
    const batch = this.model.held.filter(isToo);
    await this.acknowledge(batch);
    for (const message of batch) this.endDelivery(message);
  }

  async retry() {
    const { model } = this;
    const message = this.pickHeld();
    if (!message) return;
    const due = this.pick([0, model.now + 300, model.now + 2000]);
    const rests = due ? this.pick([undefined, undefined, undefined, 'group', 'group', 'channel']) : undefined;
    assert.equal(await this.move(due ? 'backoff' : 'tail', message, { due, rests }), 'done');
    this.endDelivery(message);
    const [line, isGrouped] = [model.lineOf(message), message.group !== undefined];
    const resting = rests === 'channel' ? model : rests && isGrouped && line;
    if (resting) resting.restsUntil = Math.max(resting.restsUntil, due);
    if (model.limitsOf(line).concurrency === 1 || (rests && isGrouped)) model.goBack(message, due);
    else if (due) this.delayed.push(Object.assign(message, { due }));
    else model.joinTail(message);
  }

  async release(
    act = async (message) => (await this.move('tail', message, { is_release: true })) === 'done',
  ) {
    const message = this.pickHeld();
    if (!message) return;
    assert.ok(await act(message));
    this.endDelivery(message);
    if (isPlain(message)) this.model.joinTail(message);
    else this.model.goBack(message);
  }

  requeue() {
    return this.release(async ({ id }) => (await this.json('REQUEUE', { ids: [id] })).moved === 1);
  }

  async kill() {
    const message = this.pickHeld();
    if (!message) return;
    assert.equal(await this.move('dead_letter', message), 'done');
    this.endDelivery(message);
    [[message.id]] = await send('XREVRANGE', this.scripts.key('DeadLetters'), '+', '-', 'COUNT', 1);
    this.dead.push(message);
    const line = this.model.lineOf(message);
    if (this.model.limitsOf(line).onDead === 'hold') line.holds.add(message);
  }

  async endDeadLetter(how = this.pick(['replay', 'replay', 'purge', 'by hand'])) {
    const [message] = this.dead.splice(this.random.below(this.dead.length), 1);
    if (!message) return;
    const hasHeld = this.model.lineOf(message).holds.delete(message);
    const ids = [message.id];
    if (how === 'replay') {
      const request = { ids, options: [], outcome_keys: [`${this.scripts.key('Ruled')}:outcome`] };
      assert.equal((await this.json('REPLAY', request)).moved, 1);
      if (hasHeld) this.model.goBack(message);
      else this.model.joinTail(message);
    } else if (how === 'purge') {
      assert.equal((await this.json('DELETE', { place: 'dead', ids, dues: [] })).moved, 1);
    } else {
      await send('XDEL', this.scripts.key('DeadLetters'), message.id);
      await this.sweep();
    }
  }

  /** Its holder is gone, and another takes it over. */
  async crash() {
    const message = this.pickHeld(Boolean);
    if (!message) return;
    const { id, count, consumer: owner } = message;
    const consumer = this.pick(CONSUMERS);
    const entries = [{ id, owner: 1, count, new_count: count + 1, min_idle_ms: 0 }];
    const script = isPlain(message) ? 'CLAIM' : 'CLAIM_RULED';
    const [result] = await this.scripts.run(script, { consumer, entries, max_bytes: 1 << 20 }, [owner]);
    assert.equal(result === 'deleted' ? result : result[1], message.isDeleted ? 'deleted' : message.name);
    this.past.push({ ...message });
    Object.assign(message, { consumer, count: count + 1 });
    if (!message.isDeleted) return;
    this.model.remove(message);
    await this.sweep();
  }

  /** It changes nothing, except that a plain success counts whoever has the entry, and so does that of a deleted one. */
  async settleLate() {
    const delivery = this.pick(this.past.slice(-8));
    if (!delivery) return;
    const way = this.pick(['success', 'success', 'tail', 'backoff', 'dead_letter']);
    if (way !== 'success') return assert.equal(await this.move(way, delivery), 'not_held');
    await this.acknowledge([delivery]);
    const current = this.model.held.find(({ id, name }) => id === delivery.id && name === delivery.name);
    if (current && (isPlain(current) || current.isDeleted)) this.endDelivery(current);
  }

  async cancel() {
    const message = this.pick([...this.model.waiting, this.pickHeld(), ...this.delayed].filter(Boolean));
    if (!message) return;
    const name = { text: message.messageId, is_entry_id: /^\d+-\d+$/.test(message.messageId) };
    assert.equal(await this.scripts.run('CANCEL', { name, takes_held: true }), 'removed');
    if (this.model.held.includes(message)) this.endDelivery(message);
    this.model.remove(message);
    this.delayed = this.delayed.filter((other) => other !== message);
  }

  async deleteByHand() {
    const message = this.pick(this.pick([this.model.waiting, this.model.held]));
    if (!message || message.isDeleted) return;
    const stream = this.scripts.key(isPlain(message) ? 'Stream' : 'Ruled');
    const [id] = (await send('XRANGE', stream, '-', '+')).find(([, [, name]]) => name === message.name);
    await send('XDEL', stream, id);
    message.isDeleted = true;
    const line = this.model.lineOf(message);
    if (line.held.has(message)) return;
    this.model.remove(message);
    if (!isPlain(message)) line.deleted.add(id);
  }

  async pause(group = this.pick(GROUPS), isPaused = this.random.below(3) === 0) {
    await this.scripts.run('PAUSE', { group, is_paused: isPaused, new_era: 'e' });
    this.model.lineOf({ group }).isPaused = isPaused;
  }

  randomLimits(concurrencies) {
    const rate = { max: this.pick([1, 2, 5]), per: PER };
    const limits = {
      concurrency: this.pick([undefined, undefined, ...concurrencies]),
      rate: this.pick([undefined, undefined, { ...rate, burst: rate.max === 2 ? 1 : 2 }]),
    };
    return JSON.parse(JSON.stringify(limits));
  }

  async configure(settings = this.randomSettings()) {
    const request = { as_seen: textOf(this.model.settings), text: textOf(settings) };
    assert.equal(await this.scripts.run('CONFIGURE', { ...request, names: [], new_era: 'e' }), 'done');
    this.model.settings = settings;
    await this.sweep();
  }

  randomSettings() {
    const { groups, ...ofChannel } = this.model.settings;
    if (this.random.below(2)) return { ...this.randomLimits([3, 6]), ...(groups && { groups }) };
    return {
      ...ofChannel,
      groups: { ...this.randomLimits([2, 3]), onDead: this.pick(['hold', 'continue']) },
    };
  }

  async override(group = this.pick(GROUPS), limits = this.pick([{}, this.randomLimits([1, 2])])) {
    const request = { group, as_seen: textOf(this.model.overrides.get(group)), text: textOf(limits) };
    assert.equal(await this.scripts.run('CONFIGURE', { ...request, names: [], new_era: 'e' }), 'done');
    this.model.overrides.set(group, limits);
  }

  async wait(ms = this.pick([1, 200, 600, 3500])) {
    const now = (this.model.now += ms);
    await this.setClock();
    const due = this.delayed.filter((message) => message.due <= now);
    assert.equal((await this.json('PROMOTE', { now })).moved, due.length);
    due.sort((one, other) => one.due - other.due || (one.id < other.id ? -1 : 1));
    for (const message of due) this.model.joinTail(message);
    this.delayed = this.delayed.filter((message) => !due.includes(message));
  }

  async sweep() {
    assert.equal(await this.scripts.run('SWEEP', {}), null);
  }

  /** Redis has what the model has, and every group that may go on is ready or resting. */
  async check() {
    const { model, scripts } = this;
    const [[, ...rows], members, ...queued] = await Promise.all([
      scripts.run('LIST_GROUPS', { now: model.now }),
      ...['Lines', 'Ready', 'Resting'].map((key) => send('ZRANGE', scripts.key(key), 0, -1)),
      this.setClock().then(() => []),
    ]);
    const listed = new Map(rows.map((row) => JSON.parse(row)).map((row) => [row.group, row]));
    for (const line of model.lines.values()) {
      for (const id of line.deleted)
        if (!members.some((member) => member.endsWith(id))) line.deleted.delete(id);
      if (line.group === undefined) continue;
      const { waiting = 0, active = 0, state } = listed.get(line.group) ?? {};
      assert.deepEqual(
        [waiting, active],
        [line.waiting.length + line.deleted.size, line.held.size],
        line.name,
      );
      const obstacle = model.obstacleOf(line);
      if (obstacle === 'held' || obstacle === 'paused') assert.equal(state, obstacle, line.name);
      else if (waiting + active === 0) assert.equal(state, undefined, `the empty ${line.name} is listed`);
      else if (obstacle !== 'running' && waiting > 0)
        assert.ok(
          queued.flat().some((name) => name.slice(4) === line.group),
          `${line.name} is stuck`,
        );
    }
    model.catchUp();
  }

  /** Lifts all that holds messages back, and runs them. */
  async drain() {
    const { model, scripts } = this;
    const step = async (name, ...args) => (await this[name](...args), this.check());
    await step('configure', {});
    for (const group of GROUPS) await step('pause', group, false).then(() => step('override', group, {}));
    while (this.dead.length > 0) await step('endDeadLetter', 'replay');
    await step('wait', 10 * PER);
    const hasWork = () =>
      [...model.lines.values()].some((line) => line.waiting.length + line.held.size + line.deleted.size);
    for (let rounds = 0; hasWork(); rounds++) {
      assert.ok(rounds < 2 * STEPS, 'the channel does not empty');
      await step('admit');
      await step('succeed');
    }
    await step('wait', 10 * PER);
    await scripts.run('ADMIT', { consumer: 'one', free: 1, count: 1, max_bytes: 1, may_end: true });
    assert.deepEqual(await client.keys(`${scripts.key('Ruled').replace(/messages$/, '')}*`), []);
  }
}

for (const seed of range(SEEDS)) {
  it(`order, limits and turns hold, and nothing sticks, with seed ${seed}`, async (t) => {
    const run = new Run(seed, (await redisNow(client)) + 3_600_000);
    const steps = [];
    try {
      await run.setClock();
      while (steps.length < STEPS) {
        steps.push(run.pick(CHOICES));
        await run[steps.at(-1)]();
        await run.check();
      }
      await run.drain();
    } catch (error) {
      t.diagnostic(`step ${steps.length}, after ${steps.slice(-10).join(', ')}`);
      throw error;
    }
  });
}
