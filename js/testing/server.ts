// A Redis server for one test, on a socket in a folder of its own. It uses none of Node's timers or streams, since a test
// may have faked what they rest on.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { QueueError } from '../queue/errors';
import { endsWithin } from '../queue/guest/clock';

const POLL_MS = 5;
const START_TIMEOUT_MS = 30_000;
/** A socket's path has at most 104 bytes on macOS, and ours adds 29. */
const MAX_FOLDER_BYTES = 70;
const MAX_LOG_BYTES = 16 << 10;
const READY = /ready to accept connections/i;

const HOW_TO_GET = `Install Redis 5.0 or later, or Valkey:
  Debian, Ubuntu  sudo apt-get install redis-server
  Fedora, RHEL    sudo dnf install valkey
  Alpine          sudo apk add redis
  macOS           brew install redis
Or set REDIS_SERVER to the program's path, or give startTestQueue the { url } of a server that is running.`;

/**
 * A shell stands between us and the server, and ends it when its input closes. The system closes that however this
 * process ends. The last line is for a REDIS_SERVER that is a script, with the real server as its child.
 */
const KEEPER = `folder=$1; shift
exec 3<&0
"$@" & server=$!
{ read -r _ <&3; kill -9 $server; } &
wait $server
rm -rf "$folder"
kill -9 -$$`;

export interface Server {
  url: string;
  /** Resolves when the server and its folder are gone. */
  stop(): Promise<void>;
}

export async function startServer(): Promise<Server> {
  const program = findProgram();
  const base = resolve(tmpdir());
  const folder = fs.mkdtempSync(
    join(Buffer.byteLength(base) > MAX_FOLDER_BYTES ? '/tmp' : base, 'queue-test-'),
  );
  const socket = join(folder, 'redis.sock');
  const log = fs.openSync(join(folder, 'log'), 'a+');
  const settings = ['--port', '0', '--unixsocket', socket, '--dir', folder, '--save', ''];
  // Detached, so that Ctrl-C, or a kill of our process group, leaves the shell to tidy up.
  const keeper = spawn('/bin/sh', ['-c', KEEPER, 'queue-test', folder, program, ...settings], {
    stdio: ['pipe', log, log],
    detached: true,
  });
  const ended = new Promise<void>((done) => {
    keeper.on('exit', () => done());
    keeper.on('error', (error) => done(void fs.writeSync(log, error.message)));
  });
  const stop = async (): Promise<void> => {
    keeper.ref();
    keeper.stdin?.destroy();
    await ended;
    fs.rmSync(folder, { recursive: true, force: true });
  };

  try {
    for (let waited = 0; !READY.test(textOf(log)); waited += POLL_MS) {
      if (waited < START_TIMEOUT_MS && !(await endsWithin(ended, POLL_MS))) continue;
      await stop();
      throw new QueueError('CONNECTION_FAILED', `${program} did not start:\n${textOf(log).trim()}`);
    }
  } finally {
    fs.closeSync(log);
  }
  keeper.unref();
  return { url: `redis+unix://${socket.split('/').map(encodeURIComponent).join('/')}`, stop };
}

/** From its start, wherever the writers are. */
function textOf(file: number): string {
  const bytes = Buffer.alloc(MAX_LOG_BYTES);
  return bytes.toString('utf8', 0, fs.readSync(file, bytes, 0, bytes.length, 0));
}

function findProgram(): string {
  if (process.platform === 'win32') {
    throw notFound(
      'Redis does not run on Windows: work in WSL, or give startTestQueue the { url } of a server.',
    );
  }
  const chosen = process.env.REDIS_SERVER;
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  const placesOf = (name: string): string[] =>
    name.includes('/') ? [name] : folders.map((folder) => join(folder, name));
  const found = (chosen ? [chosen] : ['redis-server', 'valkey-server']).flatMap(placesOf).find(isProgram);
  if (found) return resolve(found);
  const problem = chosen
    ? `REDIS_SERVER is ${JSON.stringify(chosen)}, which is no program`
    : 'neither redis-server nor valkey-server is on the PATH';
  throw notFound(`${problem}. ${HOW_TO_GET}`);
}

function isProgram(path: string): boolean {
  try {
    fs.accessSync(path, fs.constants.X_OK);
    return fs.statSync(path).isFile();
  } catch {
    return false;
  }
}

function notFound(message: string): QueueError {
  return new QueueError('BINARY_NOT_FOUND', `startTestQueue has no server: ${message}`);
}
