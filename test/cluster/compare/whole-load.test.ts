import { expect, test } from 'vitest';
import { type Json, namespaceForPods, node, runCli, useClusters } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';
import { recordingOf, saved } from '../record/helpers.ts';
import { createBound, nodeOf, podOfSize, soon } from '../simulator/syncs.ts';

const { source, target } = await useClusters();

const smallNode = (name: string, zone = 'a') =>
  node(name, { metadata: { labels: { 'topology.kubernetes.io/zone': zone } }, status: { allocatable: { cpu: '4' } } });
const agent = (name: string, on: string, cpu = '1') => {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [on] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'd1', controller: true }];
  return podOfSize(`shop/${name}`, cpu, { affinity }, { ownerReferences });
};

async function setUp(nodes: Json[], keys: Json = {}, { hasScheduler = true } = {}) {
  await Promise.all([
    source.createAll(namespaceForPods('shop')),
    hasScheduler && target.startScheduler(),
    ...nodes.map((it) => source.createNode(it)),
  ]);
  const sync = syncBetween(source, target, { placement: 'reschedule', ...keys });
  const compare = async (limits: string) => {
    const { code, stdout, stderr } = await sync.cli('compare', '--json', '--fail-on', limits);
    return { code, stderr, ...JSON.parse(stdout) };
  };
  return { sync, compare };
}

/**
 * Waits until the scheduler has bound or turned away each of so many Pods. It also turns a Pod away before it has seen
 * the Nodes, so a Pod that must be bound needs `nodeOf`.
 */
const judged = (count: number) =>
  soon(async () => {
    const pods = await target.list('/api/v1/namespaces/shop/pods');
    return (
      pods.filter(({ status }) =>
        status.conditions?.some((it) => it.type === 'PodScheduled' && it.reason !== 'SchedulingGated'),
      ).length === count
    );
  });

test('a DaemonSet Pod that finds no room counts, and stops a pass', async () => {
  const { sync, compare } = await setUp([smallNode('n1')]);
  const web = await createBound(source, podOfSize('shop/web', '4'), 'n1');
  await sync.during(async () => {
    await nodeOf(target, web);
    await createBound(source, agent('agent', 'n1'), 'n1');
    await judged(2);
  });
  await sync.inStep();
  const [nodes, unschedulable] = await Promise.all([compare('nodes>+0'), compare('unschedulable>+0')]);
  expect(nodes).toMatchObject({
    code: 2,
    headline: 'Compared with source, target leaves 1 more Pod without a node.',
    candidate: { unschedulable: 1, reasons: [{ pods: ['shop/agent'] }] },
  });
  expect(unschedulable.code).toBe(1);
});

test('a preemption that is half done gives no verdict', async () => {
  const { sync, compare } = await setUp([smallNode('n1')]);
  const web = await createBound(source, podOfSize('shop/web', '4'), 'n1');
  await sync.inStep();
  await nodeOf(target, web);
  // It comes while no sync runs, as after `run --once`, so nothing ends the victim or brings it back.
  await target.create(podOfSize('shop/urgent', '4', { priorityClassName: 'system-node-critical' }));
  await soon(async () => Boolean((await target.get(web)).metadata.deletionTimestamp));
  expect(await compare('nodes>+0,unschedulable>+0')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no verdict yet on 1 of the Pods'),
    candidate: { placed: 0, pending: 1, preemptions: 1 },
  });
});

