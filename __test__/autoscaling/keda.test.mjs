// The manual's KEDA rule, with its query run by Prometheus's own engine on real metrics.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { nodesOf } from '../docs/pages.mjs';
import { recordStarts, untilAttempts } from '../support/handlers.mjs';
import { untilStats } from '../support/inspect.mjs';
import { PROMTOOL, promtool } from '../support/prometheus.mjs';
import { connectQueue } from '../support/queue.mjs';
import { redisForTest } from '../support/redis.mjs';
import { gate } from '../support/wait.mjs';

const rule = nodesOf('code').find(({ file, lang }) => file === 'docs/autoscaling.md' && lang === 'yaml');
const [, expr] = /query: (.+)/.exec(rule.value);

test('the query leaves zero for due work, stays up while that runs, and returns', PROMTOOL, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'queue-keda-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const queue = await connectQueue(t, await redisForTest(t).then(({ url }) => ({ url })));
  const reports = queue.channel('reports');

  async function assertQueryGives(value) {
    const lines = (await queue.metrics(['reports'])).matchAll(/^(digiforce_queue_.+) (\S+)$/gm);
    const check = {
      input_series: Array.from(lines, ([, series, values]) => ({ series, values })),
      promql_expr_test: [{ expr, eval_time: '0m', exp_samples: [{ labels: '{}', value }] }],
    };
    writeFileSync(join(folder, 'test.yml'), JSON.stringify({ tests: [{ interval: '1m', ...check }] }));
    promtool(['test', 'rules', join(folder, 'test.yml')]);
  }

  await assertQueryGives(0);
  for (const month of [1, 2, 3]) await reports.publish(month, { delay: 100 });
  await untilStats(queue, 'reports', { runnable: 3 });
  await assertQueryGives(3);
  const { opened, open } = gate();
  await untilAttempts(recordStarts(reports, { concurrency: 10, process: () => opened }), 3);
  await assertQueryGives(3);
  open();
  await reports.settled();
  await assertQueryGives(0);
});
