import { expect, test } from 'vitest';
import {
  claim,
  forThisTest,
  type Json,
  namespaceForPods,
  node,
  pod,
  priorityClass,
  startCli,
  startProxy,
  useClusters,
} from '../../local/index.ts';
import { syncBetween } from '../harness.ts';
import { configFile, podsIn, saved, succeeds } from '../record/helpers.ts';
import { createBound, nodeOf, podOfSize, soon } from './syncs.ts';

const { source, target } = await useClusters();

const PACKING = {
  profiles: [
    {
      plugins: { score: { disabled: [{ name: 'NodeResourcesBalancedAllocation' }] } },
      pluginConfig: [{ name: 'NodeResourcesFit', args: { scoringStrategy: { type: 'MostAllocated' } } }],
    },
  ],
};
const fourCpus = (name: string) => node(name, { status: { allocatable: { cpu: '4' } } });
const born = (minute: number) => ({ creationTimestamp: new Date(Date.UTC(2026, 0, 1, 0, minute)).toISOString() });

function runDump(items: Json[], keys: Json = {}) {
  const file = saved(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  return succeeds([
    'run',
    '--once',
    '--config',
    configFile({ source: { file }, target: { kubeconfig: target.kubeconfig }, ...keys }),
  ]);
}

const judgedPods = () =>
  soon(async () => {
    const pods = Object.values(await podsIn(target));
    return pods.every(({ status }) => status.conditions) && pods;
  });

function daemonOn(name: string) {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'logs', controller: true }];
  return podOfSize(`logs-${name}`, '1', { nodeName: name, affinity }, { ownerReferences, ...born(9) });
}

test('reschedule hands over DaemonSet Pods first, so that packing cannot shut them out', async () => {
  await target.startScheduler(PACKING);
  const names = Array.from({ length: 20 }, (_, index) => `n${index}`);
  const apps = (nodeName: string) =>
    ['a', 'b'].map((app) => podOfSize(`${app}-${nodeName}`, '1', { nodeName }, born(0)));
  await runDump(
    names.flatMap((name) => [fourCpus(name), daemonOn(name), ...apps(name)]),
    { placement: 'reschedule' },
  );

  const pods = await judgedPods();
  expect(pods.filter(({ spec }) => !spec.nodeName)).toEqual([]);
  expect(new Set(pods.filter(({ spec }) => !spec.affinity).map(({ spec }) => spec.nodeName)).size).toBe(14);
});

test('reschedule hands over the oldest Pod first, and a kind that the dump lacks is named', async () => {
  await target.startScheduler();
  const small = [1, 2, 3, 4].map((minute) => podOfSize(`small-${minute}`, '1', { nodeName: 'n2' }, born(minute)));
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: claim('data').metadata.name } }];
  const items = [fourCpus('n1'), fourCpus('n2'), ...small, podOfSize('whole', '4', { nodeName: 'n1' }, born(0))];
  const { stderr } = await runDump([...items, pod('db', { metadata: born(5), spec: { volumes } })], {
    placement: 'reschedule',
  });

  expect((await judgedPods()).filter(({ spec }) => !spec.nodeName)).toMatchObject([{ metadata: { name: 'db' } }]);
  expect(stderr.match(/the source holds no \w+/g)).toEqual(['the source holds no persistentvolumeclaims']);
});

test('a dump on standard input is read, although Node makes that a socket', async () => {
  await succeeds(['run', '--once', '--source', '-', '--target', target.kubeconfig], {
    stdin: JSON.stringify(pod('piped')),
  });
  expect(Object.keys(await podsIn(target))).toEqual(['piped']);
});

test('the order holds when a window ends in the middle of it', async () => {
  const byAge = ['d', 'c', 'b', 'a'];
  const file = saved(byAge.map((name, minute) => JSON.stringify(pod(name, { metadata: born(minute) }))).join('\n'));
  const proxy = await forThisTest(startProxy(target));
  let posts = 0;
  const stall = proxy.on({ method: 'POST', path: /\/pods/, when: () => ++posts > 1 }, { status: 503 });
  const config = configFile({ source: { file }, target: { kubeconfig: proxy.kubeconfig }, placement: 'reschedule' });
  const first = await startCli(['run', '--once', '--config', config]);
  await soon(async () => stall.hits > 0);
  first.kill('SIGINT');
  await first.exited;
  stall.remove();
  await succeeds(['run', '--once', '--config', config], { cwd: first.cwd });

  const pods = Object.values(await podsIn(target)).sort(
    (a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion,
  );
  expect(pods.map(({ metadata }) => metadata.name)).toEqual(byAge);
});

test.each(['baseline', 'reschedule'])(
  'under %s, spreading does not count a Pod that is terminating',
  async (placement) => {
    await source.createAll(namespaceForPods());
    for (const name of ['n1', 'n2']) await source.createNode(node(name));
    await source.create(podOfSize('filler', '8', { nodeName: 'n2' }));
    const labels = { app: 'web' };
    const topologySpreadConstraints = [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'DoNotSchedule',
        labelSelector: { matchLabels: labels },
      },
    ];
    const web = (name: string) => podOfSize(name, '1', { topologySpreadConstraints }, { labels });
    await createBound(source, web('old'), 'n1');
    await target.startScheduler();
    const sync = syncBetween(source, target, { placement });
    // One sync sees the rollout happen, and the other begins in the middle of it.
    if (placement === 'baseline') await sync.inStep();
    await source.delete(web('old'), { gracePeriodSeconds: 600 });
    await source.create(web('new'));
    await sync.inStep();
    expect(await nodeOf(target, web('new'))).toBe('n1');
    const old = await target.get(web('old'));
    expect(old).toMatchObject({ metadata: { deletionTimestamp: expect.any(String) }, spec: { nodeName: 'n1' } });

    await source.patch(web('old'), { metadata: { labels: { edited: 'yes' } } });
    await sync.inStep();
    expect((await target.get(old)).metadata).toMatchObject({ uid: old.metadata.uid, labels: { edited: 'yes' } });
    expect(await sync.diff()).toEqual([]);
    await source.delete(web('old'), { gracePeriodSeconds: 0 });
    await sync.inStep();
    expect(await target.find(old)).toBeUndefined();
  },
);

test.each(['urgent', 'system-cluster-critical'])(
  'a preemption takes the Pod that started last, even for the first Pod of the class %s',
  async (priorityClassName) => {
    await source.createAll(namespaceForPods());
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    for (const name of names) {
      await source.createNode(node(name));
      await createBound(source, podOfSize(name, '8'), name);
      await source.patchStatus(pod(name), {
        phase: 'Running',
        startTime: born(name === 'c' ? 30 : 0).creationTimestamp,
      });
    }
    await target.startScheduler();
    const sync = syncBetween(source, target);
    const writes = await target.writes({ resource: 'pods' });
    await sync.inStep();
    expect((await target.writes({ resource: 'pods' })) - writes).toBe(names.length);

    if (priorityClassName === 'urgent') await source.create(priorityClass('urgent'));
    await source.create(podOfSize('urgent', '8', { priorityClassName }));
    await sync.inStep();
    expect((await target.get(pod('a'))).status.startTime).toBe('2026-01-01T00:00:00Z');
    await sync.during(async () => expect(await nodeOf(target, pod('urgent'))).toBe('c'));
  },
);
