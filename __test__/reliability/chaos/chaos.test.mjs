import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';

const RUN = fileURLToPath(new URL('./run.mjs', import.meta.url));

function chaos(args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [RUN, ...args.split(' ')], (error, stdout, stderr) => {
      const counts = [...stdout.matchAll(/^([a-z]+) +(\d+)$/gm)].map(([, name, count]) => [
        name,
        Number(count),
      ]);
      resolve({ exitCode: error ? error.code : 0, output: stdout + stderr, ...Object.fromEntries(counts) });
    });
  });
}

describe('the chaos run', () => {
  it('loses nothing under one fault of each kind', async () => {
    const { exitCode, output, faults, published, done, dead, ordered, largest, exited, spun } = await chaos(
      '--seed 1 --messages 6000 --faults 14',
    );

    assert.equal(exitCode, 0, output);
    assert.deepEqual([faults, done + dead], [14, published]);
    assert.ok(published >= 6000 && dead > 0 && ordered > 0, output);
    assert.ok(largest > 256 && exited > 0 && spun > 0, output);
  });

  describe('in small', { concurrency: true }, () => {
    it('keeps groups in order and within their limits', async () => {
      const { exitCode, output, published, done, dead, grouped } = await chaos(
        '--seed 1 --messages 4000 --groups 100 --faults 4 --kinds kill,freeze,lose-replies,redis-kill',
      );

      assert.equal(exitCode, 0, output);
      assert.ok(done + dead === published && grouped > 3500, output);
    });

    it('ends every saga and map, and repeats no stored step', async () => {
      const { exitCode, output, flows, children, shipped, refunded, cancelled, purged } = await chaos(
        '--seed 1 --messages 0 --flows 300 --faults 4 --kinds kill,freeze,lose-replies,redis-kill',
      );

      assert.equal(exitCode, 0, output);
      assert.ok(flows >= 300 && children > flows, output);
      assert.ok(
        [shipped, refunded, cancelled, purged].every((count) => count > 0),
        output,
      );
    });

    it('fails when Redis really loses its data', async () => {
      const { exitCode, output, lost } = await chaos(
        '--seed 1 --messages 1000 --faults 1 --kinds redis-kill --volatile',
      );

      assert.equal(exitCode, 1, output);
      assert.ok(lost > 0, output);
    });
  });

  it('names a wrong flag', async () => {
    const { exitCode, output } = await chaos('--faults many');

    assert.equal(exitCode, 2);
    assert.match(output, /--faults must be a whole number/);
  });
});
