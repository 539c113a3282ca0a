// Publishes 0, 1, 2… under the plugin, one at a time until it is killed, and prints each that has resolved.
import { writeSync } from 'node:fs';
import RedisQueuePlugin from 'digiforce-plugin-queue-adapter-redis';
import host from '../support/small-host.cjs';

const [storage, channel, first] = process.argv.slice(2);
const { hosted } = new host.Application({ name: 'main', storage, logger: { info() {} } }).load(
  RedisQueuePlugin,
);
await hosted.connect();
for (let number = Number(first); ; number++) {
  await hosted.publish(channel, number);
  writeSync(1, `${number}\n`);
}
