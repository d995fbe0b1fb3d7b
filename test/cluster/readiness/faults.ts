// Ten faults for `readiness` to find. Each lives in objects of its own, so they can be planted together or alone, beside
// any other workloads. Plant, sync, and check; then mend, sync, and check again.
import {
  claim,
  configMap,
  container,
  crd,
  deployment,
  eventually,
  type Json,
  namespace,
  secret,
  serviceAccount,
  storageClass,
} from '../../local/index.ts';

/** The source and the target, as an admin. The target needs one ready Node of less than 64 CPUs. */
export interface Clusters {
  source: Json;
  target: Json;
}

export interface Fault {
  name: string;
  plant(clusters: Clusters): Promise<unknown>;
  mend(clusters: Clusters): Promise<unknown>;
  /** True for the finding that reports it. */
  matches(finding: Json): boolean;
}

/** The faults' objects are in this namespace, so the sync must select it. */
export const FAULTY = 'faulty';
export const SECRET_VALUE = 'hunter2-never-shown';

const at = (name: string) => `${FAULTY}/${name}`;
const tiny = container({ cpu: '10m' });
const app = (name: string, spec: Json, replicas = 1) =>
  deployment(at(name), { spec: { replicas, template: { spec: { containers: [tiny], ...spec } } } });
const withEnv = (fields: Json) => ({ containers: [{ ...tiny, ...fields }] });
const editPods = (cluster: Json, name: string, spec: Json) =>
  cluster.patch(app(name, {}), { spec: { template: { spec } } });
const problem = (resource: string, key: string, cause: RegExp) => (finding: Json) =>
  finding.severity === 'problem' && finding.resource === resource && finding.key === key && cause.test(finding.cause);

const gadget = {
  apiVersion: 'faults.example.com/v1',
  kind: 'Gadget',
  metadata: { namespace: FAULTY, name: 'unnamed' },
};
const ignored = { metadata: { annotations: { 'kube-syncer/ignore': 'true' } } };
const password = secret(at('db'), { ...ignored, stringData: { password: SECRET_VALUE } });
const settings = configMap(at('settings'), { data: { colour: 'red' } });
const quota = {
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { namespace: FAULTY, name: 'batch' },
  // By its scope, it binds only the one workload that has this class.
  spec: {
    hard: { pods: '2' },
    scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator: 'In', values: ['faulty-batch'] }] },
  },
};
const admission = (kind: string, spec: Json) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind,
  metadata: { name: 'faulty-no-latest' },
  spec,
});
const policy = admission('ValidatingAdmissionPolicy', {
  matchConstraints: {
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
  },
  validations: [
    { expression: "object.spec.containers.all(c, c.image != 'example.com/faulty:latest')", message: 'pin the image' },
  ],
});
const binding = admission('ValidatingAdmissionPolicyBinding', {
  policyName: 'faulty-no-latest',
  validationActions: ['Deny'],
});
const unpinned = { containers: [{ ...tiny, image: 'example.com/faulty:latest' }] };

