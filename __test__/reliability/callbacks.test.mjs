// The test runner fails a test on any uncaught exception or unhandled rejection, so none needs to look for them.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { fail, namesOf, never, record, untilAttempts } from '../support/handlers.mjs';
import { assertSameMembers, names } from '../support/lists.mjs';
import { CHANNEL, scenario } from '../support/scenario.mjs';
import { until } from '../support/wait.mjs';

function revokedProxy() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}
const throwingGetter = (target, key) => Object.defineProperty(target, key, { get: fail });
const overflowStack = () => overflowStack() + 1;

const THROWN = {
  undefined: () => undefined,
  null: () => null,
  'a symbol': () => Symbol('thrown'),
  'a bigint': () => 1n,
  'an object with no prototype': () => Object.create(null),
  'an object whose toString throws': () => ({ toString: fail }),
  'a revoked proxy': revokedProxy,
  'an error whose message throws': () => throwingGetter(new Error(), 'message'),
  'an error whose stack throws': () => throwingGetter(new Error('no stack'), 'stack'),
  'an error whose message is no string': () =>
    Object.assign(new Error(), { message: Symbol('no'), stack: 7 }),
  'an error that is its own cause'() {
    const error = new Error('circular');
    return Object.assign(error, { cause: error });
  },
  'half a surrogate pair and a NUL': () => new Error('\ud800\0'),
  'two megabytes': () => new Error('é'.repeat(1_000_000)),
};

/** Runs one message for each handler, and returns the names of those that became dead letters. */
async function failuresOf(t, handlers, options) {
  const stage = await scenario(t);
  await stage.publish([...Object.keys(handlers), 'last'], options);
  const attempts = record(await stage.queue(), CHANNEL, {
    process: (message, context) => handlers[message.name]?.(message, context),
  });
  await stage.emptied();
  const dead = await stage.operator.deadLetters(CHANNEL);
  assert.ok(dead.every(({ reason, error }) => reason === 'failed' && error.length < 100_000));
  return { attempts, dead, failed: dead.map(({ content }) => content.name) };
}

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

describe('a handler', { concurrency: true }, () => {
  const manners = {
    throws: (make) => () => {
      throw make();
    },
    'rejects with': (make) => () => Promise.reject(make()),
  };
  for (const [manner, toHandler] of Object.entries(manners)) {
    it(`has failed, and no more, whatever it ${manner}`, async (t) => {
      const { attempts, failed } = await failuresOf(t, mapValues(THROWN, toHandler));

      assert.deepEqual(failed, Object.keys(THROWN));
      assert.deepEqual(namesOf(attempts), [...Object.keys(THROWN), 'last']);
    });
  }

  it('settles once, as `await` would see it, whatever it returns', async (t) => {
    /* oxlint-disable unicorn/no-thenable */
    const failing = {
      'a then that throws': () => ({ then: fail }),
      'a then that cannot be read': () => throwingGetter({}, 'then'),
      'a revoked proxy': revokedProxy,
      'a rejection, then a result': () => ({
        then: (resolve, reject) => (reject(new Error('no')), resolve()),
      }),
      'a promise whose constructor cannot be read': () => throwingGetter(Promise.resolve(), 'constructor'),
      'a stack overflow': overflowStack,
    };
    const succeeding = {
      'an error, returned': () => new Error('not thrown'),
      'two results and a rejection': () => ({ then: (resolve, reject) => (resolve(), resolve(), reject()) }),
      'a then that is no function': () => ({ then: 7 }),
    };
    /* oxlint-enable unicorn/no-thenable */

    const { attempts, failed } = await failuresOf(t, { ...failing, ...succeeding });

    assert.deepEqual(failed, Object.keys(failing));
    assert.equal(attempts.length, Object.keys({ ...failing, ...succeeding }).length + 1);
  });

  it('cannot change what is stored by changing what it was given', async (t) => {
    function vandal(message, context) {
      message.extra = true;
      Object.assign(context.queueOptions, { maxRetries: 99, retried: 0 });
      for (const key of ['id', 'messageId', 'retried']) Reflect.set(context, key, null);
      Object.freeze(context);
      fail();
    }

    const { attempts, dead } = await failuresOf(t, { first: vandal, second: vandal }, { maxRetries: 1 });

    assertSameMembers(namesOf(attempts), ['first', 'first', 'second', 'second', 'last']);
    assert.deepEqual(
      dead.map(({ content, retried }) => [content, retried]),
      [
        [{ name: 'first' }, 1],
        [{ name: 'second' }, 1],
      ],
    );
  });

  it('can freeze its context and still be aborted', async (t) => {
    const stage = await scenario(t);
    await stage.publish(['job']);
    const attempts = record(await stage.queue({ deadline: 100 }), CHANNEL, {
      process: (_, context) => Object.freeze(context) && never(),
    });

    await stage.deadLetters(1);

    await until(() => attempts[0].context.signal.aborted, 'the signal aborts');
  });
});

describe('idle', { concurrency: true }, () => {
  it('counts as false whatever it throws, and work resumes when it mends', async (t) => {
    const stage = await scenario(t);
    await stage.publish(['job']);
    const toThrow = Object.values(THROWN);
    let thrownBeforeStart;
    const attempts = record(await stage.queue(), CHANNEL, {
      interval: 10,
      idle() {
        if (toThrow.length > 0) throw toThrow.pop()();
        return true;
      },
      process: () => (thrownBeforeStart = toThrow.length === 0),
    });

    await stage.emptied();

    assert.deepEqual([attempts.length, thrownBeforeStart], [1, true]);
  });

  it('may return a promise that rejects', async (t) => {
    const stage = await scenario(t);
    await stage.publish(['job']);
    let calls = 0;
    const attempts = record(await stage.queue(), CHANNEL, {
      interval: 10,
      idle: () => ++calls > 3 || Promise.reject(new Error('an async idle failed')),
    });

    await stage.emptied();

    assert.equal(attempts.length, 1);
  });

  it('may unsubscribe', async (t) => {
    const stage = await scenario(t);
    const queue = await stage.queue();
    await stage.publish(names(50));
    let calls = 0;
    const before = record(queue, CHANNEL, {
      idle: () => (++calls === 3 && queue.unsubscribe(CHANNEL), true),
    });

    await until(() => calls >= 3, 'idle has unsubscribed');
    const after = record(await stage.queue(), CHANNEL);

    await stage.emptied();
    assertSameMembers(namesOf([...before, ...after]), names(50));
  });
});

describe('a logger', { concurrency: true }, () => {
  const misdeeds = {
    throws: fail,
    'throws a revoked proxy'() {
      throw revokedProxy();
    },
    rejects: async () => fail(),
    'never settles': never,
    'calls the adapter': (queue) => queue?.isConnected() && queue.health(),
  };
  for (const [misdeed, misbehave] of Object.entries(misdeeds)) {
    it(`that ${misdeed} stops no message`, async (t) => {
      const stage = await scenario(t);
      const made = {};
      let lines = 0;
      const log = () => ((lines += 1), misbehave(made.queue));
      made.queue = await stage.queue({ logger: { debug: log, info: log, warn: log, error: log } });
      const attempts = record(made.queue, CHANNEL, { process: ({ name }) => name === 'failing' && fail() });

      await stage.publish(['failing', 'good']);

      await untilAttempts(attempts, 2);
      await stage.emptied();
      await made.queue.close();
      assert.ok(lines > 0);
      assert.equal((await stage.deadLetters(1)).length, 1);
    });
  }
});
