// Fetches the servers that are named, as in `node __test__/deployment/servers/fetch.mjs redis-5.0`, and prints each one's path.
// `oldest` and `newest` are names too.
import { fetchServer, NEWEST, OLDEST } from './versions.mjs';

for (const name of process.argv.slice(2))
  console.log(fetchServer({ oldest: OLDEST, newest: NEWEST }[name] ?? name));
