// The commands live in the native binary. Only `dashboard` comes back here, for Node's HTTP server.
import { hostname, userInfo } from 'node:os';
import { serveDashboard } from './dashboard/command';
import type { DashboardSettings } from './dashboard/command';
import { loadNative } from './queue/native/load';
import { nodeRoots } from './queue/native/node-roots';

type CliResult = { exitCode: number } | { dashboard: DashboardSettings };

function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a number that has no name.
    return `uid ${process.getuid?.()}`;
  }
}

async function main(): Promise<number> {
  const result = JSON.parse(
    loadNative().runCli(process.argv.slice(2), nodeRoots, `${userName()}@${hostname()}`),
  ) as CliResult;
  return 'dashboard' in result ? serveDashboard(result.dashboard) : result.exitCode;
}

main().then(
  (exitCode) => {
    process.exitCode = exitCode;
  },
  (error: Error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  },
);
