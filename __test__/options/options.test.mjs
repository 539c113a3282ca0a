import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { inspect } from 'node:util';
import { RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import { queueError, withVariables } from '../support/queue.mjs';

// Nothing here connects.
const url = 'redis://127.0.0.1:1';
const build = (options, variables = {}) => withVariables(variables, () => new RedisQueueAdapter(options));

/** Option, variable, and the least value. */
const NUMBERS = [
  ['connectionRetryMaxAttempts', 'QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS', 0],
  ['connectionRetryDelay', 'QUEUE_CONNECTION_RETRY_DELAY', 0],
  ['readAhead', 'QUEUE_READ_AHEAD', 0],
  ['publishTimeout', 'QUEUE_PUBLISH_TIMEOUT', 1],
  ['maxMessageSize', 'QUEUE_MAX_MESSAGE_SIZE', 1],
  ['lease', 'QUEUE_LEASE', 1000],
  ['foreignLease', 'QUEUE_FOREIGN_LEASE', 1000],
  ['maxStall', 'QUEUE_MAX_STALL', 1],
  ['deadline', 'QUEUE_DEADLINE', 0],
  ['maxDeliveries', 'QUEUE_MAX_DELIVERIES', 1],
  ['maxLen', 'QUEUE_MAX_LEN', 1],
  ['deadLetterMaxLen', 'QUEUE_DEAD_LETTER_MAX_LEN', 1],
  ['waitReplicas', 'QUEUE_WAIT_REPLICAS', 0],
];

describe('numeric options', () => {
  for (const [option, variable, least] of NUMBERS) {
    it(`${option} accepts ${least}, and refuses a wrong value by name`, () => {
      assert.equal(build({ url, [option]: least }).isConnected(), false);
      for (const value of [
        least - 1,
        least + 0.5,
        NaN,
        Infinity,
        1e300,
        'soon',
        true,
        [],
        {},
        10n,
        () => 1,
      ]) {
        assert.throws(
          () => build({ url, [option]: value }),
          queueError('INVALID_OPTION', option),
          inspect(value),
        );
      }
    });

    it(`${variable} accepts spaces and empty, and refuses a wrong value by name`, () => {
      for (const value of [`${least}`, ` ${least} `, `\t${least}\r`, '', '  ']) {
        assert.equal(build({ url }, { [variable]: value }).isConnected(), false);
      }
      for (const value of [`${least - 1}`, '10s', '1,000', '1 000', '1.5', 'NaN', 'soon', '9'.repeat(30)]) {
        assert.throws(
          () => build({ url }, { [variable]: value }),
          queueError('INVALID_OPTION', variable),
          value,
        );
      }
    });

    it(`${option} wins over ${variable}, unless it is undefined`, () => {
      assert.equal(build({ url, [option]: least }, { [variable]: 'wrong' }).isConnected(), false);
      assert.throws(
        () => build({ url, [option]: undefined }, { [variable]: 'wrong' }),
        queueError('INVALID_OPTION', variable),
      );
    });
  }

  it('says what is accepted', () => {
    assert.throws(() => build({ url, lease: 999 }), queueError('INVALID_OPTION', '999', /1,?000/));
  });

  it('takes "off" for QUEUE_DEADLINE, its documented default', () => {
    assert.equal(build({ url }, { QUEUE_DEADLINE: ' Off ' }).isConnected(), false);
  });
});

describe('other options', () => {
  const wrong = [
    [{ overflow: 'spill' }, 'overflow', 'dead-letter', 'reject', 'drop'],
    [{ overflow: 1 }, 'overflow'],
    [{ instanceId: '' }, 'instanceId'],
    [{ instanceId: {} }, 'instanceId'],
    [{ instanceId: true }, 'instanceId'],
    [{ instanceId: NaN }, 'instanceId'],
    [{ logger: 'console' }, 'logger'],
    [{ tls: 'yes' }, 'tls'],
    [{ tls: { certificate: 'x' } }, 'certificate'],
    [{ alerts: { dead: -1 } }, 'dead'],
    [{ alerts: { deadd: 1 } }, 'deadd'],
    [{ host: 'localhost' }, 'host'],
    [{ maxlen: 10 }, 'maxlen', 'maxLen'],
    [{ readahaed: 10 }, 'readahaed', 'readAhead'],
  ];
  for (const [options, ...names] of wrong) {
    it(`refuses ${inspect(options)}`, () => {
      assert.throws(() => build({ url, ...options }), queueError('INVALID_OPTION', ...names));
    });
  }

  it('refuses options that are no object', () => {
    for (const options of [url, 5, true, null]) {
      assert.throws(() => build(options), queueError('INVALID_OPTION', /object/), inspect(options));
    }
  });

  const wrongVariables = [
    ['QUEUE_OVERFLOW', 'spill'],
    ['QUEUE_ALERT_PENDING', 'many'],
    ['QUEUE_ALERT_OLDEST_WAITING_MS', '15m'],
    ['QUEUE_ALERT_DEAD', '-1'],
    ['QUEUE_TLS_CA_FILE', 'no-such-file.pem'],
    ['QUEUE_TLS_CERT_FILE', 'no-such-file.pem'],
    ['QUEUE_TLS_KEY_FILE', 'no-such-file.pem'],
  ];
  for (const [variable, value] of wrongVariables) {
    it(`refuses ${variable}=${value}, and takes empty for unset`, () => {
      const secure = { url: 'rediss://127.0.0.1:1' };
      assert.throws(
        () => build(secure, { [variable]: value }),
        queueError('INVALID_OPTION', variable, value),
      );
      assert.equal(build(secure, { [variable]: ' ' }).isConnected(), false);
    });
  }
});

describe('the URL', () => {
  it('is required, and the error names its variable', () => {
    for (const value of ['', '  ']) {
      for (const options of [undefined, {}, { url: '' }]) {
        assert.throws(
          () => build(options, { QUEUE_ADAPTER_REDIS_URL: value }),
          queueError('INVALID_URL', 'QUEUE_ADAPTER_REDIS_URL'),
        );
      }
    }
  });

  const accepted = [
    'redis://localhost',
    'redis://localhost/',
    'REDIS://localhost:6379/0',
    'redis://[::1]:6379',
    'redis://user:pass@localhost:6379/15',
    'redis://:p@ss@localhost',
    'rediss://localhost:6380',
    'redis+cluster://localhost:7000,localhost:7001',
    'rediss+cluster://:pass@localhost:7000',
    'redis+sentinel://localhost:26379,localhost:26380/main',
    'rediss+sentinel://localhost:26379/main/2',
  ];
  for (const value of accepted) {
    it(`may be ${value}`, () => assert.equal(build({ url: value }).isConnected(), false));
  }

  const refused = [
    'localhost:6379',
    'redis://',
    'redis://localhost:99999',
    'redis://localhost/-1',
    'redis://localhost:1,localhost:2',
    'redis+cluster://localhost:7000/3',
    'http://app:hunter2@localhost',
    'redis://app:hunter2@localhost:port',
    'redis://app:hunter2@localhost/first',
    'redis://app:hunter2@',
    'redis://app:hunter2',
    'redis:/app:hunter2@localhost',
    'app:hunter2@localhost:6379',
    'redis://app:x/hunter2@localhost:port',
    'redis://app:x#hunter2@localhost:port',
    'redis://app:x?hunter2@localhost:port',
    'redis://localhost:port?password=hunter2',
    'redis+sentinel://localhost:26379?sentinelPassword=hunter2',
  ];
  for (const value of refused) {
    it(`may not be ${value}, and the error shows no password`, () => {
      assert.throws(
        () => build({ url: value }),
        (error) => queueError('INVALID_URL')(error) && !inspect(error).includes('hunter2'),
      );
    });
  }
});
