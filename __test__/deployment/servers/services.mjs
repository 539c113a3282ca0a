// A proxy that makes a real Redis act as a hosted or compatible server is documented to.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { afterAdapters } from '../../support/cleanup.mjs';
import { connectClient } from '../../support/redis.mjs';
import { until } from '../../support/wait.mjs';

const REFUSALS = 'refusals';
const isScript = (name) => name === 'EVAL' || name === 'EVALSHA';

/** Of the commands that must keep to one slot. */
function keysOf([name, ...words]) {
  if (isScript(name)) return words.slice(2, 2 + Number(words[1]));
  const streams = name.startsWith('XREAD') ? words.slice(words.indexOf('STREAMS') + 1) : [];
  return streams.slice(0, streams.length / 2);
}

/**
 * `refuses` gives the error for a command. `inScripts` is Lua that sees the `name` and `words` of each command of a
 * script, and returns its error, or a number to answer without running it.
 */
export const SERVICES = {
  serverless: {
    refuses([name, , keyCount]) {
      if (name === 'WAIT') return "ERR unknown command 'wait'";
      if (isScript(name) && keyCount === '0')
        return 'ERR Lua scripts without any input keys are not supported';
    },
    inScripts: `if name == 'PUBLISH' then return 0 end`,
  },
  activeActive: {
    refuses: ([name, ...words]) =>
      name === 'XADD' && /^\d+-\d+$/.test(words[1]) && 'ERR XADD takes no full id',
    inScripts: `
      if name ~= 'XADD' then return end
      local at = 3
      if words[at] == 'NOMKSTREAM' then at = at + 1 end
      if words[at] == 'MAXLEN' or words[at] == 'MINID' then
        at = at + ((words[at + 1] == '~' or words[at + 1] == '=') and 3 or 2)
      end
      if words[at] == 'LIMIT' then at = at + 2 end
      if string.find(words[at], '^%d+%-%d+$') then return 'ERR XADD takes no full id' end`,
  },
  standardHashing: {
    refuses(command) {
      const tags = new Set(keysOf(command).map((key) => /.*\{(.*)\}/s.exec(key)?.[1] ?? key));
      return tags.size > 1 && "CROSSSLOT Keys in request don't hash to the same slot";
    },
  },
  dragonfly: {
    inScripts: `if name == 'XINFO' then return 'ERR This Redis command is not allowed from script' end`,
  },
  // Stricter than Redis 7.2.4, which gets only round ones wrong, so that a time shows on any day.
  smallNumbers: {
    inScripts: `
      for _, word in ipairs(words) do
        if type(word) == 'number' and math.abs(word) >= 1e8 then return 'ERR a large Lua number' end
      end`,
  },
};

/** A refusal is published too, since a script's `pcall` would hide it. */
const wrap = (script, check) => `
  local redis = (function(real)
    local function check(name, words) ${check} end
    local function guard(run, fail)
      return function(...)
        local answer = check(string.upper((...)), { ... })
        if type(answer) ~= 'string' then return answer or run(...) end
        real.call('PUBLISH', '${REFUSALS}', (...) .. ': ' .. answer)
        return fail({ err = answer })
      end
    end
    local guarded = { call = guard(real.call, error), pcall = guard(real.pcall, function(reply) return reply end) }
    return setmetatable(guarded, { __index = real })
  end)(redis)
  ${script}`;

const sha1 = (text) => createHash('sha1').update(text, 'latin1').digest('hex');
const encode = (words) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

/** The first command of `text` and what follows it, once it is whole. */
function decode(text) {
  let at = 0;
  const readLength = () => {
    const [start, end] = [at + 1, text.indexOf('\r\n', at)];
    at = end < 0 ? Infinity : end + 2;
    return end < 0 ? 0 : Number(text.slice(start, end));
  };
  const words = Array.from({ length: readLength() }, () => {
    const length = readLength();
    at += length + 2;
    return text.slice(at - length - 2, at - 2);
  });
  return at <= text.length && { words, rest: text.slice(at) };
}

/** Gives its `url`, the `commands` that it was sent, and `refusals()`: each different one so far. */
export async function startService(t, { port }, { refuses, inScripts = '' }) {
  const [commands, refusals, hashes, sockets] = [[], new Set(), new Map(), new Set()];
  function translate(command) {
    commands.push(command);
    const [name, script, ...rest] = command;
    const error = refuses?.(command);
    if (error) {
      refusals.add(`${name}: ${error}`);
      // Redis gives the error, so that it keeps its place among the replies.
      return ['EVAL', 'return { err = ARGV[1] }', '0', error];
    }
    if (name === 'EVALSHA') return [name, hashes.get(script) ?? script, ...rest];
    if (name !== 'EVAL') return command;
    const wrapped = wrap(script, inScripts);
    hashes.set(sha1(script), sha1(wrapped));
    return [name, wrapped, ...rest];
  }

  const proxy = net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const server = net.connect({ host: '127.0.0.1', port, noDelay: true });
    let unread = '';
    client.setEncoding('latin1').on('data', (chunk) => {
      unread += chunk;
      for (let next; (next = decode(unread)); unread = next.rest)
        server.write(encode(translate(next.words)), 'latin1');
    });
    client.on('end', () => server.end());
    server.pipe(client);
    for (const socket of [client, server])
      sockets.add(socket.on('error', () => [client, server].forEach((each) => each.destroy())));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  afterAdapters(t, () => (proxy.close(), sockets.forEach((socket) => socket.destroy())));

  const [listener, client] = await Promise.all(
    [1, 2].map(() => connectClient(t, `redis://127.0.0.1:${port}`)),
  );
  await listener.subscribe(REFUSALS, (text) => refusals.add(text));
  return {
    url: `redis://127.0.0.1:${proxy.address().port}`,
    commands,
    async refusals() {
      await client.publish(REFUSALS, 'the end');
      await until(() => refusals.delete('the end'), 'the refusals of scripts are heard');
      return [...refusals];
    },
  };
}
