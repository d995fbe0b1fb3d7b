// No Kubernetes release that the tests can install serves these kinds. Their fields are those of k8s.io/api.
import { expect, test } from 'vitest';
import { parseSync } from '../../../lib/config/schema.ts';
import { describeResource } from '../../../lib/kube/discovery.ts';
import { POD_RESOURCE } from '../../../lib/kube/well-known.ts';
import { pullsIn } from '../../../lib/plan/needs.ts';
import { planResources } from '../../../lib/plan/resources.ts';
import { profileFor } from '../../../lib/profiles/index.ts';
import { Anonymizer } from '../../../lib/record/anonymize/anonymizer.ts';
import { workloadOf } from '../../../lib/rules/sample.ts';
import { pod } from '../../local/builders.ts';

const sync = parseSync({ name: 'sim', source: { file: 'dump' }, target: { kubeconfig: 'sim' } });
const profile = profileFor(sync);
const pods = { ...POD_RESOURCE, verbs: ['list', 'watch', 'create'] };
const [groups, workloads] = ['PodGroup', 'Workload'].map((kind) =>
  describeResource('scheduling.k8s.io', 'v1alpha2', [], {
    name: `${kind.toLowerCase()}s`,
    kind,
    namespaced: true,
    verbs: pods.verbs,
  }),
);

const object = (kind: string, name: string, spec: object) => ({
  apiVersion: 'scheduling.k8s.io/v1alpha2',
  kind,
  metadata: { name, namespace: 'ml' },
  spec,
});
const schedulingPolicy = { gang: { minCount: 2 } };
const workload = object('Workload', 'secret-model', { podGroupTemplates: [{ name: 'secret-role', schedulingPolicy }] });
const group = object('PodGroup', 'secret-run', {
  podGroupTemplateRef: { workload: { workloadName: 'secret-model', podGroupTemplateName: 'secret-role' } },
  schedulingPolicy,
  disruptionMode: 'PodGroup',
});
const member = (name: string) => pod(`ml/${name}`, { spec: { schedulingGroup: { podGroupName: 'secret-run' } } });
const olderMember = pod('ml/older', { spec: { workloadRef: { name: 'secret-model', podGroup: 'secret-role' } } });

test('native gangs are copied by default where both sides serve them', async () => {
  const serving = (...resources) => ({ resources, unavailable: new Map() });
  const source = serving(pods, groups, workloads);
  const both = await planResources({ sync, profile, source, target: source });
  expect(both.planned.map(({ id }) => id)).toEqual(['pods', groups.id, workloads.id]);
  const { notes } = await planResources({ sync, profile, source, target: serving(pods) });
  expect(notes).toContain(`${groups.id} are not copied: the target does not serve it`);
});

test("a gang's objects go ahead of its Pods, selected or not", () => {
  const before = (resource, body) => pullsIn(profile.rule(resource), body).before;
  expect(before(pods, member('a'))).toContainEqual({ resource: groups.id, namespace: 'ml', name: 'secret-run' });
  for (const needs of [before(groups, group), before(pods, olderMember)])
    expect(needs).toContainEqual({ resource: workloads.id, namespace: 'ml', name: 'secret-model' });
});

test('a sample takes a gang whole', () => {
  expect([member('a'), member('b')].map(workloadOf)).toEqual(['ml/secret-run', 'ml/secret-run']);
});

test('an anonymised gang hangs together, and names nothing', () => {
  const anonymizer = new Anonymizer('key');
  expect([groups, workloads].map((resource) => anonymizer.knows(resource))).toEqual([true, true]);
  const all = [workload, group, member('a'), olderMember].map((each) => anonymizer.object(each));
  const [{ metadata, spec }, { metadata: groupName }] = all;
  const [workloadName, podGroupTemplateName] = [metadata.name, spec.podGroupTemplates[0].name];
  expect(all.slice(1).map((each) => each.spec)).toMatchObject([
    {
      podGroupTemplateRef: { workload: { workloadName, podGroupTemplateName } },
      schedulingPolicy,
      disruptionMode: 'PodGroup',
    },
    { schedulingGroup: { podGroupName: groupName.name } },
    { workloadRef: { name: workloadName, podGroup: podGroupTemplateName } },
  ]);
  expect(JSON.stringify(all)).not.toContain('secret');
});

test('an anonymised Pod keeps the size that it holds', () => {
  const status = {
    conditions: [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }],
    containerStatuses: [{ name: 'app', allocatedResources: { cpu: '50m' } }],
    resources: { requests: { cpu: '1' } },
  };
  const { spec } = new Anonymizer('key').object(pod('a', { spec: { resources: { requests: { cpu: '9' } } }, status }));
  expect([spec.containers[0].resources.requests.cpu, spec.resources.requests.cpu]).toEqual(['50m', '1']);
});
