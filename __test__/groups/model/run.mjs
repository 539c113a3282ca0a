// One seed's random steps. Each is taken by the scripts and by the model, and then the two must agree.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { contentsOf, range } from '../../support/lists.mjs';
import { seededRandom } from '../../support/random.mjs';
import { keyOf } from '../../support/redis.mjs';
import { DAY } from '../../support/times.mjs';
import { isLive, Model } from './model.mjs';
import { scriptsOn } from './scripts.mjs';
import { CHANNEL } from './shipped.mjs';
import { checkGroups, checkPlaces } from './views.mjs';

/** Their names begin alike, and look like the parts of a line's members. */
const GROUPS = ['a', 'aw', 'a\0', '0001a {é}'];
const CONSUMERS = ['one', 'two', 'three'];
const RATES = [
  { max: 2, per: 100 },
  { max: 5, per: 200, burst: 2 },
];
const TIMES = [1, 20, 60, 300];
const PLACES = { waiting: 'waiting', active: 'active', delayed: 'delayed', dead: 'dead' };
const MOST_LIVE = 30;

/** How often each step is taken. */
const WEIGHTS = {
  publish: 14,
  take: 16,
  start: 5,
  succeed: 12,
  move: 9,
  settleLate: 4,
  crash: 2,
  recover: 5,
  cancel: 3,
  change: 5,
  pause: 1,
  resume: 3,
  configure: 2,
  override: 1,
  wait: 7,
  promote: 4,
  sweep: 1,
  drain: 0.25,
};

const defined = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

class Run {
  model = new Model();
  /** Deliveries that their consumers mean to settle, and all others. Either kind may or may not be held still. */
  running = [];
  past = [];
  /** The leases that Redis has, with their consumers; and those whose consumers have forgotten them. */
  leases = new Map();
  orphans = new Set();
  alarms = new Map();
  /** For each message that could start: how often each other line has had a turn since. */
  passedBy = new Map();
  published = 0;
  log = [];

  constructor(client, send, seed, seen) {
    this.tally = (what) => seen.set(what, (seen.get(what) ?? 0) + 1);
    this.random = seededRandom(seed);
    this.client = client;
    const told = (file, ...rest) => (this.tally(file), send(file, ...rest));
    this.scripts = scriptsOn(client, told, { now: () => this.model.now, isReplyLost: () => this.oneIn(6) });
    // Few groups meet each other's states more often, and a seed that leaves steps out gets further with the others.
    this.groups = GROUPS.slice(0, 1 + this.random.below(GROUPS.length));
    this.groupedIn4 = this.pick([0, 2, 3, 3, 4, 4]);
    const steps = Object.entries(WEIGHTS).filter(([, weight]) => weight > 4 || !this.oneIn(5));
    this.choices = steps.flatMap(([step, weight]) => range(weight * 4).map(() => step));
  }

  pick = (items) => this.random.pick(items);
  oneIn = (count) => this.random.below(count) === 0;
  maybe = (count, items) => (this.oneIn(count) ? this.pick(items) : undefined);
  note = (...words) => this.log.push(`${this.model.now % DAY} ${JSON.stringify(words)}`);

  some(items, most = 3) {
    const left = [...items];
    return range(Math.min(1 + this.random.below(most), left.length)).map(
      () => left.splice(this.random.below(left.length), 1)[0],
    );
  }

  newMessage() {
    const content = `m${this.published++}`;
    const group = this.random.below(4) < this.groupedIn4 ? this.pick(this.groups) : undefined;
    const common = {
      content,
      group,
      priority: this.maybe(this.groupedIn4 ? 5 : 40, [-1, 1]),
      keep: this.maybe(3, [50, 5000]),
    };
    if (this.oneIn(6)) {
      const debounce = { key: `of ${group}`, wait: this.pick(TIMES), maxWait: this.maybe(2, TIMES) };
      return defined({ ...common, debounce });
    }
    const dedupe = this.maybe(8, [
      { key: 'x', ttl: 50 },
      { key: 'xx', ttl: 400 },
    ]);
    return defined({ ...common, delay: this.maybe(5, TIMES), id: this.maybe(5, ['own', 'own2']), dedupe });
  }

