import { hash } from 'node:crypto';
import { messageOf, Outage, SyncError } from '../base/errors.ts';
import { type Cluster, hasCode, unlessCode } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { coreResource, IGNORE, NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import type { Store, Stored } from './store.ts';

const CONFIG_MAPS = coreResource('ConfigMap', { namespaced: true });

/** Marks the ConfigMaps that hold state, so that people can list them. */
const STATE_LABEL = 'kube-syncer/state';
// Three tries fit inside a lease.
const TIMEOUT_MS = 5000;

type Data = Partial<Record<'key' | 'value' | 'token' | 'checksum', string>>;

const checksumOf = (key: string, { token, value }: Stored): string =>
  hash('sha256', JSON.stringify([key, token, value]));

/** A name that people can read. Its hash keeps apart the keys that a name cannot spell, such as `a` and `A`. */
function nameFor(key: string): string {
  const words = key.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return ['kube-syncer', ...words, hash('sha256', key).slice(0, 8)].join('-');
}

/** Whether any sync keeps its state in this namespace. False where its ConfigMaps may not be listed. */
export async function holdsState(cluster: Cluster, namespace: string, signal?: AbortSignal): Promise<boolean> {
  const query = { namespace, labelSelector: STATE_LABEL, metadataOnly: true, limit: 1, signal };
  return (await unlessCode(listObjects(cluster, CONFIG_MAPS, query).next(), 403))?.done === false;
}

/** One ConfigMap for each record, in a sync's target. A write names the resourceVersion at which it read the token. */
export class ConfigMapStore implements Store {
  readonly location: string;
  readonly #namespace: string;
  readonly #connect: () => Promise<Cluster>;
  #cluster?: Promise<Cluster>;
  #isNamespaceChecked = false;

  /** `connect` is called at the first request, and again after the credentials or the address have failed. */
  constructor(namespace: string, connect: () => Promise<Cluster>) {
    this.location = `configmap://${namespace}`;
    this.#namespace = namespace;
    this.#connect = connect;
  }

  get(key: string): Promise<Stored | undefined> {
    return this.#ask(async (cluster, signal) => (await this.#read(cluster, key, signal))?.stored);
  }

  put(key: string, next: Stored, expected: string | undefined): Promise<boolean> {
    const data: Data = { key, value: next.value, token: next.token, checksum: checksumOf(key, next) };
    return this.#ask(async (cluster, signal) => {
      const options = { signal, metadataOnly: true };
      for (;;) {
        const found = await this.#read(cluster, key, signal);
        if (found?.stored.token === next.token) return true;
        if (found?.stored.token !== expected) return false;
        const body = this.#body(key, data, found?.object);
        const written = found
          ? unlessCode(cluster.replace(CONFIG_MAPS, body, options), 404, 409)
          : unlessCode(cluster.create(CONFIG_MAPS, body, options), 409);
        if (await written) return true;
      }
    });
  }

  delete(key: string, expected: string): Promise<boolean> {
    return this.#ask(async (cluster, signal) => {
      for (;;) {
        const found = await this.#read(cluster, key, signal);
        if (found?.stored.token !== expected) return !found;
        const { metadata } = found.object;
        const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
        const deleted = cluster.delete(CONFIG_MAPS, metadata, { preconditions, signal }).then(() => true);
        if (await unlessCode(deleted, 404, 409)) return true;
      }
    });
  }

  close(): void {
    this.#cluster?.then(
      (cluster) => cluster.close(),
      () => {},
    );
    this.#cluster = undefined;
  }

  #body(key: string, data: Data, live: KubeObject | undefined): KubeObject {
    const { managedFields: _, labels, annotations, ...rest } = live?.metadata ?? { name: nameFor(key) };
    const metadata = {
      ...rest,
      namespace: this.#namespace,
      labels: { ...labels, [STATE_LABEL]: 'true' },
      // This cluster may be the source of another sync, as in a failback.
      annotations: { ...annotations, [IGNORE]: 'true' },
    };
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
  }

  async #read(
    cluster: Cluster,
    key: string,
    signal: AbortSignal,
  ): Promise<{ object: KubeObject; stored: Stored } | undefined> {
    const object = await cluster.get(CONFIG_MAPS, { namespace: this.#namespace, name: nameFor(key) }, { signal });
    if (!object) return void (await this.#requireNamespace(cluster, signal));
    const { value = '', token = '', checksum } = (object.data ?? {}) as Data;
    if (checksum === checksumOf(key, { value, token })) return { object, stored: { value, token } };
    // The edit is a write of its own, so that nobody who read the record before it can overwrite it unseen.
    const { name, resourceVersion } = object.metadata;
    const damage = `someone has edited the ConfigMap ${this.#namespace}/${name}`;
    return { object, stored: { value, token: `edited at ${resourceVersion}`, damage } };
  }

  /** The server gives the same answer for a missing ConfigMap whether or not its namespace exists. */
  async #requireNamespace(cluster: Cluster, signal: AbortSignal): Promise<void> {
    if (this.#isNamespaceChecked) return;
    const exists = cluster
      .get(NAMESPACE_RESOURCE, { name: this.#namespace }, { signal, metadataOnly: true })
      .then(Boolean);
    if ((await unlessCode(exists, 403)) === false) throw this.#noNamespace(cluster);
    this.#isNamespaceChecked = true;
  }

  async #ask<T>(work: (cluster: Cluster, signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#cluster ??= this.#connect();
    const opening = this.#cluster;
    const reconnect = (): void => void (this.#cluster === opening && this.close());
    const cluster = await opening.catch((error: unknown) => {
      reconnect();
      throw error;
    });
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    try {
      return await work(cluster, signal);
    } catch (error) {
      // The kubeconfig may have been renewed, or may name another address by now.
      if (hasCode(error, 401) || error instanceof Outage) reconnect();
      throw this.#failure(cluster, signal.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : error);
    }
  }

  #noNamespace({ endpoint }: Cluster): SyncError {
    return new SyncError({
      object: `state ${this.location}`,
      cause: `the target ${endpoint} has no namespace ${this.#namespace}`,
      remedy: `run "kubectl create namespace ${this.#namespace}" there`,
    });
  }

  #failure(cluster: Cluster, error: unknown): Error {
    if (error instanceof SyncError) return error;
    if (hasCode(error, 404) && error.status.details?.kind === 'namespaces') return this.#noNamespace(cluster);
    const object = `state ${this.location}`;
    const refused = (remedy: string): SyncError =>
      new SyncError({ object, cause: `the target ${cluster.endpoint} refused it: ${messageOf(error)}`, remedy });
    if (hasCode(error, 401)) return refused(cluster.ifRefused ?? 'renew the credentials for the target');
    if (hasCode(error, 403) && / cannot \w+ resource /.test(error.message))
      return refused('check that the namespace exists, and apply what "kube-syncer rbac --side target" prints');
    if (hasCode(error, 422) && error.message.includes('immutable'))
      return refused('delete that ConfigMap, which someone has made immutable, and start the sync again');
    if (hasCode(error, 400, 403, 422))
      return refused(`let ConfigMaps be written in ${this.#namespace}, or name another namespace`);
    const advice = 'If it lasts, check that the target is running and can be reached from here';
    return new Outage(`${object}: the target cannot be used (${messageOf(error)}). ${advice}`);
  }
}
