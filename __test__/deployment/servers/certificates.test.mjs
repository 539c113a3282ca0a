// Which certificates are accepted. node-redis is the control, for the refusals too.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { createAuthority } from '../../support/certificates.mjs';
import { runCommand } from '../../support/command.mjs';
import { logged } from '../../support/logs.mjs';
import { runNode } from '../../support/processes.mjs';
import { createQueue, queueError, withVariables } from '../../support/queue.mjs';
import { redisForFile } from '../../support/redis.mjs';
import { bothReach, bothRefuse, startFront } from './control.mjs';
import { refused, roundTrip } from './connecting.mjs';

const redis = await redisForFile();
const authority = createAuthority();
after(() => authority.dispose());
const { craft, ca } = authority;

const NAMED = 'subjectAltName=DNS:localhost';
const AUTHORITY = 'basicConstraints=critical,CA:TRUE';
const selfSigned = craft('any', { issuer: 'self', extensions: [AUTHORITY, NAMED] });
const versionOne = craft('localhost');
const foreign = craft('any', { extensions: ['subjectAltName=DNS:redis.example.com'] });
const modern = craft('any', { extensions: [NAMED] });
const intermediate = craft('intermediate', { extensions: [`${AUTHORITY},pathlen:0`] });
const weak = craft('localhost', { rsaBits: 1024, extensions: [NAMED] });

/** A certificate, which the server sends with those that issued it. */
function below(issuers, design) {
  const { cert, key } = craft('localhost', { issuer: issuers[0], ...design });
  return { cert: [cert, ...issuers.map((issuer) => issuer.cert)].join(''), key };
}

function trustedItself(commonName, design) {
  const identity = craft(commonName, { issuer: 'self', ...design });
  return [identity, { ca: identity.cert }];
}

function fromRoot(rootDesign, design) {
  const root = craft('root', { issuer: 'self', ...rootDesign });
  return [craft('localhost', { issuer: root, ...design }), { ca: root.cert }];
}

/** The adapter's options for a server that shows this certificate. */
async function serving(t, { cert, key }, { host = 'localhost', server, ...tls } = { ca }) {
  const { port } = await startFront(t, redis.port, { tls: { cert, key, ...server } });
  return { url: `rediss://${host}:${port}`, tls };
}

const TLS_12 = { maxVersion: 'TLSv1.2' };
const CONSTRAINED = { extensions: [AUTHORITY, 'nameConstraints=critical,permitted;DNS:example.com'] };

describe('node-redis and the adapter both accept', () => {
  for (const [what, identity, tls] of [
    ['a self-signed certificate as its own ca', selfSigned, { ca: selfSigned.cert }],
    [
      'the same with its name only in the subject',
      ...trustedItself('localhost', { extensions: [AUTHORITY] }),
    ],
    ['the same of version 1', ...trustedItself('localhost')],
    ['a certificate of version 1', versionOne],
    ['the same over TLS 1.2', versionOne, { ca, server: TLS_12 }],
    ['the same with an RSA key', craft('localhost', { rsaBits: 2048 }), { ca, server: TLS_12 }],
    ['the same from an intermediate authority', below([intermediate])],
    ['the same from a root of version 1', ...fromRoot({})],
    [
      'a name only in the subject',
      craft('LocalHost', { extensions: ['keyUsage=digitalSignature', 'nsCertType=server'] }),
    ],
    ['a wildcard in the subject', craft('*.example.com'), { ca, servername: 'redis.example.com' }],
    [
      'an issued certificate that is marked as an authority',
      craft('any', { extensions: [AUTHORITY, NAMED] }),
    ],
    ["a provider's certificate, by servername", foreign, { ca, servername: 'redis.example.com' }],
    ['a ca that is a list with a Buffer', modern, { ca: [selfSigned.cert, Buffer.from(ca)] }],
    ['any certificate, when told to', foreign, { rejectUnauthorized: false }],
    ['a weak key, when told to', weak, { rejectUnauthorized: false }],
    [
      'a client certificate of version 1',
      modern,
      { ca, cert: versionOne.cert, key: versionOne.key, server: { ca, requestCert: true } },
    ],
  ]) {
    test(what, async (t) => void (await bothReach(t, await serving(t, identity, tls))));
  }
});