  async publish() {
    if (this.model.messages.filter(isLive).length > MOST_LIVE) return;
    const flush = range(this.pick([1, 1, 2, 5])).map(() => this.newMessage());
    const answers = await this.scripts.publish(flush);
    this.note('publish', flush, answers);
    assert.deepEqual(answers, this.model.publish(flush, answers));
  }

  receive(consumer, delivery) {
    delivery.consumer = consumer;
    if (delivery.lease) this.leases.set(delivery.lease, consumer);
    this.running.push(delivery);
  }

  async take(count = this.pick([1, 2, 3, 20])) {
    const { model } = this;
    const woken = CONSUMERS.find((name) => this.alarms.get(name) <= model.now);
    const [consumer, alarm] = [woken ?? this.pick(CONSUMERS), this.alarms.get(woken)];
    this.alarms.delete(woken);
    [this.heard, this.asksAnyway] = [await this.scripts.bell(), false];
    const reply = await this.scripts.take(consumer, { count, alarm, turnLength: this.pick([1, 2, 4, 4]) });
    this.note(
      'take',
      consumer,
      count,
      reply.turns.map((turn) => contentsOf([turn, ...turn.upcoming])),
      reply.hasMore,
      reply.alarm,
    );
    if (reply.alarm) this.alarms.set(consumer, reply.alarm);
    assert.ok(reply.turns.length <= count, 'more turns than were asked for');
    for (const turn of reply.turns) {
      model.start(turn);
      this.receive(consumer, turn);
    }
    this.checkTurnTaking(reply.turns);
    if (!reply.hasMore)
      assert.deepEqual(contentsOf(model.startable()), [], 'could start, and was not handed out');
    if (this.oneIn(10) && !this.isDraining) {
      this.note('its reply is lost');
      this.retire(reply.turns);
      this.asksAnyway = true;
    }
    return reply;
  }

  /** A consumer asks whether a debounced message may start. */
  async start() {
    const delivery = this.pick(this.running.filter(({ message }) => message.debounce));
    if (!delivery) return;
    const [answer, { message }] = [await this.scripts.start(delivery), delivery];
    this.note('start', delivery.content, answer);
    assert.equal(answer, message.holder === delivery && (!delivery.lease || message.content));
    if (answer) message.isStarted = true;
    else this.retire([delivery]);
  }

  checkTurnTaking(turns) {
    const served = new Map(turns.map(({ message }) => [message.line, message.priority ?? 0]));
    for (const head of this.model.startable().filter(({ line }) => !served.has(line))) {
      const times = this.passedBy.get(head) ?? new Map();
      this.passedBy.set(head, times);
      for (const [line, priority] of served) {
        // The stream has every other turn, however many groups there are.
        if (line && priority <= (head.priority ?? 0)) times.set(line, (times.get(line) ?? 0) + 1);
        assert.ok(!(times.get(line) > 2), `${line} has its third turn while ${head.content} waits for one`);
      }
    }
  }

  retire(deliveries) {
    this.running = this.running.filter((each) => !deliveries.includes(each));
    this.past = [...new Set([...this.past, ...deliveries])].slice(-20);
  }

  async succeed(deliveries = this.some(this.running)) {
    const { model } = this;
    // A success that is sent again names the same next message.
    for (const each of deliveries) each.goesOn ??= !this.oneIn(4);
    const successes = deliveries.map((delivery) => ({
      delivery,
      next: delivery.goesOn ? delivery.upcoming[0] : undefined,
    }));
    this.retire(deliveries);
    const inUse = new Set([...this.running, ...successes.map(({ next }) => next)].map((each) => each?.lease));
    const ended = [...this.leases.keys()].filter((lease) => !inUse.has(lease) && !this.orphans.has(lease));
    const noted = deliveries.filter(
      ({ id, key, message }) => id === key && message.isCancelled && message.holder.id === id,
    );
    const goesOn = await this.scripts.succeed(successes, ended);
    this.note(
      'succeed',
      successes.map(({ delivery, next }) => [delivery.content, delivery.id, next?.content]),
      ended,
      goesOn,
    );
    for (const [at, { delivery, next }] of successes.entries()) {
      const wasHeld = delivery.message.holder === delivery;
      model.succeed(delivery);
      if (!wasHeld)
        assert.equal(
          !!goesOn[at],
          !!next?.message && next.message.holder === next,
          'a late success and its turn',
        );
      if (!wasHeld || !goesOn[at]) continue;
      model.start(Object.assign(next, { upcoming: delivery.upcoming.slice(1) }));
      this.receive(delivery.consumer, next);
      this.tally('a turn that goes on');
    }
    model.letNextGo();
    for (const lease of ended) {
      for (const message of model.under(lease)) model.release(message);
      this.leases.delete(lease);
    }
    // A bare acknowledgement rings no bell, and leaves the note of a cancel to the caller, who asks again.
    for (const { id } of noted) assert.equal(await this.scripts.cancel(id, id), 'finished');
    this.asksAnyway ||= deliveries.some(({ lease }) => !lease);
  }

