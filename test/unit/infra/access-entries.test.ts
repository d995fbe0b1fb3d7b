import { CfnParameter, Stack } from 'aws-cdk-lib';
import { CfnCluster } from 'aws-cdk-lib/aws-eks';
import { beforeAll, expect, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { buildFunctions, synth } from './synth.ts';

beforeAll(buildFunctions);

const standby = (stack, source, target) =>
  new KubeSyncer(stack, 'Syncer', { syncs: [{ name: 'a', source, target, profile: 'standby' }], accessEntries: true });

/** The name of the cluster in one instance of a stack class. */
function clusterIn(beside: Stack, id: string) {
  const stack = new Stack(beside.node.root, id, { env: { account: beside.account, region: beside.region } });
  const roleArn = 'arn:aws:iam::111122223333:role/eks';
  return new CfnCluster(stack, 'Cluster', { roleArn, resourcesVpcConfig: { subnetIds: ['a', 'b'] } }).ref;
}

// The ids are those of the first release. EKS refuses an entry under a new id while the old one exists.

test('an entry keeps its id, for a name and for a token', () => {
  const assembly = synth((stack) =>
    standby(stack, { eks: 'prod' }, { eks: new CfnParameter(stack, 'Target').valueAsString }),
  );
  expect(assembly.all('AWS::EKS::AccessEntry').map(({ id }) => id)).toEqual([
    'SyncerAccessEntry4120bf0e6F929586',
    'SyncerAccessEntry818ac1944B40EE0C',
  ]);
});

test('two clusters from two instances of one stack class get an entry each, and the first keeps its id', () => {
  const assembly = synth((stack) => standby(stack, { eks: clusterIn(stack, 'Prod') }, { eks: clusterIn(stack, 'Dr') }));
  const from = (stack: string) => ({ 'Fn::ImportValue': expect.stringMatching(`^${stack}:`) });
  expect(assembly.all('AWS::EKS::AccessEntry')).toMatchObject([
    { id: 'SyncerAccessEntryba582efbA606B699', ClusterName: from('Prod'), KubernetesGroups: ['kube-syncer-source'] },
    { ClusterName: from('Dr'), KubernetesGroups: ['kube-syncer-target'] },
  ]);
});

test('clusters that name their regions need a stack that names its own', () => {
  const sides = [
    { eks: 'prod', region: 'us-west-2' },
    { eks: 'prod', region: 'us-east-1' },
  ] as const;
  expect(() => synth((stack) => standby(new Stack(stack.node.root, 'Anywhere'), ...sides))).toThrow(
    /sync a: its source: it names a region and the stack does not.*give the stack an env/,
  );
  const assembly = synth((stack) => standby(stack, ...sides));
  expect(assembly.all('AWS::EKS::AccessEntry')).toMatchObject([{ KubernetesGroups: ['kube-syncer-target'] }]);
});
