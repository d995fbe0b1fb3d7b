import { expect, test } from 'vitest';
import { configMap, deployment, forThisTest, runCli, startProxy, useClusters } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';

const { source, target } = await useClusters();
const isLook = ({ query }) => query.get('labelSelector')?.startsWith('kube-syncer/promoted=');

test("a standby's later starts look for a promotion in the target's cache, not in etcd", async () => {
  await source.create(configMap('config'));
  const proxy = await forThisTest(startProxy(target));
  const sync = syncBetween(source, proxy, { profile: 'standby', resources: ['configmaps', 'deployments'] });
  const looks = async () => {
    proxy.requests.length = 0;
    await sync.inStep();
    const asked = proxy.requests.filter(isLook);
    return new Set(asked.map(({ query }) => `limit ${query.get('limit')}, version ${query.get('resourceVersion')}`));
  };
  expect(await looks()).toEqual(new Set(['limit 1, version null']));
  expect(await looks()).toEqual(new Set(['limit 1, version 0']));

  // A replica that waits for the lease starts again and again.
  await sync.during(async () => {
    proxy.requests.length = 0;
    expect((await sync.once({ waitForLeaseMs: 1 })).ended).toBe('busy');
    expect(proxy.requests.filter(isLook)).toEqual([]);
  });
});

test('a forced promotion that the cache has yet to see still stops the next window, and is not undone', async () => {
  const web = await source.create(deployment('web', { spec: { replicas: 3 } }));
  const proxy = await forThisTest(startProxy(target));
  const sync = syncBetween(source, proxy, { profile: 'standby', resources: ['deployments'] });
  await sync.inStep();
  const promotion = await runCli(['promote', '--force', '--yes', '--target', target.kubeconfig, '--sync', 'test']);
  expect(promotion.code, promotion.stderr).toBe(0);
  const promoted = await target.get(web);

  proxy.on({ when: isLook }, { status: 200, body: { metadata: { resourceVersion: '1' }, items: [] } });
  expect(await sync.once()).toMatchObject({ ended: 'stopped', status: { phase: 'promoted', inStep: false } });
  expect(sync.events.filter(({ type }) => type === 'started')).toHaveLength(2);
  expect(await target.get(web)).toEqual(promoted);
});