  async move(some = this.some(this.running), way = this.newWay()) {
    const deliveries = some.filter(({ consumer }) => consumer === some[0].consumer);
    if (deliveries.length === 0) return;
    this.retire(deliveries);
    const results = await this.scripts.move(deliveries[0].consumer, deliveries, way);
    this.note(
      'move',
      deliveries.map(({ content, id }) => [content, id]),
      way,
      results,
    );
    assert.deepEqual(
      results,
      deliveries.map((delivery) => this.model.move(delivery, way)),
    );
    for (const result of results) this.tally(`${way.how}: ${result}`);
    this.model.letNextGo();
    await this.move(
      deliveries.filter((_, at) => results[at] === 'cancelled'),
      { how: 'cancel' },
    );
  }

  newWay() {
    const how = this.pick(['release', 'retry', 'retry', 'later', 'dead', 'dead']);
    if (how === 'later')
      return { how, wait: this.pick(TIMES), rests: this.pick([undefined, 'group', 'group', 'channel']) };
    return { how, wait: how === 'retry' ? this.maybe(2, TIMES) : undefined };
  }

  settleLate() {
    const deliveries = this.some(this.past, 1);
    return this.oneIn(2) ? this.succeed(deliveries) : this.move(deliveries);
  }

  crash() {
    const consumer = this.pick(CONSUMERS);
    this.note('crash', consumer);
    this.retire(this.running.filter((each) => each.consumer === consumer));
    for (const [lease, owner] of this.leases) if (owner === consumer) this.orphans.add(lease);
    // Upkeep stands in for an alarm that is lost, by the survey's `nextStart`.
    if (this.alarms.delete(consumer)) this.hasLostAlarm = true;
  }

  /** It takes from live consumers too, as happens to one that is frozen. */
  async recover() {
    const inStream = this.model.under(undefined).map(({ holder }) => holder);
    // Only a message that crashes again becomes a suspect.
    const again = this.model.inState('active').find(({ crashes }) => crashes > 0)?.holder.lease;
    const orphan = (this.oneIn(2) && again) || this.pick([...this.leases.keys(), ...inStream]);
    if (orphan)
      await (typeof orphan === 'string' ? this.recoverLease(orphan, this.oneIn(2)) : this.claim(orphan));
  }

  async recoverLease(lease, takesSuspect) {
    const consumer = this.pick(CONSUMERS);
    const { stays, suspect } = await this.scripts.recover(
      consumer,
      lease,
      this.leases.get(lease),
      takesSuspect,
    );
    this.note('recover', lease, takesSuspect, stays, suspect?.content);
    const suspects = this.model.recover(lease);
    assert.equal(!!suspect, takesSuspect && suspects.length > 0, 'whether a suspect is taken');
    if (suspect) {
      const message = suspects.find(({ content }) => content === suspect.content);
      assert.ok(message, `${suspect.content} is no suspect`);
      message.crashes += 1;
      this.model.hand(message, suspect);
      this.receive(consumer, suspect);
      this.tally('a suspect');
    }
    assert.equal(stays, this.model.under(lease).length > 0, 'whether the lease stays');
    if (stays) this.orphans.add(lease);
    else this.leases.delete(lease);
  }

