// dist/isolated.js: a child's program. Its main thread runs the handler, and a second thread watches it.
import { once } from 'node:events';
import { Worker, isMainThread, workerData } from 'node:worker_threads';
import { MemoryLimit } from './memory';
import { serve } from './serve';
import { watch } from './watch';

async function main([file = '', maxMemoryMb]: string[]): Promise<void> {
  // A service manager sends these to every process, and it is for the parent to say when its handlers stop.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
  const maxBytes = Number(maxMemoryMb) * 2 ** 20;
  // With none of the flags, whose loaders and agents would run in it too.
  const watcher = new Worker(__filename, { workerData: maxBytes, execArgv: [], env: {} });
  const [ceiling] = (await once(watcher, 'message')) as [number];
  await serve(file, new MemoryLimit(ceiling));
}

if (isMainThread) void main(process.argv.splice(2));
else watch(workerData as number);
