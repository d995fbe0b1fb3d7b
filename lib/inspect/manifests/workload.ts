import { posix } from 'node:path';
import { shortHash } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { IGNORE } from '../../kube/well-known.ts';
import { CONFIG_FILE, CONFIG_FOLDER, type PodConfig, SECRET_FOLDER } from './pod-config.ts';

/** Of the default namespace, and of each object in it. */
export const NAME = 'kube-syncer';
const PORT = 8080;
const LABELS = { 'app.kubernetes.io/name': NAME };
/** A standby of this cluster would otherwise copy the sync itself, and start it at promotion. */
const ANNOTATIONS = { [IGNORE]: 'true' };
/** The `node` user of the image. It must be a number for the kubelet to see that it is not root. */
const USER = 1000;

export interface Workload {
  namespace: string;
  image: string;
  config: PodConfig;
  /** Whether a sync signs in as the ServiceAccount. */
  usesAccount: boolean;
}

export function ownNamespace(): KubeObject {
  const labels = { ...LABELS, 'pod-security.kubernetes.io/enforce': 'restricted' };
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAME, labels, annotations: ANNOTATIONS } };
}

/** The ServiceAccount, the ConfigMap and the Deployment. */
export function workloadObjects(workload: Workload): [KubeObject, KubeObject, KubeObject] {
  const metadata = { name: NAME, namespace: workload.namespace, labels: LABELS, annotations: ANNOTATIONS };
  const spec = {
    replicas: 2,
    // Replicas of two configs would take the lease in turn, and each undo the other's work.
    strategy: { type: 'Recreate' },
    selector: { matchLabels: LABELS },
    template: podTemplate(workload),
  };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: workload.config.files },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec },
  ];
}

function podTemplate({ image, config, usesAccount }: Workload): object {
  const items = [...config.secrets.keys()].map((key) => ({ key, path: key }));
  const secret = {
    name: 'credentials',
    mountPath: SECRET_FOLDER,
    secret: { secretName: NAME, items, defaultMode: 0o440 },
  };
  const volumes = [
    { name: 'config', mountPath: CONFIG_FOLDER, configMap: { name: NAME } },
    ...(items.length > 0 ? [secret] : []),
  ];
  const probe = (path: string): object => ({ httpGet: { path, port: 'metrics' }, timeoutSeconds: 5 });
  const container = {
    name: NAME,
    image,
    command: [NAME],
    args: ['run', '--config', posix.join(CONFIG_FOLDER, CONFIG_FILE), '--wait', '--listen', `:${PORT}`],
    // So that `kubectl exec` finds the config.
    workingDir: CONFIG_FOLDER,
    ports: [{ name: 'metrics', containerPort: PORT }],
    livenessProbe: { ...probe('/healthz'), failureThreshold: 6 },
    readinessProbe: probe('/readyz'),
    // A limit on processor time would only delay the lease's renewal.
    resources: { requests: { cpu: '250m', memory: '512Mi' }, limits: { memory: '1Gi' } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: volumes.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true })),
  };
  const annotations = {
    ...ANNOTATIONS,
    // A process reads its config once, so a new one must make new Pods.
    'kube-syncer/config': shortHash(JSON.stringify(config.files)),
    'prometheus.io/scrape': 'true',
    'prometheus.io/port': String(PORT),
  };
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: LABELS } };
  return {
    metadata: { labels: LABELS, annotations },
    spec: {
      serviceAccountName: NAME,
      automountServiceAccountToken: usesAccount,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: USER,
        runAsGroup: USER,
        fsGroup: USER,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      affinity: {
        podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }] },
      },
      containers: [container],
      volumes: volumes.map(({ mountPath: _, ...volume }) => volume),
    },
  };
}
