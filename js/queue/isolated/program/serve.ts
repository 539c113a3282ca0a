// The child's main thread: it loads the module, and then does what the parent asks.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkResult } from '../../run/mistakes';
import type { IsolatedHandler } from '../../types/isolated';
import { encodeResult } from '../../values/json';
import { packThrown, unpack, unpackThrown } from '../packing';
import type { PackedThrown } from '../packing';
import { REQUESTS, readLines } from '../protocol';
import type { Reply, Request } from '../protocol';
import { Attempt } from './attempt';
import { loadHandler } from './load';
import type { MemoryLimit } from './memory';
import { exitOnceWritten, reportOutput } from './output';
import { reply } from './reply';

/** The attempt that began the work which is running now. */
const origin = new AsyncLocalStorage<Attempt>();

export async function serve(file: string, memory: MemoryLimit): Promise<void> {
  reportExit();
  let handler: IsolatedHandler;
  try {
    handler = await loadHandler(file);
    // A rejection that the module has left unhandled ends the process now, and not in an attempt.
    await nextTurn();
  } catch (thrown) {
    return reply({ type: 'threw', thrown: packThrown(thrown), isSpent: true });
  }
  memory.markLoaded();

  let attempt: Attempt | undefined;
  // The parent's end is for the watch to act on.
  const requests = new Socket({ fd: REQUESTS, writable: false }).on('error', () => {});
  readLines(requests, (line) => {
    const request = JSON.parse(line) as Request;
    if (request.type === 'leave') return void exitOnceWritten();
    if (request.type === 'abort') return attempt?.controller.abort(unpackThrown(request.reason));
    const begun = (attempt = new Attempt());
    reply({ type: 'started' });
    const call = (): unknown => handler(unpack(request.message), begun.contextWith(request.facts));
    void answerOf(() => origin.run(begun, call), memory).then((answer) => {
      begun.isOver = true;
      reportOutput();
      reply(answer);
    });
  });
  reply(memory.state() === 'passed' ? { type: 'outOfMemory' } : { type: 'loaded' });
}

async function answerOf(call: () => unknown, memory: MemoryLimit): Promise<Reply> {
  let end;
  try {
    const result = await call();
    checkResult(result);
    const [json, problem] = encodeResult(result);
    end = { type: 'returned', json, problem } as const;
  } catch (thrown) {
    end = { type: 'threw', thrown: packThrown(thrown) } as const;
  }
  const state = memory.state();
  return state === 'passed' ? { type: 'outOfMemory' } : { ...end, isSpent: state === 'spent' };
}

/** It only looks on: Node prints an uncaught error and exits as ever, unless the module handles those itself. */
function reportExit(): void {
  let uncaught: PackedThrown | undefined;
  process.on('uncaughtExceptionMonitor', (error) => {
    if (process.listenerCount('uncaughtException') === 0) uncaught = packThrown(error);
  });
  process.on('exit', () =>
    reply({ type: 'exiting', uncaught, isLeftover: origin.getStore()?.isOver === true }),
  );
}
