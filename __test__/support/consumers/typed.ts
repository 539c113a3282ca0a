import Plugin, { QueueError, RedisQueueAdapter } from 'digiforce-plugin-queue-adapter-redis';
import type { MessageContext } from 'digiforce-plugin-queue-adapter-redis';

// The project has no @types/node.
declare const process: { argv: string[] };

interface Note {
  text: string;
}

const [url, text] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url });

queue.subscribe<Note>(text, {
  process(note, { signal }: MessageContext) {
    signal.throwIfAborted();
    console.log(JSON.stringify({ text: note.text }));
    void queue.close();
  },
});
void queue.connect().then(() => queue.publish<Note>(text, { text }));

const pluginClass: new (...args: never[]) => { queue: RedisQueueAdapter | undefined } = Plugin;
if (typeof pluginClass !== 'function') throw new Error('the default export is not the plugin');

/** Never called: the compiler must refuse each of these. */
export function mistakes(error: QueueError) {
  // @ts-expect-error
  void queue.publish<Note>(text, { text: 1 });
  // @ts-expect-error
  queue.subscribe<Note>(text, { process: (note) => note.missing });
  // @ts-expect-error
  void new RedisQueueAdapter({ overflow: 'explode' });
  // @ts-expect-error
  return error.code === 'NO_SUCH_CODE';
}