  async claim(orphan) {
    const consumer = this.pick(CONSUMERS);
    const delivery = await this.scripts.claim(consumer, orphan);
    this.note('claim', orphan.content, consumer);
    assert.equal(delivery.content, orphan.content);
    this.model.hand(orphan.message, delivery);
    this.receive(consumer, delivery);
  }

  async cancel() {
    const { model } = this;
    const { name } =
      (this.oneIn(2) && this.pick(model.inState('active'))) || this.pick(model.messages.slice(-12));
    const [message, twin] = model.named(name).filter(isLive);
    if (twin) return;
    const answer = await this.scripts.cancel(name);
    this.note('cancel', name, answer);
    if (!message) {
      const answers = model.statesOf(name).map((state) => (state === 'gone' ? 'unknown' : 'finished'));
      return assert.ok(answers.includes(answer), `cancel says ${answer} in place of ${answers}`);
    }
    assert.equal(answer, message.state === 'active' ? 'noted' : 'removed');
    if (message.state === 'active') message.isCancelled = true;
    else model.end(message, 'cancelled');
  }

  /** An operator's change to some messages. Given an action and a state, it takes all in that state. */
  async change(action, state) {
    const { model } = this;
    const isAll = action !== undefined;
    if (!isAll) {
      [action, state] = this.pick([
        ['requeue', 'active'],
        ['replay', 'dead'],
        ['replay', 'dead'],
        ['run', 'delayed'],
        ...['waiting', 'delayed', 'dead'].map((each) => ['delete', each]),
      ]);
    }
    const rows = isAll ? this.lists[state] : this.some(this.lists[state]);
    const moved = await this.scripts.change(
      action,
      PLACES[state],
      rows.map(({ id }) => id),
    );
    this.note(action, state, contentsOf(rows), moved);
    const act = {
      requeue: (message) => model.release(message),
      replay: (message) => model.replay(message),
      run: (message) => model.fallDue(message),
      delete: (message) => model.end(message, 'gone'),
    }[action];
    const messages = rows.map((row) => model.messages.find(({ content }) => content === row.content));
    assert.equal(moved, messages.filter((message) => act(message) !== false).length);
    if (moved > 0) this.tally(`${action} ${state}`);
  }

  async pause(group = this.pick([undefined, ...this.groups])) {
    this.note('pause', group);
    await this.scripts.pause(group, true);
    this.model.paused.add(group);
  }

  async resume([group] = [this.pick([undefined, ...this.groups])]) {
    this.note('resume', group);
    await this.scripts.pause(group, false);
    this.model.resume(group);
  }

  groupLimits() {
    return defined({
      concurrency: this.maybe(3, [1, 2, 3]),
      rate: this.maybe(4, RATES),
      maxLen: this.maybe(6, [4]),
    });
  }

  configure() {
    const before = this.model.settings.get(undefined)?.groups;
    const groups = this.oneIn(2)
      ? before
      : defined({ ...this.groupLimits(), onDead: this.maybe(2, ['hold']) });
    return this.store(
      undefined,
      defined({ concurrency: this.maybe(5, [1, 3]), rate: this.maybe(6, RATES), groups }),
    );
  }

  override() {
    return this.store(this.pick(this.groups), this.groupLimits());
  }

  async store(group, settings) {
    this.note('configure', group, settings);
    const before = this.model.settings.get(group) ?? {};
    assert.equal(await this.scripts.configure(group, before, settings), 'done');
    this.model.configure(group, settings);
    // That is a part of `configure`. Any other change must do without.
    if (!isDeepStrictEqual(before.groups, settings.groups)) await this.scripts.sweep({ wakesAll: true });
  }

  wait(ms = this.pick([1, 1, 10, 30, 100, 100, 400, 2500])) {
    this.model.now += ms;
  }

  async promote() {
    this.note('promote');
    await this.scripts.promote();
    this.model.promote();
  }

  async sweep() {
    this.note('sweep');
    await this.scripts.sweep();
  }