export const FAULTS: Fault[] = [
  {
    name: 'a custom object that `resources` does not name',
    plant: async ({ source }) => {
      await source.createCrd(crd('gadgets.faults.example.com'));
      await source.create(gadget);
    },
    mend: ({ source }) => source.delete(gadget),
    matches: problem('gadgets.faults.example.com', at('unnamed'), /"resources" does not name/),
  },
  {
    name: 'a Secret that is left out',
    plant: ({ source }) =>
      source.createAll(password, app('needs-secret', withEnv({ envFrom: [{ secretRef: { name: 'db' } }] }))),
    mend: ({ source }) => source.patch(password, { metadata: { annotations: null } }),
    matches: problem('deployments.apps', at('needs-secret'), /needs secrets faulty\/db.*kube-syncer\/ignore/),
  },
  {
    name: 'a key that its ConfigMap lacks',
    plant: ({ source }) => {
      const env = [{ name: 'SIZE', valueFrom: { configMapKeyRef: { name: 'settings', key: 'size' } } }];
      return source.createAll(settings, app('needs-key', withEnv({ env })));
    },
    mend: ({ source }) => source.patch(settings, { data: { size: 'large' } }),
    matches: problem('deployments.apps', at('needs-key'), /the key size of configmaps faulty\/settings/),
  },
  {
    name: 'a ServiceAccount that does not exist',
    plant: ({ source }) => source.create(app('needs-account', { serviceAccountName: 'robot' })),
    mend: ({ source }) => source.create(serviceAccount(at('robot'))),
    matches: problem('deployments.apps', at('needs-account'), /needs serviceaccounts faulty\/robot/),
  },
  {
    name: 'a claim whose class the target lacks',
    plant: ({ source }) =>
      source.createAll(
        claim(at('data'), { spec: { storageClassName: 'faulty-fast' } }),
        app('needs-class', { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] }),
      ),
    mend: ({ target }) => target.create(storageClass('faulty-fast')),
    matches: problem('persistentvolumeclaims', at('data'), /needs storageclasses\S+ faulty-fast/),
  },
  {
    name: "a policy of the target's that refuses a Pod",
    plant: async ({ source, target }) => {
      await Promise.all([source.create(app('unpinned', unpinned)), target.createAll(policy, binding)]);
      await untilPolicyHolds(target);
    },
    mend: ({ source }) => editPods(source, 'unpinned', { containers: [tiny] }),
    matches: problem('deployments.apps', at('unpinned'), /would refuse its Pods.*pin the image/),
  },
  {
    name: 'a quota with room for one replica, but not for all',
    plant: ({ source }) =>
      source.createAll(
        { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'faulty-batch' }, value: 10 },
        quota,
        app('over-quota', { priorityClassName: 'faulty-batch' }, 3),
      ),
    mend: ({ source }) => source.patch(quota, { spec: { hard: { pods: '3' } } }),
    matches: problem('resourcequotas', at('batch'), /has 2 pods left of pods, and promotion needs 3 pods/),
  },
  {
    name: 'a nodeSelector that no Node meets',
    plant: ({ source }) => source.create(app('zoned', { nodeSelector: { zone: 'east-1a' } })),
    mend: ({ source }) => editPods(source, 'zoned', { nodeSelector: null }),
    matches: problem('deployments.apps', at('zoned'), /fit no Node.*zone=east-1a/),
  },
  {
    name: 'a Pod that is larger than any Node',
    plant: ({ source }) => source.create(app('huge', { containers: [container({ cpu: '64' })] })),
    mend: ({ source }) => editPods(source, 'huge', { containers: [tiny] }),
    matches: problem('deployments.apps', at('huge'), /only 0 of its 1 Pods would fit.*64 CPU/),
  },
  {
    name: "an object that is parked behind one of the target's own",
    plant: async ({ source, target }) => {
      await source.create(configMap(at('taken'), { data: { from: 'source' } }));
      await target.create(configMap(at('taken'), { data: { from: 'target' } }));
    },
    mend: ({ target }) => target.delete(configMap(at('taken'))),
    matches: problem('configmaps', at('taken'), /it is parked/),
  },
];

/** An API server takes a moment to load a new policy. */
function untilPolicyHolds(target: Json) {
  const probe = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'probe' }, spec: unpinned };
  return eventually(async () => {
    const { text } = await target.raw('POST', `/api/v1/namespaces/${FAULTY}/pods?dryRun=All`, probe);
    return /pin the image/.test(text);
  });
}

export async function plantFaults(clusters: Clusters, faults = FAULTS): Promise<void> {
  for (const cluster of [clusters.source, clusters.target]) {
    await cluster.create(namespace(FAULTY));
    // A controller manager may be quicker.
    await cluster.create(serviceAccount(at('default'))).catch(() => cluster.get(serviceAccount(at('default'))));
  }
  await Promise.all(faults.map((fault) => fault.plant(clusters)));
}

export async function mendFaults(clusters: Clusters, faults = FAULTS): Promise<void> {
  await Promise.all(faults.map((fault) => fault.mend(clusters)));
}

/** The names of the faults that no finding reports. */
export function unreported(findings: Json[], faults = FAULTS): string[] {
  return faults.filter((fault) => !findings.some(fault.matches)).map(({ name }) => name);
}
