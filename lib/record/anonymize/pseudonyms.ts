import { createHmac } from 'node:crypto';
import { uidFrom } from '../../sources/catalog.ts';

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

/** Names that the API server or the scheduler itself acts on. They are the same in every cluster. */
const builtIn = words(`
  default kube-system kube-public kube-node-lease kubernetes default-scheduler system-node-critical
  system-cluster-critical metadata.name true false yes linux windows amd64 arm64
  cpu memory pods storage ephemeral-storage nvidia.com/gpu amd.com/gpu gpu.intel.com/i915 gpu.intel.com/xe
  google.com/tpu aws.amazon.com/neuron aws.amazon.com/neuroncore vpc.amazonaws.com/pod-eni
  kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch kubernetes.io/metadata.name kubernetes.io/no-provisioner
  beta.kubernetes.io/os beta.kubernetes.io/arch beta.kubernetes.io/instance-type node.kubernetes.io/instance-type
  topology.kubernetes.io/zone topology.kubernetes.io/region
  failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region
  node-role.kubernetes.io/control-plane node.kubernetes.io/not-ready node.kubernetes.io/unreachable
  node.kubernetes.io/unschedulable node.kubernetes.io/memory-pressure node.kubernetes.io/disk-pressure
  node.kubernetes.io/pid-pressure node.kubernetes.io/network-unavailable
  pod-template-hash controller-revision-hash scheduling.x-k8s.io/pod-group
`);
/** Kubernetes' own kinds and conditions. A custom one may well carry a company's or a product's name. */
const standardTerms = words(`
  Node Namespace Pod ReplicationController ReplicaSet Deployment StatefulSet DaemonSet Job CronJob Service Secret ConfigMap
  PersistentVolume PersistentVolumeClaim VolumeSnapshot ResourceClaim PodGroup Workload Managed Shared Dedicated
  PodScheduled Initialized Ready ContainersReady PodReadyToStartContainers DisruptionTarget PodResizePending
  PodResizeInProgress MemoryPressure DiskPressure PIDPressure NetworkUnavailable Resizing FileSystemResizePending
`);
const standardResource = /^(hugepages-\d+[KMG]i|nvidia\.com\/mig-\d+g\.\d+gb)$/;
/** The scheduler orders numbers for Gt and Lt. Longer ones are account numbers rather than sizes. */
const smallInteger = /^\d{1,9}$/;
const ALPHABET = 'abcdefghijklmnopqrstuvwxyz234567';

/** Keyed replacements: equal texts get equal ones, wherever they stand, so every reference and selector still holds. */
export class Pseudonyms {
  readonly #key: string;
  readonly #cache = new Map<string, string>();

  constructor(key: string) {
    this.#key = key;
  }

  /** Valid as a name, label key, label value and port name. `prefix/name` keeps its slash. */
  of(text: string): string {
    if (text === '' || builtIn.has(text) || smallInteger.test(text) || standardResource.test(text)) return text;
    const parts = text.split('/');
    return parts.length === 2 ? parts.map((part) => this.#token(part)).join('/') : this.#token(text);
  }

  /** The name of a kind or a condition, which begins with a capital. */
  term(text: string): string {
    return standardTerms.has(text) ? text : `X${this.#token(text).slice(1)}`;
  }

  uid(text: string): string {
    return uidFrom(this.#token(text));
  }

  path(text: string): string {
    return `/${this.#token(text)}`;
  }

  /** The scheduler matches a Pod's images with a node's after adding `:latest`, and adds nothing where there is a tag. */
  image(text: string): string {
    const tagged = text.lastIndexOf(':') > text.lastIndexOf('/') ? text : `${text}:latest`;
    return `${this.#token(tagged)}:1`;
  }

  address(text: string): string {
    return text === '' || text === '0.0.0.0' ? text : `10.${this.#digest(text).subarray(0, 3).join('.')}`;
  }

  #digest(text: string): Buffer {
    return createHmac('sha256', this.#key).update(text).digest();
  }

  #token(text: string): string {
    let token = this.#cache.get(text);
    if (token) return token;
    token = `x${Array.from(this.#digest(text).subarray(0, 14), (byte) => ALPHABET[byte % 32]).join('')}`;
    if (this.#cache.size >= 10_000) this.#cache.clear();
    this.#cache.set(text, token);
    return token;
  }
}