  /** Ends every message by what consumers and operators do, with no sweep. */
  async drain() {
    const { model } = this;
    this.isDraining = true;
    for (const group of model.paused) await this.step('resume', [group]);
    await this.step('change', 'delete', 'dead');
    for (let round = 0; model.messages.some(isLive) || this.leases.size > 0; round++) {
      assert.ok(round < 20 * MOST_LIVE, 'the channel does not drain');
      for (const lease of [...this.leases.keys()].filter((each) => this.orphans.has(each)))
        await this.step('recoverLease', lease, true);
      for (const { holder } of model.under(undefined))
        if (!this.running.includes(holder)) await this.step('claim', holder);
      await this.step('succeed', this.running);
      await this.step('wait', 300);
      await this.step('promote');
      await this.step('take', 20);
    }
    this.isDraining = false;
  }

  async step(name, ...args) {
    await this[name](...args);
    this.model.letNextGo();
    const { scripts, model } = this;
    const names = [
      ...new Set(
        model.messages
          .filter((each, at, all) => at >= all.length - 30 || isLive(each) || each.state === 'dead')
          .map((each) => each.name),
      ),
    ];
    const [survey, groups, states, bell, ...lists] = await Promise.all([
      scripts.survey(),
      scripts.groups(),
      scripts.states(names),
      scripts.bell(),
      ...Object.values(PLACES).map(scripts.list),
    ]);
    this.lists = Object.fromEntries(Object.keys(PLACES).map((state, at) => [state, lists[at]]));
    checkPlaces(model, this.lists, survey);
    if (survey.counts.holds > 0) this.tally('a hold');
    for (const [at, each] of names.entries()) {
      assert.ok(
        model.statesOf(each).includes(states[at]),
        `${each} is ${states[at]}, and not ${model.statesOf(each)}`,
      );
    }
    checkGroups(model, this.groups, groups);
    this.checkWaking(survey, bell);
  }

  /** Idle consumers ask for nothing by themselves, so whatever could start must have called one. */
  checkWaking({ nextStart, firstDue }, bell) {
    const { model } = this;
    const dues = model.inState('delayed').map(({ due }) => due.ms);
    assert.equal(firstDue ?? Infinity, Math.min(...dues), 'the first due time');
    const startable = model.startable();
    for (const head of this.passedBy.keys()) if (!startable.includes(head)) this.passedBy.delete(head);
    if (bell === null) [this.asksAnyway, this.hasLostAlarm] = [true, false];
    if (startable.length === 0) return;
    assert.ok(nextStart <= model.now, `upkeep does not see that ${contentsOf(startable)} could start`);
    const isCalled = bell !== this.heard || [...this.alarms.values()].some((time) => time <= model.now);
    assert.ok(
      isCalled || this.asksAnyway || this.hasLostAlarm,
      `nobody is called for ${contentsOf(startable)}`,
    );
  }

  async checkNothingIsLeft() {
    await this.step('drain');
    for (const group of this.model.settings.keys()) await this.step('store', group, {});
    await this.step('wait', 2 * DAY);
    await this.step('take');
    await this.step('sweep');
    const lasting = ['deadletter', 'leases', 'queue-format', 'queue-era', 'queue-era-changes'].map((suffix) =>
      keyOf(CHANNEL, suffix),
    );
    const keys = await this.client.keys('*');
    assert.deepEqual(
      keys.filter((key) => key !== CHANNEL && !lasting.includes(key)),
      [],
      'keys are left',
    );
    assert.equal(await this.client.xLen(CHANNEL), 0);
  }
}

/** `seen` counts the scripts that ran, and the rarer things that happened. */
export async function runSeed({ client, send, seed, steps, seen }) {
  await client.flushAll();
  for (const name of CONSUMERS)
    await client.hSet(keyOf(CHANNEL, 'leases'), name, JSON.stringify({ name, format: 3 }));
  const run = new Run(client, send, seed, seen);
  try {
    await run.step('publish');
    await run.scripts.createGroup();
    for (let step = 0; step < steps; step++) await run.step(run.pick(run.choices));
    await run.checkNothingIsLeft();
  } catch (cause) {
    const last = run.log.slice(-Number(process.env.MODEL_LOG ?? 25)).join('\n');
    const values = cause.generatedMessage === false ? JSON.stringify([cause.actual, cause.expected]) : '';
    throw new Error(`seed ${seed}: ${cause.message} ${values}\nafter:\n${last}`, { cause });
  }
}
