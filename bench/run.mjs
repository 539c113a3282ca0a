// The benchmark's entry point. Tables go to stdout, and each trial's figures to stderr as they come.
import { accessSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runRounds, selectCases } from './harness/rounds.mjs';
import { parseOptions, USAGE } from './options.mjs';
import { describeMachine } from './report/machine.mjs';
import { replaceSection, tidy } from './report/page.mjs';
import { targetTable } from './report/tables.mjs';

/**
 * @param {import('./types.js').Suite} suite
 * @param {import('./options.mjs').Options} options
 */
async function runSuite(suite, options) {
  const { results, rounds } = await runRounds(suite, options);
  const machine = await describeMachine(suite.cases.flatMap(({ name }) => results.contenders(name)));
  const scale = options.scale === 1 ? '' : ` at scale ${options.scale}`;
  const source = `\`npm run bench -- ${suite.name}\`, ${rounds} ${rounds === 1 ? 'round' : 'rounds'}${scale}`;
  const tables = [targetTable(suite.targets(results)), ...suite.tables(results)];
  const markdown = await tidy([...tables, `${source}. ${machine}.`].join('\n\n'));
  console.log(`\n## ${suite.name}\n\n${markdown}`);

  if (!options.page) return;
  const chart = suite.chart?.(results);
  if (chart) writeFileSync(join(dirname(options.page), 'performance.svg'), chart);
  const picture = chart ? '![Messages a second, by queue and kind of work](performance.svg)\n\n' : '';
  replaceSection(options.page, suite.name, picture + markdown);
}

function readOptions() {
  try {
    const options = parseOptions(process.argv.slice(2));
    if (options.page) accessSync(options.page);
    const suites = options.suites.filter((suite) => selectCases(suite, options).length > 0);
    if (suites.length === 0) throw new Error('no case of these suites has that name and contender');
    return { ...options, suites };
  } catch (error) {
    console.error(`${error instanceof Error ? error.message : error}\nSee: npm run bench -- --help`);
    process.exit(2);
  }
}

// Exiting, unlike the signals' default, also ends the servers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

// Every contender runs at its defaults, whatever the shell has set.
for (const name of Object.keys(process.env)) if (/^(QUEUE_|DBOS_|PG)/.test(name)) delete process.env[name];

const options = readOptions();
if (options.help) console.log(USAGE);
else for (const suite of options.suites) await runSuite(suite, options);
