/** The roots that Node trusts, as PEM text. Rust asks only when it needs them, and adds `NODE_EXTRA_CA_CERTS`. */
export function nodeRoots(): string {
  // Not imported, since loading it costs a program without TLS time and memory.
  const tls = require('node:tls') as typeof import('node:tls') & { getCACertificates?(): string[] };
  // That flag puts the system's roots in place of the bundled ones.
  const hasBundled = ![...process.execArgv, process.env.NODE_OPTIONS].join().includes('--use-openssl-ca');
  return (tls.getCACertificates?.() ?? (hasBundled ? tls.rootCertificates : [])).join('\n');
}