test('Pods that a quota refused are counted, and no gate passes on the rest', async () => {
  const { sync, compare } = await setUp([smallNode('n1'), smallNode('n2')]);
  await target.createAll(namespaceForPods('shop'));
  const hard = { pods: '2' };
  const quota = await target.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'q', namespace: 'shop' },
    spec: { hard },
  });
  await target.patchStatus(quota, { hard, used: { pods: '0' } });
  await soon(
    async () =>
      (
        await target.raw(
          'POST',
          '/api/v1/namespaces/shop/pods?dryRun=All',
          JSON.stringify(podOfSize('shop/probe', '1')),
        )
      ).status === 201,
  );
  for (const i of [0, 1, 2, 3]) await createBound(source, podOfSize(`shop/web-${i}`, '1'), `n${1 + (i % 2)}`);
  await sync.once();
  for (const copy of await target.list('/api/v1/namespaces/shop/pods')) await nodeOf(target, copy);
  const [nodes, unschedulable, allowed, stateless] = await Promise.all([
    compare('nodes>2'),
    compare('unschedulable>+0'),
    compare('nodes>2,refused>2'),
    runCli(['compare', '--target', target.kubeconfig, '--fail-on', 'nodes>2']),
  ]);
  expect(nodes).toMatchObject({
    code: 2,
    headline: expect.stringContaining('refused 2 Pods'),
    candidate: {
      placed: 2,
      unschedulable: 2,
      refused: 2,
      reasons: [{ reason: expect.stringContaining('exceeded quota'), count: 2 }],
    },
  });
  expect([unschedulable.code, allowed.code]).toEqual([1, 0]);
  expect(stateless).toMatchObject({ code: 2, stderr: expect.stringContaining('--state') });

  // Refused Pods that leave the source are no longer parked, but they were load all the same.
  for (const key of nodes.candidate.reasons[0].pods) await source.delete(podOfSize(key, '1'));
  await sync.inStep();
  expect(await compare('unschedulable>+0')).toMatchObject({
    code: 2,
    candidate: { refused: 0, gone: { unanswered: 2 } },
  });
});

test('Pods that finished or left before the last instant are part of the verdict', async () => {
  const { sync, compare } = await setUp(['n1', 'n2', 'n3'].map((name) => smallNode(name)));
  const old = await createBound(source, podOfSize('shop/old', '4'), 'n1');
  await source.patchStatus(old, { phase: 'Succeeded' });
  const jobs = [0, 1, 2, 3, 4].map((i) => podOfSize(`shop/job-${i}`, '4'));
  await sync.during(async () => {
    for (const [i, job] of jobs.entries()) {
      await createBound(source, job, `n${1 + (i % 3)}`);
      await (i < 3 ? nodeOf(target, job) : judged(i + 1));
    }
    // Neither of these two has found room in the target. They are no jobs, which would go on waiting.
    await source.patchStatus(jobs[4], { phase: 'Failed', reason: 'Evicted' });
    await source.delete(jobs[3]);
    await soon(async () => !(await target.find(jobs[3])) && (await target.get(jobs[4])).status.phase === 'Failed');
  });
  for (const job of jobs.slice(1, 3)) await source.delete(job);
  await sync.inStep();

  const [unschedulable, nodes, accepted] = await Promise.all([
    compare('unschedulable>+0'),
    compare('nodes>1,unschedulable>2'),
    compare('nodes>1,unschedulable>2,gone>4'),
  ]);
  expect(unschedulable).toMatchObject({
    code: 1,
    candidate: { nodesInUse: 1, unschedulable: 2, gone: { pods: 4, unanswered: 0 } },
  });
  expect(nodes).toMatchObject({ code: 2, stderr: expect.stringContaining('4 of 5 Pods have finished or left') });
  expect(accepted.code).toBe(0);
});

test('a Pod that the source bound and deleted between two runs ran there, and one that `select` leaves out is no load', async () => {
  const { sync, compare } = await setUp([smallNode('n1')], {
    select: { where: "!object.metadata.name.startsWith('other')" },
  });
  const [large, other] = [podOfSize('shop/large', '5'), podOfSize('shop/other', '1')];
  await source.createAll(podOfSize('shop/web', '1'), large, other);
  await sync.inStep();
  await nodeOf(target, podOfSize('shop/web', '1'));
  await judged(2);
  await source.bind(large, 'elsewhere');
  await source.bind(podOfSize('shop/web', '1'), 'n1');
  for (const it of [large, other]) await source.delete(it, { gracePeriodSeconds: 0 });
  await sync.inStep();
  expect(await compare('unschedulable>+0')).toMatchObject({
    code: 1,
    reference: { unschedulable: 0 },
    candidate: { unschedulable: 1, gone: { pods: 1, unanswered: 0 } },
  });
});

