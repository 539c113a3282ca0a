// Prints the error that the first use of the package gives. Importing it must not fail.
const { RedisQueueAdapter, QueueError } = require('digiforce-plugin-queue-adapter-redis');

if (process.argv[2] === 'as-musl') {
  Object.defineProperty(process.report, 'getReport', { value: () => ({ header: {} }) });
}

try {
  void new RedisQueueAdapter({ url: 'redis://127.0.0.1' });
  console.log('null');
} catch (error) {
  const { code, message } = error;
  console.log(JSON.stringify({ isQueueError: error instanceof QueueError, code, message }));
}
