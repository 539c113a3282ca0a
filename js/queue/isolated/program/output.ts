// Node keeps what a full pipe does not take in memory, where it is lost when the child ends.
import { reply } from './reply';

let last: Promise<unknown> | undefined;

/** Asks the parent to stay until the output so far is written. The answer does not wait, or a slow reader could fail it. */
export function reportOutput(): void {
  const behind = [process.stdout, process.stderr].filter((stream) => stream.writableLength > 0);
  if (behind.length === 0) return;
  reply({ type: 'writing' });
  const written = (last = Promise.all(behind.map((stream) => new Promise((done) => stream.write('', done)))));
  void written.then(() => written === last && reply({ type: 'written' }));
}

export async function exitOnceWritten(): Promise<void> {
  await last;
  process.exit(0);
}