test('a difference of one node in four is shown as noise, and fails no gate', async () => {
  const full = [1, 2, 3].map((i) => smallNode(`full-${i}`));
  const { sync, compare } = await setUp(
    [...full, smallNode('n1'), smallNode('n2')],
    { placement: 'baseline' },
    { hasScheduler: false },
  );
  for (const { metadata } of full) await createBound(source, podOfSize(`shop/on-${metadata.name}`, '4'), metadata.name);
  await sync.inStep();
  // Started now, it knows every Node and its load before it places a Pod.
  await target.startScheduler();
  await sync.during(async () => {
    for (const name of ['shop/first', 'shop/second'])
      await nodeOf(target, await createBound(source, podOfSize(name, '1'), 'n1'));
  });
  await sync.inStep();
  const [relative, absolute] = await Promise.all([compare('nodes>+0'), compare('nodes>4')]);
  expect(relative).toMatchObject({
    code: 0,
    headline: expect.stringContaining('no difference in nodes beyond the noise (5 against 4)'),
    decisions: { elsewhere: 1, elsewhereAlike: 1 },
    checks: [{ value: 5, limit: 4, noise: 1, failed: false }],
  });
  expect(absolute.code).toBe(1);
});

test('a replay that outruns the scheduler gives no pass and no count of nodes', async () => {
  const { sync, compare } = await setUp([]);
  const jobs = Array.from({ length: 20 }, (_, i) => podOfSize(`shop/job-${i}`, '1'));
  const events: Json[] = [
    ...[smallNode('n1'), smallNode('n2'), podOfSize('shop/web', '1')].map((it) => [0, 'Add', it]),
    ...jobs.flatMap((job, i) => [
      [10 + i, 'Add', job],
      [10 + i, 'Delete', job],
    ]),
  ];
  expect((await sync.cli('replay', saved(recordingOf(events)), '--speed', 'max')).code).toBe(0);
  await judged(1);
  expect(await compare('nodes>2')).toMatchObject({
    code: 2,
    headline: expect.stringMatching(/^Only 1 of 21 Pods are still there/),
  });
});

test.each(['run', 'replay'])('after %s, the reference keeps a zone that `select` left out', async (command) => {
  const nodes = [smallNode('a1'), smallNode('b1', 'b'), smallNode('b2', 'b')];
  const { sync, compare } = await setUp(nodes, {
    select: { resources: { nodes: { labels: 'topology.kubernetes.io/zone=a' } } },
  });
  const pods = [
    await createBound(source, podOfSize('shop/web-0', '1'), 'a1'),
    await createBound(source, podOfSize('shop/web-1', '2'), 'b1'),
    await createBound(source, agent('agent', 'b1', '2'), 'b1'),
  ];
  const recording = saved(recordingOf([...nodes, ...pods].map((it) => [0, 'Add', it])));
  await sync.cli(command, ...(command === 'run' ? ['--once'] : [recording, '--speed', 'max']));
  await Promise.all(pods.slice(0, 2).map((it) => nodeOf(target, it)));
  expect(await compare('unschedulable>+0')).toMatchObject({
    code: 0,
    headline: 'Compared with source, target places as many Pods on 1 node; it has only 1 of the 3 nodes of source.',
    reference: {
      requested: { cpuMillis: 5000 },
      allocatable: { cpuMillis: 12_000 },
      zones: [{ zone: 'a' }, { zone: 'b', nodeCount: 2, nodesInUse: 1 }],
    },
  });
});

test('a Pod whose node goes away is counted as displaced, and one that cannot grow at the size that it holds', async () => {
  const { sync, compare } = await setUp([smallNode('n1')]);
  const web = await createBound(source, podOfSize('shop/web', '3'), 'elsewhere');
  const { name } = web.spec.containers[0];
  await source.patchStatus(web, {
    conditions: [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }],
    containerStatuses: [
      {
        name,
        image: 'app',
        imageID: '',
        ready: true,
        restartCount: 0,
        resources: { requests: { cpu: '1' } },
        allocatedResources: { cpu: '1' },
      },
    ],
  });
  await sync.during(async () => {
    await nodeOf(target, web);
    await source.createNode(smallNode('n2'));
    await source.delete(smallNode('n1'));
    await soon(async () => (await target.find(web))?.spec.nodeName === 'n2');
  });
  expect(await compare('displaced>0')).toMatchObject({
    code: 1,
    candidate: { displaced: 1, requested: { cpuMillis: 1000 } },
  });
});
