import { QueueError } from 'digiforce-plugin-queue-adapter-redis';

export default async function echo(message, { retried, step }) {
  if (retried === 0) process.exit(1);
  const refusal = await step.run('none', () => {}).catch((error) => error);
  return refusal instanceof QueueError ? message : 'the package has two sets of error classes';
}
