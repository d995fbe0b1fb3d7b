import { expect, test } from 'vitest';
import { syncBetween } from '../cluster/harness.ts';
import { podsIn } from '../cluster/record/helpers.ts';
import { createBound, nodeOf, noteOn, podOfSize, soon } from '../cluster/simulator/syncs.ts';
import { type Json, namespaceForPods, node, useClusters } from '../local/index.ts';

const { source, target } = await useClusters();

const HOUR_MS = 3_600_000;
const job = (name: string) => podOfSize(`shop/${name}`, '8', { restartPolicy: 'Never' });

/** Each job fills a Node of the source. The target has one Node, which the first job takes. */
async function setUp(...names: string[]) {
  await Promise.all([
    source.createAll(namespaceForPods('shop')),
    target.startScheduler(),
    source.createNode(node('n1')),
  ]);
  const sync = syncBetween(source, target, { placement: 'reschedule' });
  await sync.during(async () => {
    for (const name of names) {
      await createBound(source, job(name), `${name}-node`);
      await soon(async () => (await target.get(job(name))).status.conditions?.length > 0);
    }
  });
  const compare = async () => JSON.parse((await sync.cli('compare', '--json')).stdout);
  return { sync, compare };
}

/** Its status says that it ran for an hour, or for no time at all. */
async function finish(name: string, runMs: number) {
  const [{ lastTransitionTime }] = (await source.get(job(name))).status.conditions;
  const terminated = { exitCode: 0, finishedAt: new Date(Date.parse(lastTransitionTime) + runMs).toISOString() };
  const container = { name: job(name).spec.containers[0].name, image: 'x', imageID: '', ready: false, restartCount: 0 };
  await source.patchStatus(job(name), {
    phase: 'Succeeded',
    containerStatuses: [{ ...container, state: { terminated } }],
  });
}

/** As if the copy had been placed so much earlier. */
async function age(name: string, ms: number) {
  const started = new Date(Date.parse(noteOn(await target.get(job(name)), 'started')) - ms).toISOString();
  await target.patch(job(name), { metadata: { annotations: { 'kube-syncer/started': started } } });
}

const places = async () =>
  Object.values(await podsIn(target)).map(
    (pod: Json) => `${pod.metadata.name} ${pod.spec.nodeName} ${pod.status.phase}`,
  );

test('jobs that have ended in the source wait their turn and then run for their time, over several windows', async () => {
  const { sync, compare } = await setUp('a', 'b', 'c');
  for (const name of ['b', 'c']) await finish(name, HOUR_MS);
  await source.delete(job('b'));
  const { status } = await sync.inStep();
  expect(status.notes).toContainEqual(expect.stringContaining('pods: 2 that have ended in the source still wait'));
  expect(await compare()).toMatchObject({ reference: { nodesInUse: 1 }, candidate: { unschedulable: 2 } });

  await finish('a', 0);
  await sync.inStep();
  await nodeOf(target, job('b'));
  await sync.inStep();
  expect(await places()).toEqual(['a n1 Succeeded', 'b n1 Pending', 'c undefined Pending']);
  expect(await sync.diff()).toEqual([]);

  await age('b', HOUR_MS);
  expect(await sync.diff()).toMatchObject([{ key: 'shop/b', result: 'deleted' }]);
  await sync.during(async () => {
    await soon(async () => noteOn(await target.get(job('c')), 'started') !== undefined);
  });
  // The window's own timer ends this one.
  await age('c', HOUR_MS - 1500);
  await sync.during(() => soon(async () => (await target.get(job('c'))).status.phase === 'Succeeded'));
  expect(await places()).toEqual(['a n1 Succeeded', 'c n1 Succeeded']);
  expect((await sync.status())?.notes.join()).not.toContain('still wait');
  expect(await compare()).toMatchObject({
    candidate: { unschedulable: 0, gone: { pods: 3 }, runTimes: { cutShort: 0 } },
  });
});

test('a delayed job keeps its Namespace, comes back when it is lost, and is reported when it is ended late', async () => {
  const { sync, compare } = await setUp('a', 'b');
  await finish('a', 0);
  await finish('b', HOUR_MS);
  await source.delete(job('b'));
  await sync.during(async () => {
    await soon(async () => noteOn(await target.get(job('b')), 'started') !== undefined);
    const { uid } = (await target.get(job('b'))).metadata;
    await target.raw('DELETE', '/api/v1/namespaces/shop/pods/b');
    await soon(async () => {
      const copy = await target.get(job('b'));
      return copy.metadata.uid !== uid && noteOn(copy, 'started') !== undefined;
    });
  });

  await source.raw('DELETE', '/api/v1/namespaces/shop/pods/a');
  const [namespace, account] = namespaceForPods('shop');
  await source.delete(account);
  await source.delete(namespace);
  await source.raw('PUT', '/api/v1/namespaces/shop/finalize', { ...(await source.get(namespace)), spec: {} });
  await sync.inStep();
  await sync.inStep();
  expect(await places()).toEqual(['b n1 Pending']);

  await age('b', 2 * HOUR_MS);
  await sync.inStep();
  expect(await target.find(namespace)).toBeUndefined();
  await source.createAll(namespaceForPods('shop'), job('later'));
  await sync.inStep();
  expect(await compare()).toMatchObject({ candidate: { displaced: 1, runTimes: { cutShort: 0, overran: 1 } } });
});
