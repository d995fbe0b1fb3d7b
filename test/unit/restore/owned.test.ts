import { expect, test } from 'vitest';
import { recordingOf, START, saved } from '../../cluster/record/helpers.ts';
import { configMap, deployment, type Json, ownerReference, secret, service, widget } from '../../local/index.ts';
import { exported } from './support.ts';

const ownedBy = (owner: Json) => ({ metadata: { ownerReferences: [ownerReference(owner)] } });

async function namesExported(...objects: Json[]) {
  const { manifests } = await exported(saved(recordingOf(objects.map((each) => [0, 'Add', each]))), { at: START }, {});
  return manifests.map(({ object: { kind, metadata } }) => `${kind} ${metadata.name}`).sort();
}

test('what a workload controls, but would not make again, is exported with it', async () => {
  const [flink, database] = [deployment('shop/flink'), widget('shop/database')];
  const tied = [configMap, secret, service].map((build) => build('shop/flink', ownedBy(flink)));
  expect(await namesExported(flink, ...tied, database, configMap('shop/made', ownedBy(database)))).toEqual([
    'ConfigMap flink',
    'Deployment flink',
    'Secret flink',
    'Service flink',
    'Widget database',
  ]);
});

test('it is left out with a workload that an operator makes', async () => {
  const cluster = widget('shop/cluster');
  const flink = deployment('shop/flink', ownedBy(cluster));
  expect(await namesExported(cluster, flink, configMap('shop/flink', ownedBy(flink)))).toEqual(['Widget cluster']);
});
