// The entry point of a host process. The test drives it over the IPC channel.
import { createRequire } from 'node:module';
import { runInThisContext } from 'node:vm';
import { parentPort } from 'node:worker_threads';
import { createProbe } from './probe.mjs';

const require = createRequire(`${process.env.HOST_MODULES}/index.js`);
const host = require(process.env.HOST_PACKAGE ?? '@nocobase/server');
const { parseDatabaseOptionsFromEnv } = require('@nocobase/database');

const send = (message) => (parentPort ? parentPort.postMessage(message) : process.send(message));

const options = {
  instanceId: Number(process.env.INSTANCE_ID),
  database: await parseDatabaseOptionsFromEnv(),
  resourcer: { prefix: '/api' },
  authManager: { authKey: 'X-Authenticator', default: 'basic' },
  telemetry: { enabled: process.env.TELEMETRY === 'on', trace: { processorName: 'probe' } },
};
const { probe, ProbePlugin } = createProbe(host, options, send);
const plugins = [[ProbePlugin, { name: 'probe' }], ...(process.env.PRESET_PLUGINS?.split(',') ?? [])];
Object.assign(probe, { host, require });

function describe(error) {
  return error.cause ? `${error.message}: ${describe(error.cause)}` : error.message;
}

function obey(app) {
  app.on('maintaining', ({ status, error }) => {
    if (status === 'command_end' || error) send({ type: 'commandEnded', error: error && describe(error) });
  });
  process.on('message', async ({ call, source, args }) => {
    try {
      send({ type: 'reply', call, result: await runInThisContext(`(${source})`)(app, probe, ...args) });
    } catch (error) {
      send({ type: 'reply', call, error: { message: describe(error), code: error.code } });
    }
  });
  process.on('disconnect', () => process.exit(1));
  // Whether the process exits must be up to the host and the plugin.
  if (!parentPort) process.channel.unref();
}

host.AppSupervisor.getInstance().once('afterAppAdded', obey);
await host.Gateway.getInstance().run({ mainAppOptions: { ...options, plugins } });
