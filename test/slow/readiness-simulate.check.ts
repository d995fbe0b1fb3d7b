import { expect, test } from 'vitest';
import { lineOf, standby } from '../cluster/readiness/standby.ts';
import { container, deployment, type Json, namespaceForPods, node, pod, useClusters } from '../local/index.ts';

const { source, target } = await useClusters();

const app = (name: string, replicas: number | undefined, cpu: string, spec: Json = {}) =>
  deployment(`shop/${name}`, { spec: { replicas, template: { spec: { containers: [container({ cpu })], ...spec } } } });

test('the real scheduler finds what sums cannot, on a copy of the Nodes and their Pods', {
  timeout: 120_000,
}, async () => {
  await Promise.all(['a', 'b'].map((name) => target.createNode(node(name))));
  await target.createAll(
    namespaceForPods('own'),
    pod('own/tenant', { spec: { nodeName: 'a', containers: [container({ cpu: '6' })] } }),
  );
  const apart = [{ topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'spread' } } }];
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
  await source.createAll(namespaceForPods('shop'), app('spread', 3, '100m', { affinity }), app('web', 2, '2'), {
    ...app('agent', undefined, '500m'),
    kind: 'DaemonSet',
  });
  const sync = standby(source, target);
  await sync.inStep();
  const ask = async (asked: Json, ...flags: string[]) => {
    const { code, stdout } = await asked.cli('readiness', '--json', ...flags);
    return [code, ...JSON.parse(stdout).syncs[0].findings.map(lineOf)];
  };
  const before = await target.writes();
  const misfit = 'deployments.apps shop/spread: 1 of its 3 Pods would not fit, says the scheduler: .*anti-affinity';
  expect(await ask(sync)).toEqual([0, expect.stringMatching(/^note nodes \*: sums cannot judge .* shop\/spread$/)]);
  expect(await ask(sync, '--simulate')).toEqual([1, expect.stringMatching(`^problem ${misfit}`)]);
  const growing = sync.with({ readiness: { growsOnDemand: true } });
  expect(await ask(growing, '--simulate')).toEqual([0, expect.stringMatching(`^note ${misfit}`)]);
  expect(await target.writes()).toBe(before);

  await target.createNode(node('c'));
  expect(await ask(sync, '--simulate')).toEqual([0]);
});
