const { RedisQueueAdapter } = require('digiforce-plugin-queue-adapter-redis');

const [url, text] = process.argv.slice(2);
const queue = new RedisQueueAdapter({ url });

queue.subscribe(text, {
  process(message) {
    console.log(JSON.stringify(message));
    void queue.close();
  },
});
queue.connect().then(() => queue.publish(text, { text }));
