import { expect, test } from 'vitest';
import { Capacity } from '../../../lib/readiness/capacity.ts';
import { demandsOf, judgeFit, noteUnsummable } from '../../../lib/readiness/fit.ts';
import { judgeQuota } from '../../../lib/readiness/quotas.ts';
import { slimPod, workloadOf } from '../../../lib/readiness/workloads.ts';
import type { Json } from '../../local/api.ts';
import { container, deployment, node, pod } from '../../local/builders.ts';

function app(name: string, replicas: number, cpu: string, spec: Json = {}, resource = 'deployments.apps') {
  const object = deployment(`shop/${name}`, {
    spec: { replicas, template: { spec: { containers: [container({ cpu })], ...spec } } },
  });
  const workload: Json = workloadOf(resource, object);
  return { ...workload, pod: slimPod(workload.pod) };
}

function capacityOf(nodes: Json[], pods: Json[] = []) {
  const capacity = new Capacity(false);
  for (const each of nodes) capacity.addNode(each);
  for (const each of pods) capacity.addPod(each);
  return capacity;
}

function misfits(workloads: Json[], nodes: Json[], pods?: Json[]) {
  const capacity = capacityOf(nodes, pods);
  return judgeFit(demandsOf(workloads, capacity), capacity).map(({ key, cause }) => `${key}: ${cause}`);
}

const two = [node('a'), node('b')];
const running = (cpu: string, extra: Json = {}) =>
  pod('shop/p', { spec: { nodeName: 'a', containers: [container({ cpu })], ...extra } });

test('Pods that fill the Nodes exactly fit, and one more thousandth does not', () => {
  expect(misfits([app('x', 2, '5'), app('y', 2, '3')], two)).toEqual([]);
  expect(misfits([app('x', 2, '5'), app('y', 2, '3001m')], two)).toEqual([
    expect.stringMatching(/^\*: .*ask for 16.002 CPU, .* have 16 CPU free. The largest are shop\/x, shop\/y$/),
  ]);
});

test('room that is split over Nodes is no room', () => {
  expect(misfits([app('x', 3, '5')], two)).toEqual([expect.stringMatching(/^shop\/x: only 2 of its 3 Pods/)]);
});

test('workloads that are confined to a pool are summed against that pool', () => {
  const nodeSelector = { 'kubernetes.io/hostname': 'a' };
  expect(
    misfits([app('x', 1, '5', { nodeSelector }), app('y', 1, '5', { nodeSelector, tolerations: [] })], two),
  ).toEqual([expect.stringMatching(/ask for 10 CPU, .* have 8 CPU free/)]);
});

test("DaemonSets and the target's own Pods take their share first, but placeholders and finished Pods do not", () => {
  expect(misfits([app('x', 2, '8'), app('d', 1, '1', {}, 'daemonsets.apps')], two)).toEqual([
    expect.stringMatching(/^shop\/x: only 0 of/),
  ]);
  expect(misfits([app('x', 2, '8')], two, [running('1')])).toEqual([expect.stringMatching(/^shop\/x: only 1 of/)]);
  const done = { ...running('1'), status: { phase: 'Succeeded' } };
  expect(
    misfits([app('x', 2, '8'), app('spare', 9, '8', { priority: -1 })], two, [running('1', { priority: -1 }), done]),
  ).toEqual([]);
});

test('Pods that a workload runs already are not asked for twice', () => {
  const own = running('8');
  Object.assign(own.metadata, {
    labels: { 'pod-template-hash': '5d' },
    ownerReferences: [{ kind: 'ReplicaSet', name: 'x-5d', controller: true }],
  });
  expect(misfits([app('x', 2, '8')], two, [own])).toEqual([]);
});

test('Jobs take turns, a host port takes a Node, and a limit stands for a missing request', () => {
  expect(misfits([app('x', 2, '8'), app('j', 1, '8', {}, 'jobs.batch')], two)).toEqual([]);
  const withPort = { containers: [{ ...container(), ports: [{ containerPort: 80, hostPort: 80 }] }] };
  expect(misfits([app('x', 3, '1', withPort)], two)).toEqual([expect.stringMatching(/only 2 of its 3 .*a host port/)]);
  const gpu = { containers: [{ name: 'a', image: 'a', resources: { limits: { 'nvidia.com/gpu': '1' } } }] };
  expect(misfits([app('x', 1, '1', gpu)], two)).toEqual([expect.stringMatching(/only 0 .* 1 nvidia.com\/gpu/)]);
});

test('taints, cordons, readiness and node affinity each keep a Pod off a Node', () => {
  const nodes = [
    node('tainted', { spec: { taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] } }),
    node('cordoned', { spec: { unschedulable: true } }),
    node('down', { status: { conditions: [{ type: 'Ready', status: 'False' }] } }),
  ];
  expect(misfits([app('x', 1, '1')], nodes)).toEqual([
    expect.stringMatching(/1 with the taint gpu.*1 cordoned; 1 not ready/),
  ]);
  const tolerations = [{ key: 'gpu', value: 'yes' }];
  expect(misfits([app('x', 1, '1', { tolerations })], nodes)).toEqual([]);
  const nodeSelectorTerms = [
    { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'NotIn', values: ['a', 'b'] }] },
  ];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  expect(misfits([app('x', 1, '1', { affinity })], two)).toEqual([
    expect.stringMatching(/2 outside its node affinity/),
  ]);
});

test('sums say what they cannot judge', () => {
  const spread = app('x', 1, '1', { topologySpreadConstraints: [{ whenUnsatisfiable: 'DoNotSchedule' }] });
  expect(noteUnsummable(demandsOf([spread, app('y', 1, '1')], capacityOf(two)))).toMatchObject([
    { severity: 'note', cause: expect.stringMatching(/shop\/x$/) },
  ]);
});

test('a quota is charged for every replica in its scope, beside what is used', () => {
  const limited = {
    containers: [{ name: 'a', image: 'a', resources: { requests: { cpu: '1' }, limits: { cpu: '2' } } }],
  };
  const workloads = [app('x', 3, '1', limited), app('d', 1, '500m', {}, 'daemonsets.apps')];
  const over = (spec: Json, used: Json = {}) =>
    judgeQuota(pod('shop/quota', { spec, status: { used } }), {
      workloads,
      capacity: capacityOf(two),
      created: new Map([['widgets.example.com', 2]]),
    }).map(({ cause }) => cause);
  expect(
    over({ hard: { cpu: '4', 'limits.cpu': '6', 'count/pods': '5', services: '0', 'count/widgets.example.com': '2' } }),
  ).toEqual([]);
  expect(over({ hard: { 'requests.cpu': '4' } }, { 'requests.cpu': '100m' })).toEqual([
    expect.stringMatching(/3.9 CPU left of requests.cpu, .* needs 4 CPU/),
  ]);
  expect(over({ hard: { 'limits.cpu': '5', pods: '4', 'count/widgets.example.com': '1' } })).toHaveLength(3);
  expect(over({ hard: { pods: '0' }, scopes: ['BestEffort'] })).toEqual([]);
  expect(over({ hard: { pods: '0' }, scopes: ['NotTerminating'] })).toHaveLength(1);
});
