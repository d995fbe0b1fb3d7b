import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { namespaceForPods, runCli, tempDir, useCluster } from '../../local/index.ts';
import { expectNothingLeftIn, realScheduler } from '../sandbox/support.ts';
import { machine, on, sized, Trace, ZONE } from './trace.ts';

const source = await useCluster('source');

test('from a kubeconfig to a verdict on the loss of a zone, with the cluster as it was for reference', async () => {
  await realScheduler();
  await source.createAll(namespaceForPods('shop'));
  for (const zone of ['a', 'b']) {
    await source.createNode(machine(zone, { [ZONE]: zone }));
    await source.bind(await source.create(sized(`shop/web-${zone}`, 3)), zone);
  }
  const [temp, cwd] = [tempDir(), tempDir()];
  const flags = `--without-nodes ${ZONE}=b --repeat 1 --fail-on unschedulable>+0 --json --html report.html`.split(' ');
  const { code, stdout } = await runCli(['simulate', source.kubeconfig, ...flags], { cwd, env: { TMPDIR: temp } });
  const figures = { pods: 2, unplaced: 1, peakNodes: 1, preemptions: 0, cost: null, fit: null };
  expect(JSON.parse(stdout)).toMatchObject({
    recorded: { pods: 2, unplaced: 0, peakNodes: 2 },
    candidates: ['default', 'most-allocated'].map((name) => ({ name, ...figures, runs: [expect.anything()] })),
  });
  expect(code).toBe(1);
  expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain('shop/web-b');
  await expectNothingLeftIn(temp);
});

test('bad input exits 2 with its cause, before a control plane starts', async () => {
  const file = new Trace(machine('n1', { pool: 'general' }), sized('web', 1, on('n1'))).save();
  const cases: [string[], RegExp][] = [
    [['missing.jsonl'], /missing.jsonl: it cannot be read/],
    [[file, '--without-nodes', 'pool in general'], /not a label selector/],
    [[file, '--fit', 'pool=gpu'], /matches no Node.*values of pool: general/],
    [[file, '--fit', 'pool', '--without-nodes', 'pool'], /takes away every Node/],
    [[file, '--load', '130%'], /from 0.01 to 10/],
    [[file, '--repeat', '0'], /from 1 to 20/],
    [[file, '--html', 'missing/report.html'], /cannot be written/],
    [[file, '--html', file], /would replace a file that this command reads/],
    [[file, '--html', '.'], /it is a folder/],
  ];
  await Promise.all(
    cases.map(async ([args, cause]) => {
      const { code, stderr } = await runCli(['simulate', ...args]);
      expect([code, stderr]).toEqual([2, expect.stringMatching(cause)]);
      expect(stderr).not.toContain('Starting');
    }),
  );
});
