import { expect, test } from 'vitest';
import { measure } from '../../../lib/compare/figures.ts';
import { parseThresholds } from '../../../lib/compare/thresholds.ts';
import { findFit } from '../../../lib/simulate/what-if/fit.ts';
import { withLoad } from '../../../lib/simulate/what-if/load.ts';
import { Pool } from '../../../lib/simulate/what-if/pool.ts';
import { withoutNodes } from '../../../lib/simulate/what-if/without-nodes.ts';
import { claim, volume } from '../../local/builders.ts';
import { scriptOf, storyOf, useStage } from './stage.ts';
import { all, bornAt, daemon, machine, on, ownedBy, sized, Trace } from './trace.ts';

const run = useStage();

async function fit(trace: Trace, names: string[], limits: string[] = []) {
  const script = await scriptOf(trace);
  return findFit({
    pool: new Pool(script.steps(), new Set(names), script.recorded),
    ...{ repeat: 1, thresholds: parseThresholds(limits, 'simulate'), reference: measure(script.recorded) },
    steps: script.steps,
    async run(_label, steps) {
      const { ledger } = await run(trace, { steps: () => steps, isPacking: true });
      return { ledger, figures: measure(ledger) };
    },
  });
}

test('jobs wait one and two hours when only one of their three Nodes is kept', async () => {
  const trace = new Trace(...['a', 'b', 'c'].flatMap((name) => [machine(name), daemon(name, 0)]));
  for (const name of ['a', 'b', 'c']) trace.job(sized(`job-${name}`, 4), name, [0, 0, 60]);
  const { ledger, recorded } = await run(trace, {
    steps: (script) => withoutNodes(script.steps(), new Set(['b', 'c'])),
  });
  expect(storyOf(ledger)).toEqual({ 'agent-a': 'a 0-', 'job-a': 'a 0-60', 'job-b': 'a 60-120', 'job-c': 'a 120-180' });
  expect(measure(recorded)).toMatchObject({ peakNodes: 3, nodeHours: 3, waitSeconds: { max: 0 } });
});

test('added load is whole workloads, whose affinity and volumes are their own', async () => {
  const term = { labelSelector: { matchLabels: { app: 'db' } }, topologyKey: 'kubernetes.io/hostname' };
  const db = (name: string, extra = {}) =>
    sized(
      name,
      1,
      all(ownedBy('StatefulSet', 'db'), extra, {
        metadata: { labels: { app: 'db' } },
        spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } },
      }),
    );
  const bound = {
    metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
    spec: { volumeName: 'disk' },
  };
  const trace = new Trace(
    ...['a', 'b'].flatMap((name) => [machine(name), daemon(name)]),
    claim('data', { ...bound, status: { phase: 'Bound' } }),
    volume('disk', { spec: { claimRef: { namespace: 'default', name: 'data' } } }),
    db('db-0', { spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } }),
    db('db-1'),
  );
  const { ledger } = await run(trace, { steps: (script) => withLoad(script.steps(), 2, script.resources) });
  expect(Object.keys(storyOf(ledger)).sort()).toEqual([
    'agent-a',
    'agent-b',
    'db-0',
    'db-1',
    'default-load-2/db-0',
    'default-load-2/db-1',
  ]);
  expect(measure(ledger)).toMatchObject({ pods: 4, unplaced: 0 });
});

test('--fit finds the minimum that was worked out by hand', async () => {
  // A DaemonSet's Pod leaves 3 of a Node's 4 CPUs. Seven services of 1 CPU fill two Nodes and a third of another.
  // Each of two one-hour jobs needs all 3: four Nodes run them in turn, and five run them at once.
  const trace = new Trace(...['a', 'b'].flatMap((name) => [machine(name), daemon(name)]));
  for (let index = 0; index < 7; index++) trace.add(0, sized(`web-${index}`, 1, on('a')));
  for (const name of ['x', 'y']) trace.job(sized(name, 3), 'b', [1, 1, 61]);
  expect(await fit(trace, ['a', 'b'])).toMatchObject({ nodes: 4, runs: [{ unplaced: 0, waitSeconds: { max: 3600 } }] });
  expect(await fit(trace, ['a', 'b'], ['wait-max>60'])).toMatchObject({ nodes: 5 });
});

test('--fit names a Pod that no number of Nodes would take', async () => {
  const trace = new Trace(machine('a'), sized('giant', 64));
  expect(await fit(trace, ['a'])).toMatchObject({ nodes: null, note: expect.stringContaining('default/giant') });
});

test('--fit grows a pool to make room elsewhere for a Pod that is too large for it', async () => {
  const preference = { matchExpressions: [{ key: 'pool', operator: 'In', values: ['small'] }] };
  const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] };
  const web = (name: string) => sized(name, 3, all(bornAt(-9), { spec: { affinity: { nodeAffinity } } }));
  const nodes = [machine('a', { pool: 'small' }), machine('big', {}, { cpu: '8' })];
  expect(await fit(new Trace(...nodes, web('w1'), web('w2'), sized('large', 8)), ['a'])).toMatchObject({ nodes: 2 });
});
