// What a parent and its child tell each other: lines of JSON, over pipes of their own. Node's IPC channel is slower,
// and would carry whatever the handler or a library gives to `process.send`.
import type { Readable } from 'node:stream';
import type { IsolatedContext } from '../types/isolated';
import type { Packed, PackedThrown } from './packing';

/** The child's file descriptors. */
export const REQUESTS = 3;
export const REPLIES = 4;
/** It closes when the parent has gone. The child's watch writes to it only when it kills the child for its memory. */
export const LIFELINE = 5;

/** The parts of a context that are copied to the child. */
export const FACTS = [
  'channel',
  'id',
  'messageId',
  'key',
  'retried',
  'deliveries',
  'group',
  'priority',
  'scheduledAt',
  'queueOptions',
] as const;

export type Facts = Pick<IsolatedContext, (typeof FACTS)[number]>;

/** None names its attempt: a child has one at a time, and gets no other after an abort. */
export type Request =
  | { type: 'run'; message: Packed; facts: Facts }
  | { type: 'abort'; reason: PackedThrown }
  | { type: 'leave' };

/** How the handler has ended. `isSpent` says that the child has too little memory left for another attempt. */
export type Answer =
  | { type: 'returned'; json?: string; problem?: string; isSpent: boolean }
  | { type: 'threw'; thrown: PackedThrown; isSpent: boolean };

/** A child's last words. `isLeftover` says that the cause was work which an earlier attempt had left running. */
export type Exiting = { type: 'exiting'; uncaught?: PackedThrown; isLeftover: boolean };

export type Reply =
  | { type: 'loaded' }
  | { type: 'started' }
  | { type: 'progress'; json: string }
  | { type: 'writing' }
  | { type: 'written' }
  | { type: 'outOfMemory' }
  | Answer
  | Exiting;

export function toLine(sent: Request | Reply): string {
  return `${JSON.stringify(sent)}\n`;
}

export function readLines(stream: Readable, take: (line: string) => void): void {
  let begun = '';
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = begun + lines[0];
    begun = lines.pop()!;
    for (const line of lines) take(line);
  });
}
