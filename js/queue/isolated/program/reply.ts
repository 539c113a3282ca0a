import { writeSync } from 'node:fs';
import { killGroup } from '../kill';
import { REPLIES, toLine } from '../protocol';
import type { Reply } from '../protocol';

/** It blocks, so that a handler which spins can still report progress, and nothing that was said is lost in a crash. */
export function reply(sent: Reply): void {
  const bytes = Buffer.from(toLine(sent));
  try {
    for (let at = 0; at < bytes.length;) at += writeSync(REPLIES, bytes, at);
  } catch {
    // The parent has gone. A mere exit would leave behind what the handler has started.
    killGroup(process.pid);
  }
}
