// One realistic object of every built-in kind that a profile copies, in an order in which they can be created.
import {
  claim,
  configMap,
  crd,
  deployment,
  disruptionBudget,
  type Json,
  makeCertificates,
  merge,
  namespace,
  node,
  pod,
  priorityClass,
  secret,
  service,
  serviceAccount,
  storageClass,
  volume,
} from '../../local/index.ts';
import {
  autoscaler,
  base64,
  binding,
  claimTemplate,
  completed,
  cronJob,
  daemonSet,
  ingress,
  job,
  object,
  replicaSet,
  role,
  selecting,
  statefulSet,
  template,
} from './builders.ts';

export interface KindCase {
  object: Json;
  /** A merge patch that the server accepts. Every case also gets a new label. */
  update?: Json;
  /** Merged into a new object of the same name, it changes an immutable field. */
  immutable?: Json;
  /** Dotted paths where a copy may differ from the source: in both profiles, or in one. */
  differs?: string[];
  mirror?: string[];
  standby?: string[];
}

const TIME = '2024-05-06T07:08:09Z';
const image2 = { containers: [{ name: 'app', image: 'example.com/app:2' }] };
const rollout = { spec: { template: { spec: image2 } } };
const reselected = { spec: selecting('other') };
const admission = 'admissionregistration.k8s.io/v1';
const flowControl = 'flowcontrol.apiserver.k8s.io/v1';
const devices = (count: number) => ({
  devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu', count } }] },
});
const onGadgets = { apiGroups: ['none.example.com'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['x'] };
const webhooks = (timeoutSeconds: number) => ({
  webhooks: [
    {
      name: 'check.example.com',
      clientConfig: { service: { namespace: 'shop', name: 'hook' } },
      rules: [onGadgets],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      timeoutSeconds,
    },
  ],
});
const jobUid = ['controller-uid', 'batch.kubernetes.io/controller-uid'];

export const KINDS: Record<string, KindCase> = {
  namespaces: { object: namespace('shop', { metadata: { labels: { team: 'a' } } }) },
  'customresourcedefinitions.apiextensions.k8s.io': {
    object: crd('widgets.example.com'),
    update: { spec: { names: { shortNames: ['wd'] } } },
    mirror: ['status'],
  },
  'priorityclasses.scheduling.k8s.io': {
    object: priorityClass('high'),
    update: { description: 'for the shop' },
    immutable: { value: 2000 },
  },
  'runtimeclasses.node.k8s.io': {
    object: object('node.k8s.io/v1', 'RuntimeClass', 'sandbox', { handler: 'runsc' }),
    update: { overhead: { podFixed: { cpu: '10m' } } },
    immutable: { handler: 'kata' },
  },
  'storageclasses.storage.k8s.io': {
    object: storageClass('fast', { parameters: { type: 'ssd' } }),
    update: { allowVolumeExpansion: true },
    immutable: { parameters: { type: 'nvme' }, reclaimPolicy: 'Retain', volumeBindingMode: 'WaitForFirstConsumer' },
  },
  'volumeattributesclasses.storage.k8s.io': {
    object: object('storage.k8s.io/v1', 'VolumeAttributesClass', 'gold', {
      driverName: 'csi.example.com',
      parameters: { iops: '3000' },
    }),
    immutable: { parameters: { iops: '6000' } },
  },
  'ingressclasses.networking.k8s.io': {
    object: object('networking.k8s.io/v1', 'IngressClass', 'edge', { spec: { controller: 'example.com/edge' } }),
    immutable: { spec: { controller: 'example.com/other' } },
  },
  'deviceclasses.resource.k8s.io': {
    object: object('resource.k8s.io/v1', 'DeviceClass', 'gpu', { spec: {} }),
    update: { spec: { selectors: [{ cel: { expression: 'device.driver == "gpu.example.com"' } }] } },
  },
  nodes: {
    object: node('n1', { spec: { providerID: 'example://n1' } }),
    update: { spec: { unschedulable: true } },
    immutable: { spec: { providerID: 'example://n2' } },
  },
  'csidrivers.storage.k8s.io': {
    object: object('storage.k8s.io/v1', 'CSIDriver', 'csi.example.com', { spec: { attachRequired: true } }),
    update: { spec: { storageCapacity: true } },
    immutable: { spec: { attachRequired: false } },
  },
  'csinodes.storage.k8s.io': {
    object: object('storage.k8s.io/v1', 'CSINode', 'n1', {
      spec: { drivers: [{ name: 'a.example.com', nodeID: '1' }] },
    }),
    immutable: { spec: { drivers: [{ name: 'a.example.com', nodeID: '2' }] } },
  },
  'csistoragecapacities.storage.k8s.io': {
    object: object('storage.k8s.io/v1', 'CSIStorageCapacity', 'shop/a', { storageClassName: 'fast', capacity: '1Ti' }),
    update: { capacity: '900Gi' },
    immutable: { storageClassName: 'slow' },
  },
  'resourceslices.resource.k8s.io': {
    object: object('resource.k8s.io/v1', 'ResourceSlice', 'n1-gpu', {
      spec: { driver: 'gpu.example.com', nodeName: 'n1', pool: { name: 'n1', generation: 1, resourceSliceCount: 1 } },
    }),
    update: { spec: { devices: [{ name: 'gpu-0' }] } },
    immutable: { spec: { driver: 'tpu.example.com' } },
  },
  serviceaccounts: {
    object: serviceAccount('shop/web', { imagePullSecrets: [{ name: 'registry' }] }),
    update: { imagePullSecrets: [{ name: 'mirror' }], automountServiceAccountToken: false },
  },
  configmaps: {
    object: configMap('shop/settings', { data: { a: '1', b: '2' }, binaryData: { c: 'AAEC' } }),
    update: { data: { a: null, b: '3' }, immutable: true },
    immutable: { data: { a: '4' } },
  },
  secrets: {
    object: secret('shop/password', { data: { password: base64('one') } }),
    update: { data: { password: base64('two') } },
    immutable: { type: 'example.com/password' },
  },
  persistentvolumes: {
    object: volume('disk', { spec: { persistentVolumeReclaimPolicy: 'Delete' }, status: { phase: 'Available' } }),
    update: { spec: { capacity: { storage: '2Gi' } } },
    standby: ['spec.persistentVolumeReclaimPolicy'],
  },
  persistentvolumeclaims: { object: claim('shop/data', { spec: { storageClassName: 'fast' } }) },
  'volumeattachments.storage.k8s.io': {
    object: object('storage.k8s.io/v1', 'VolumeAttachment', 'disk-n1', {
      spec: { attacher: 'csi.example.com', nodeName: 'n1', source: { persistentVolumeName: 'disk' } },
      status: { attached: true },
    }),
    immutable: { spec: { nodeName: 'n2' } },
  },
  'resourceclaims.resource.k8s.io': {
    object: object('resource.k8s.io/v1', 'ResourceClaim', 'shop/gpu', { spec: devices(1) }),
    immutable: { spec: devices(2) },
  },
  'resourceclaimtemplates.resource.k8s.io': {
    object: object('resource.k8s.io/v1', 'ResourceClaimTemplate', 'shop/gpu', { spec: { spec: devices(1) } }),
    immutable: { spec: { spec: devices(2) } },
  },
  pods: {
    object: pod('shop/tool', {
      spec: { serviceAccountName: 'web', nodeName: 'n1' },
      status: { phase: 'Running', podIP: '10.9.0.4', startTime: TIME },
    }),
    update: { spec: { activeDeadlineSeconds: 600 } },
    immutable: { spec: { restartPolicy: 'Never' } },
    standby: ['spec.nodeName', 'spec.schedulingGates'],
  },
  podtemplates: {
    object: object('v1', 'PodTemplate', 'shop/base', { template: template('base') }),
    update: { template: { spec: image2 } },
  },
  replicationcontrollers: {
    object: object('v1', 'ReplicationController', 'shop/old', {
      spec: { replicas: 2, selector: { app: 'old' }, template: template('old') },
      status: { replicas: 2 },
    }),
    update: rollout,
    standby: ['spec.replicas'],
  },
  'deployments.apps': {
    object: deployment('shop/web', { spec: { replicas: 3 }, status: { replicas: 3, readyReplicas: 2 } }),
    update: merge(rollout, { spec: { strategy: { type: 'Recreate', rollingUpdate: null } } }),
    immutable: reselected,
    standby: ['spec.replicas'],
  },
  'replicasets.apps': {
    object: replicaSet('shop/bare', { status: { replicas: 2 } }),
    update: rollout,
    immutable: reselected,
    standby: ['spec.replicas'],
  },
  'statefulsets.apps': {
    object: statefulSet('shop/db', { status: { replicas: 2, currentRevision: 'db-1' } }),
    update: rollout,
    immutable: { spec: { volumeClaimTemplates: [claimTemplate('2Gi')] } },
    standby: ['spec.replicas'],
  },
  'daemonsets.apps': {
    object: daemonSet('shop/agent', { status: { desiredNumberScheduled: 1 } }),
    update: rollout,
    immutable: reselected,
    standby: ['spec.template.spec.nodeSelector'],
  },
  'controllerrevisions.apps': {
    object: object('apps/v1', 'ControllerRevision', 'shop/db-1', { revision: 1, data: { spec: { a: 1 } } }),
    update: { revision: 2 },
    immutable: { data: { spec: { a: 2 } } },
  },
  'jobs.batch': {
    object: job('shop/migrate', { status: completed }),
    update: { spec: { ttlSecondsAfterFinished: 600 } },
    immutable: rollout,
    differs: ['spec.selector', ...jobUid.flatMap((key) => [`spec.template.metadata.labels.${key}`, `labels.${key}`])],
    standby: ['spec.suspend', 'spec.ttlSecondsAfterFinished'],
  },
  'cronjobs.batch': {
    object: cronJob('shop/report', { status: { lastScheduleTime: TIME } }),
    update: { spec: { schedule: '0 4 * * *', timeZone: 'Etc/UTC' } },
    standby: ['spec.suspend'],
  },
  'horizontalpodautoscalers.autoscaling': {
    object: merge(autoscaler('shop/web'), { status: { currentReplicas: 3, desiredReplicas: 4 } }),
    update: { spec: { maxReplicas: 20 } },
  },
  'poddisruptionbudgets.policy': {
    object: disruptionBudget('shop/web', { status: { disruptionsAllowed: 2, currentHealthy: 3 } }),
    update: { spec: { minAvailable: null, maxUnavailable: '10%' } },
  },
  services: {
    object: service('shop/web', { status: { conditions: [] } }),
    update: { spec: { type: 'NodePort', ports: [{ name: 'https', port: 443, nodePort: 30043 }] } },
    immutable: { spec: { clusterIP: 'None' } },
    differs: ['spec.clusterIP', 'spec.clusterIPs'],
  },
  endpoints: {
    object: object('v1', 'Endpoints', 'shop/legacy', { subsets: [{ addresses: [{ ip: '192.0.2.1' }] }] }),
    update: { subsets: [{ addresses: [{ ip: '192.0.2.2' }], ports: [{ port: 5432 }] }] },
  },
  'endpointslices.discovery.k8s.io': {
    object: object('discovery.k8s.io/v1', 'EndpointSlice', 'shop/legacy', {
      addressType: 'IPv4',
      endpoints: [{ addresses: ['192.0.2.1'] }],
    }),
    update: { ports: [{ port: 5432 }] },
    immutable: { addressType: 'IPv6', endpoints: [{ addresses: ['2001:db8::1'] }] },
  },
  'ingresses.networking.k8s.io': {
    standby: ['annotations.external-dns'],
    object: ingress('shop/web', { status: { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } } }),
    update: { spec: { ingressClassName: 'edge', tls: [{ secretName: 'password' }] } },
  },
  'networkpolicies.networking.k8s.io': {
    object: object('networking.k8s.io/v1', 'NetworkPolicy', 'shop/web', {
      spec: { podSelector: {}, ingress: [{ from: [{ podSelector: { matchLabels: { app: 'edge' } } }] }] },
    }),
    update: { spec: { ingress: [{ from: [{ ipBlock: { cidr: '192.0.2.0/24' } }], ports: [{ port: 80 }] }] } },
  },
  'roles.rbac.authorization.k8s.io': { object: role('shop/reader'), update: { rules: [] } },
  'clusterroles.rbac.authorization.k8s.io': { object: role('reader'), update: { rules: [] } },
  'rolebindings.rbac.authorization.k8s.io': {
    object: binding('shop/web', 'reader'),
    update: { subjects: [{ kind: 'User', name: 'carol' }] },
    immutable: { roleRef: { name: 'writer' } },
  },
  'clusterrolebindings.rbac.authorization.k8s.io': {
    object: binding('web', 'reader'),
    update: { subjects: null },
    immutable: { roleRef: { name: 'view' } },
  },
  limitranges: {
    object: object('v1', 'LimitRange', 'shop/limits', {
      spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '1Ti' } }] },
    }),
    update: { spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '2Ti' } }] } },
  },
  resourcequotas: {
    object: object('v1', 'ResourceQuota', 'shop/quota', {
      spec: { hard: { pods: '10' }, scopes: ['BestEffort'] },
      status: { hard: { pods: '10' }, used: { pods: '1' } },
    }),
    update: { spec: { hard: { pods: '20' } } },
    immutable: { spec: { scopes: ['NotBestEffort'] } },
    mirror: ['status.hard'],
  },
  'leases.coordination.k8s.io': {
    object: object('coordination.k8s.io/v1', 'Lease', 'shop/leader', {
      spec: { holderIdentity: 'a', renewTime: '2024-05-06T07:08:09.123456Z' },
    }),
    update: { spec: { holderIdentity: 'b' } },
  },
  events: {
    object: object('v1', 'Event', 'shop/tool.1', {
      involvedObject: { kind: 'Pod', namespace: 'shop', name: 'tool' },
      reason: 'Pulled',
      count: 1,
    }),
    update: { count: 2 },
  },
  'validatingwebhookconfigurations.admissionregistration.k8s.io': {
    object: object(admission, 'ValidatingWebhookConfiguration', 'check', webhooks(5)),
    update: webhooks(6),
  },
  'mutatingwebhookconfigurations.admissionregistration.k8s.io': {
    object: object(admission, 'MutatingWebhookConfiguration', 'change', webhooks(5)),
    update: webhooks(6),
  },
  'validatingadmissionpolicies.admissionregistration.k8s.io': {
    object: object(admission, 'ValidatingAdmissionPolicy', 'check', {
      spec: { matchConstraints: { resourceRules: [onGadgets] }, validations: [{ expression: 'true' }] },
    }),
    update: { spec: { failurePolicy: 'Ignore' } },
  },
  'validatingadmissionpolicybindings.admissionregistration.k8s.io': {
    object: object(admission, 'ValidatingAdmissionPolicyBinding', 'check', {
      spec: { policyName: 'check', validationActions: ['Warn'] },
    }),
    update: { spec: { validationActions: ['Audit'] } },
  },
  'prioritylevelconfigurations.flowcontrol.apiserver.k8s.io': {
    object: object(flowControl, 'PriorityLevelConfiguration', 'shop', {
      spec: { type: 'Limited', limited: { limitResponse: { type: 'Reject' } } },
    }),
    update: { spec: { limited: { nominalConcurrencyShares: 5 } } },
    mirror: ['status'],
  },
  'flowschemas.flowcontrol.apiserver.k8s.io': {
    object: object(flowControl, 'FlowSchema', 'shop', { spec: { priorityLevelConfiguration: { name: 'shop' } } }),
    update: { spec: { matchingPrecedence: 500 } },
    mirror: ['status'],
  },
};

/** Kinds that a server has only where they are switched on. */
export const PREVIEW_KINDS: Record<string, Json> = {
  'clustertrustbundles.certificates.k8s.io': object('certificates.k8s.io/v1beta1', 'ClusterTrustBundle', 'roots', {
    spec: { trustBundle: (await makeCertificates()).ca.cert },
  }),
  'devicetaintrules.resource.k8s.io': object('resource.k8s.io/v1alpha3', 'DeviceTaintRule', 'broken', {
    spec: { deviceSelector: { driver: 'gpu.example.com' }, taint: { key: 'broken', effect: 'NoSchedule' } },
  }),
};
