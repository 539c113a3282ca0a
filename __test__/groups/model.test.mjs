// Holds the scripts that the addon ships against a model, in random steps: nothing is lost, groups keep their order,
// and nothing sticks or is left. MODEL_SEEDS=1-500 runs other seeds, and MODEL_LOG=100 shows more steps of a failure.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { redisForTest } from '../support/redis.mjs';
import { runSeed } from './model/run.mjs';
import { FILES } from './model/scripts.mjs';
import { loadScripts, shippedScripts } from './model/shipped.mjs';

const [FIRST, LAST = FIRST] = (process.env.MODEL_SEEDS ?? '1-7').split('-').map(Number);
const STEPS = 300;
const RARE = [
  'a turn that goes on',
  'a suspect',
  'a hold',
  'replay dead',
  'requeue active',
  'cancel: done',
  'retry: not_ours',
];

it('the scripts do what the model does', async (t) => {
  const { client } = await redisForTest(t);
  const send = await loadScripts(client, await shippedScripts(t, FILES));
  const seen = new Map();

  for (let seed = FIRST; seed <= LAST; seed++) await runSeed({ client, send, seed, steps: STEPS, seen });

  const missed = [...FILES, ...RARE].filter((what) => !seen.has(what));
  if (!process.env.MODEL_SEEDS) assert.deepEqual(missed, [], 'the seeds never get to these');
});