describe('node-redis and the adapter both refuse', () => {
  const impostor = craft('test-authority', { issuer: 'self', extensions: [AUTHORITY] });
  const notForSigning = craft('middle', { extensions: [AUTHORITY, 'keyUsage=digitalSignature'] });
  const tooDeep = craft('deeper', { issuer: intermediate, extensions: [AUTHORITY] });
  const limited = craft('limited', { issuer: 'self', ...CONSTRAINED });
  const outsider = craft('redis.other.com', { issuer: limited, extensions: ['basicConstraints=CA:FALSE'] });
  const [wrongName, untrusted, expired] = [
    /not for the name.*tls\.servername/,
    /issuer is unknown/,
    /has expired/,
  ];
  for (const [what, cause, identity, tls] of [
    ['a self-signed certificate that is not the ca', /self-signed.*tls\.ca/, selfSigned],
    [
      "another with the ca's subject",
      /self-signed/,
      craft('any', { issuer: 'self', extensions: [AUTHORITY, NAMED] }),
      { ca: selfSigned.cert },
    ],
    ['its own ca, for another name', wrongName, selfSigned, { ca: selfSigned.cert, host: '127.0.0.1' }],
    ['its own ca, expired', expired, ...trustedItself('localhost', { days: -1, extensions: [AUTHORITY] })],
    ["a provider's certificate for another name", /DNS:redis\.example\.com.*localhost.*servername/, foreign],
    ['the host, when servername is another', wrongName, modern, { ca, servername: 'other.example.com' }],
    [
      'a subject beside listed names',
      wrongName,
      craft('localhost', { extensions: ['subjectAltName=DNS:other'] }),
    ],
    ['an IP address in the subject', /only in subjectAltName/, craft('127.0.0.1'), { ca, host: '127.0.0.1' }],
    ['a wildcard for two labels', wrongName, craft('*.example.com'), { ca, servername: 'a.b.example.com' }],
    ['a wildcard for a whole top domain', wrongName, craft('*.com'), { ca, servername: 'example.com' }],
    ['version 1, for another name', wrongName, craft('other')],
    ['version 1, expired', expired, craft('localhost', { days: -1 })],
    ['version 3, expired', expired, craft('any', { days: -1, extensions: [NAMED] })],
    ["version 1, from an authority with the ca's name", untrusted, below([impostor])],
    ['version 1, without its intermediate', untrusted, craft('localhost', { issuer: intermediate })],
    [
      'version 1, from an expired intermediate',
      expired,
      below([craft('middle', { days: -1, extensions: [AUTHORITY] })]),
    ],
    ['version 1, from an expired root', expired, ...fromRoot({ days: -1, extensions: [AUTHORITY] })],
    ["version 1, issued by a server's certificate", /may not issue/, below([foreign])],
    ['version 1, issued by another of version 1', /may not issue/, below([craft('middle')])],
    [
      'version 1, from a ca that is no authority',
      /may not issue/,
      ...fromRoot({ extensions: ['basicConstraints=CA:FALSE'] }),
    ],
    ['version 1, from an authority that may not sign', /may not issue/, below([notForSigning])],
    ['version 1, past a limit on the path', /may not issue/, below([tooDeep, intermediate])],
    [
      "version 3, issued by a server's certificate",
      /may not issue/,
      below([foreign], { extensions: [NAMED] }),
    ],
    [
      'a subject outside of name constraints',
      /name constraints/,
      outsider,
      { ca: limited.cert, servername: 'redis.other.com' },
    ],
    [
      "a client's certificate",
      /not meant for a server/,
      craft('localhost', { extensions: ['extendedKeyUsage=clientAuth'] }),
    ],
    [
      "the same as Redis's script marks it",
      /not meant for a server/,
      craft('localhost', { extensions: ['nsCertType=client'] }),
    ],
    [
      'an unknown critical extension',
      /1\.2\.3\.4/,
      craft('localhost', { extensions: [AUTHORITY, '1.2.3.4=critical,ASN1:NULL'] }),
    ],
  ]) {
    test(what, async (t) => void (await bothRefuse(t, await serving(t, identity, tls), 'TLS_FAILED', cause)));
  }

  test('a server that has a certificate of version 1, and not its key', async (t) => {
    /** Changes the last byte of the signature in TLS 1.2's ServerKeyExchange. */
    const alter = (bytes) => {
      for (let at = 0, end; bytes[at] === 22; at = end) {
        end = at + 5 + bytes.readUInt16BE(at + 3);
        if (bytes[at + 5] === 12) bytes[end - 1] ^= 1;
      }
      return bytes;
    };
    const genuine = await startFront(t, redis.port, { tls: { ...versionOne, ...TLS_12 } });
    const { port } = await startFront(t, genuine.port, { alter });
    await bothRefuse(t, { url: `rediss://localhost:${port}`, tls: { ca } }, 'TLS_FAILED', /has not proved/);
  });
});

describe('what is not safe is refused, with the way to a good certificate', () => {
  for (const [what, cause, identity, tls] of [
    ['a short RSA key', /under 2048 bits/, weak],
    [
      'a root with such a key',
      /under 2048 bits/,
      ...fromRoot({ rsaBits: 1024, extensions: [AUTHORITY] }, { extensions: [NAMED] }),
    ],
    ['a signature with SHA-1', /SHA-1/, craft('any', { digest: 'sha1', extensions: [NAMED] })],
  ]) {
    test(
      what,
      async (t) =>
        void (await refused(
          t,
          await serving(t, identity, tls),
          queueError('TLS_FAILED', cause, /openssl req/),
        )),
    );
  }
});

