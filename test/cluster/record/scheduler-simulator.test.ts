import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  claim,
  container,
  deployment,
  disruptionBudget,
  eventually,
  namespaceForPods,
  node,
  ownerReference,
  pod,
  priorityClass,
  service,
  storageClass,
  tempDir,
  useClusters,
  volume,
} from '../../local/index.ts';
import { ROOT } from '../../local/root.ts';
import { brief, configFile, eventsIn, podsIn, startRecorder, succeeds, textOf } from './helpers.ts';

const { source, target } = await useClusters();

/** Imitates the steps of kube-scheduler-simulator's replayer. The tool itself is not run. */
async function play({ event, resource }) {
  if (event === 'Delete') return target.delete(resource);
  const { uid, generation, resourceVersion, ...metadata } = resource.metadata;
  const object = { ...resource, metadata };
  if (object.kind === 'Pod') {
    if (event === 'Update' && object.spec.nodeName) return;
    object.spec = { ...object.spec, serviceAccountName: undefined, serviceAccount: undefined };
    object.metadata = { ...metadata, ownerReferences: undefined, finalizers: undefined };
  }
  if (object.kind === 'PersistentVolume' && object.status?.phase === 'Bound') {
    const { namespace, name } = object.spec.claimRef;
    object.spec.claimRef.uid = (await target.get(claim(`${namespace}/${name}`))).metadata.uid;
  }
  if (event === 'Update') return target.put(object);
  await target.create(object).catch((error) => error.status === 409 || Promise.reject(error));
}

async function firstRefusal(file: string) {
  for (const event of eventsIn(textOf(file))) {
    const refusal = await play(event).then(
      () => undefined,
      (error) => `${brief(event)}: ${error.message}`,
    );
    if (refusal) return refusal;
  }
}

test("a recording with the manual's settings plays by kube-scheduler-simulator's steps, and a default one does not", async () => {
  const manual = readFileSync(join(ROOT, 'docs/record.md'), 'utf8');
  const settings = parse(/### Playing it in kube-scheduler-simulator.*?```yaml\n(.*?)```/s.exec(manual)[1]);
  await source.createNode(node('n1'));
  await source.createAll(
    namespaceForPods('shop'),
    priorityClass('high'),
    storageClass('fast'),
    service('shop/web'),
    disruptionBudget('shop/web'),
  );
  const owner = await source.create({ ...deployment('shop/web'), kind: 'ReplicaSet' });
  const { metadata } = await source.create(
    claim('shop/data', { spec: { volumeName: 'data', storageClassName: 'fast' } }),
  );
  await source.create(volume('data', { spec: { claimRef: { namespace: 'shop', name: 'data', uid: metadata.uid } } }));
  await source.patchStatus(volume('data'), { phase: 'Bound' });
  const web = (name: string) =>
    pod(`shop/${name}`, {
      metadata: { ownerReferences: [ownerReference(owner)] },
      spec: {
        priorityClassName: 'high',
        containers: [{ ...container(), env: [{ name: 'PASSWORD', value: 'hunter2' }] }],
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
      },
    });
  await source.bind(await source.create(web('old')), 'n1');
  await source.bind(await source.create(web('leaves')), 'n1');

  const [plain, file] = ['default.jsonl', 'prod.jsonl'].map((name) => join(tempDir('recording'), name));
  const config = configFile({
    source: { kubeconfig: source.kubeconfig },
    target: { kubeconfig: target.kubeconfig },
    ...settings,
  });
  const [recorder] = await Promise.all([
    startRecorder([file, '--config', config]),
    succeeds(['record', plain, '--once', '--source', source.kubeconfig]),
  ]);
  await source.create(web('new'));
  await source.patchStatus(web('new'), { conditions: [{ type: 'PodScheduled', status: 'False' }] });
  await source.bind(web('new'), 'n1');
  await source.patch(node('n1'), { spec: { unschedulable: true } });
  await source.patch(disruptionBudget('shop/web'), { spec: { minAvailable: 2 } });
  await source.delete(web('leaves'));
  await eventually(() =>
    expect(eventsIn(textOf(file)).map(brief)).toEqual(expect.arrayContaining(['Delete Pod leaves', 'Update Node n1'])),
  );
  await recorder.stop();

  expect(await firstRefusal(file)).toBeUndefined();
  expect(Object.values(await podsIn(target)).map(({ metadata, spec }) => [metadata.name, spec.nodeName])).toEqual([
    ['new', undefined],
    ['old', 'n1'],
  ]);
  expect((await target.get(volume('data'))).spec.claimRef).toEqual({ namespace: 'shop', name: 'data' });
  expect(await target.list('/apis/apps/v1/replicasets')).toEqual([]);
  expect(await firstRefusal(plain)).toMatch(/^Add Service /);
});
