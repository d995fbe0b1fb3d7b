import { expect, test } from 'vitest';
import { configMap, forThisTest, startProxy, useClusters } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';

const { source, target } = await useClusters();

test("a standby's later starts look for a promotion in the target's cache, not in etcd", async () => {
  await source.create(configMap('config'));
  const proxy = await forThisTest(startProxy(target));
  const sync = syncBetween(source, proxy, { profile: 'standby', resources: ['configmaps', 'deployments'] });
  const looks = async () => {
    proxy.requests.length = 0;
    await sync.inStep();
    const asked = proxy.requests.filter(({ query }) => query.get('labelSelector')?.startsWith('kube-syncer/promoted='));
    return new Set(asked.map(({ query }) => `limit ${query.get('limit')}, version ${query.get('resourceVersion')}`));
  };
  expect(await looks()).toEqual(new Set(['limit 1, version null']));
  expect(await looks()).toEqual(new Set(['limit 1, version 0']));
});