describe("Node's own settings", { concurrency: true }, () => {
  test('NODE_EXTRA_CA_CERTS is trusted where the system has no roots, by the command too', async (t) => {
    const { url } = await serving(t, modern);
    const env = {
      NODE_EXTRA_CA_CERTS: authority.caFile,
      SSL_CERT_FILE: '/dev/null',
      SSL_CERT_DIR: '/dev/null',
    };
    const { stdout, stderr } = await runNode(
      ['__test__/deployment/servers/try-both.mjs', JSON.stringify([{ url }])],
      {
        env,
      },
    );
    assert.deepEqual(JSON.parse(stdout), [{ control: 'reached', ours: ['reached'] }], stderr);
    assert.equal((await runCommand(['stats', 'mail'], { url, env })).code, 0);
  });

  test("Node's roots are trusted, and loaded only for TLS without a ca", async (t) => {
    // Nobody here has the key of a bundled root, so one is put in their place.
    const program = `
      const { RedisQueueAdapter } = require('digiforce-plugin-queue-adapter-redis');
      const [url, ca] = JSON.parse(process.argv[1]);
      new RedisQueueAdapter({ url: url.replace('rediss', 'redis') });
      new RedisQueueAdapter({ url, tls: { ca } });
      console.log(process.moduleLoadList.includes('NativeModule tls'));
      require('node:tls').getCACertificates = () => [ca];
      const queue = new RedisQueueAdapter({ url });
      queue.connect().then(() => console.log('reached')).finally(() => queue.close());`;
    const { url } = await serving(t, modern);
    const { stdout, stderr } = await runNode(['-e', program, JSON.stringify([url, ca])]);
    assert.equal(stdout, 'false\nreached\n', stderr);
  });

  test('NODE_TLS_REJECT_UNAUTHORIZED=0 is obeyed, unless an option asks for verification', async (t) => {
    const { url } = await serving(t, foreign);
    const build = (tls, value = '0') =>
      withVariables({ NODE_TLS_REJECT_UNAUTHORIZED: value }, () => createQueue(t, { url, tls }));
    const queue = build();
    await queue.connect();
    assert.equal(logged(queue.logs, 'warn', /NODE_TLS_REJECT_UNAUTHORIZED/).length, 1);
    for (const strict of [build({ ca }), build({ rejectUnauthorized: true }), build({}, 'false')])
      await assert.rejects(strict.connect(), queueError('TLS_FAILED'));
  });
});

describe('the TLS options', { concurrency: true }, () => {
  test('rejectUnauthorized: false warns once, however often the adapter connects', async (t) => {
    const { queue } = await roundTrip(t, await serving(t, foreign, { rejectUnauthorized: false }));
    await queue.close();
    await queue.connect();
    const [warning, ...more] = logged(queue.logs, 'warn');
    assert.deepEqual([/does not verify.*tls\.rejectUnauthorized/.test(warning), more], [true, []]);
  });

  test('have variables, which the command reads too', async (t) => {
    const front = await startFront(t, redis.port, { tls: foreign });
    const url = `rediss://127.0.0.1:${front.port}`;
    const named = { QUEUE_TLS_CA_FILE: authority.caFile, QUEUE_TLS_SERVERNAME: ' "redis.example.com" ' };
    await withVariables(named, () => createQueue(t, { url })).connect();
    assert.deepEqual([...front.servernames], ['redis.example.com']);
    const { code, stderr } = await runCommand(['stats', 'mail'], {
      url,
      env: { QUEUE_TLS_REJECT_UNAUTHORIZED: 'False' },
    });
    assert.deepEqual(
      [code, stderr.match(/does not verify.*QUEUE_TLS_REJECT_UNAUTHORIZED/g)?.length],
      [0, 1],
      stderr,
    );
  });

  test('are refused by name when they are wrong, or the URL has no TLS', (t) => {
    for (const [options, cause] of [
      [{ tls: { rejectUnauthorized: 'false' } }, /tls\.rejectUnauthorized must be true or false/],
      [{ tls: { rejectUnauthorized: 0 } }, /tls\.rejectUnauthorized must be true or false/],
      [{ tls: { servername: 'redis.example.com:6380' } }, /tls\.servername must be a host name/],
      [{ tls: { ca: 5 } }, /tls\.ca must be PEM/],
      [{ tls: { cert: versionOne.cert, key: modern.key } }, /tls\.key does not go with tls\.cert/],
      [
        { url: redis.url, tls: { servername: 'localhost' } },
        /tls\.servername is set, but the URL has no TLS/,
      ],
      [{ sentinelTls: { ca } }, /sentinelTls\.ca is set, but the URL has no Sentinels/],
    ]) {
      const url = `rediss://127.0.0.1:${redis.port}`;
      assert.throws(() => createQueue(t, { url, ...options }), queueError('INVALID_OPTION', cause));
    }
  });
});
