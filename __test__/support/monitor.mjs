// The commands that a server runs, as MONITOR shows them.
import { randomUUID } from 'node:crypto';
import { connectClient } from './redis.mjs';
import { until } from './wait.mjs';

/** A list that grows by `MONITOR`'s line for each command that the server runs. */
export async function monitorLines(t, url) {
  const lines = [];
  await (await connectClient(t, url)).monitor((line) => lines.push(line));
  return lines;
}

/** Waits until the monitor has shown every command so far, and gives their lines. */
export async function linesSoFar(client, lines) {
  const end = randomUUID();
  await client.echo(end);
  const isEnd = (line) => line.endsWith(`"${end}"`);
  await until(() => lines.some(isEnd), 'the monitor has shown every command');
  return lines.slice(0, lines.findIndex(isEnd));
}

/**
 * For each request that has run one of the `wanted` commands, all the commands that it ran, as `XADD jobs`. So a test
 * need not know upkeep's scripts, which come at any time.
 */
export function requestsWith(wanted, lines) {
  const requests = [[]];
  for (const line of lines) {
    const [, name, key] = /\] "(\w+)" ?"?([^"]*)/.exec(line);
    if (!line.includes(' lua] ')) requests.push([]);
    if (!/^EVAL/i.test(name)) requests.at(-1).push(`${name.toUpperCase()} ${key}`);
  }
  return requests.filter((commands) => commands.some((command) => wanted.test(command)));
}

/**
 * Gives `of(channel)`: the commands so far that name the channel, those inside scripts too, as
 * `{ name, isInScript }`. And `untilLooks(channel, count)`, which waits for so many more looks at a quiet channel.
 * In place of the channel, that also takes the `instanceId` of one consumer.
 */
export async function monitorCommands(t, url) {
  const lines = await monitorLines(t, url);
  const of = (channel) =>
    lines
      .filter((line) => line.includes(channel))
      .map((line) => ({ name: /\] "(\w+)"/.exec(line)[1].toUpperCase(), isInScript: / lua\] /.test(line) }));
  const looks = (channel) =>
    of(channel).filter(({ name, isInScript }) => name === 'HSET' && !isInScript).length;
  function untilLooks(channel, count = 1) {
    const before = looks(channel);
    return until(() => looks(channel) >= before + count, `${count} looks at a quiet channel`);
  }
  return { of, untilLooks };
}
