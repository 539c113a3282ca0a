// Certificates for tests, made by the openssl program at run time, so that none is committed or expires.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** @typedef {{ cert: string, key: string, certFile: string, keyFile: string }} Identity PEM text, and its files. */

/**
 * @typedef {object} Authority
 * @property {string} ca
 * @property {string} caFile
 * @property {(name: string, hosts?: string) => Identity} issue `hosts` is a subjectAltName value.
 * @property {() => void} dispose
 */

/**
 * A private certificate authority, in a folder of its own.
 * @returns {Authority}
 */
export function createAuthority() {
  const dir = mkdtempSync(join(tmpdir(), 'queue-certificates-'));

  /**
   * @param {string} name
   * @param {string[]} args
   * @returns {Identity}
   */
  function create(name, args) {
    const certFile = join(dir, `${name}.crt`);
    const keyFile = join(dir, `${name}.key`);
    const newKey = [
      '-newkey',
      'ec',
      '-pkeyopt',
      'ec_paramgen_curve:prime256v1',
      '-nodes',
      '-keyout',
      keyFile,
    ];
    execFileSync('openssl', ['req', '-x509', ...newKey, '-subj', `/CN=${name}`, '-out', certFile, ...args], {
      stdio: 'pipe',
    });
    return { cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8'), certFile, keyFile };
  }

  const root = create('test-authority', []);
  return {
    ca: root.cert,
    caFile: root.certFile,
    issue(name, hosts = 'DNS:localhost,IP:127.0.0.1') {
      const extensions = ['-addext', 'basicConstraints=CA:FALSE', '-addext', `subjectAltName=${hosts}`];
      return create(name, ['-CA', root.certFile, '-CAkey', root.keyFile, ...extensions]);
    },
    dispose: () => rmSync(dir, { recursive: true, force: true }),
  };
}

/**
 * The arguments that make a server speak TLS on `port`.
 * @param {number} port
 * @param {Authority} authority
 * @param {{ hosts?: string, clientCertificates?: boolean }} [options]
 */
export function tlsArgs(port, authority, { hosts, clientCertificates = false } = {}) {
  const { certFile, keyFile } = authority.issue(`server-${port}`, hosts);
  return Object.entries({
    'tls-port': String(port),
    'tls-cert-file': certFile,
    'tls-key-file': keyFile,
    'tls-ca-cert-file': authority.caFile,
    'tls-auth-clients': clientCertificates ? 'yes' : 'no',
  }).flatMap(([name, value]) => [`--${name}`, value]);
}
