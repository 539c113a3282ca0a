// Prints whether the tools for tests use the classes of the main entry.
import { QueueError, RedisQueueAdapter, StepError } from 'digiforce-plugin-queue-adapter-redis';
import type { MessageContext } from 'digiforce-plugin-queue-adapter-redis';
import { startTestQueue, testContext } from 'digiforce-plugin-queue-adapter-redis/testing';

// The project has no @types/node.
declare const process: { argv: string[] };

async function main() {
  const { queue, advance, stop } = await startTestQueue({ url: process.argv[2] });
  const adapter: RedisQueueAdapter = queue;
  const context: MessageContext = testContext({ retried: 1, answers: { approval: new Error('no') } });
  // @ts-expect-error
  const refused = await advance('1h').catch((error) => error);
  const failed = await context.step.waitFor('approval').catch((error) => error);
  await stop();
  return [adapter instanceof RedisQueueAdapter, refused instanceof QueueError, failed instanceof StepError];
}

void main().then((answers) => console.log(JSON.stringify(answers)));
