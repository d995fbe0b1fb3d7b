import { causeOf } from '../apply/failures.ts';
import { cloneJson } from '../base/json.ts';
import type { SyncConfig } from '../config/types.ts';
import { DELETED, MANAGERS, PROMOTED_LABEL, readStamp, type Stamp, SYNC_LABEL } from '../copy/stamp.ts';
import { ApiError, type Cluster, FIELD_MANAGER } from '../kube/api.ts';
import {
  type KubeObject,
  keyOf,
  type ManagedFieldsEntry,
  nameOf,
  type ObjectMeta,
  type ObjectName,
  type Resource,
} from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { isCustom, resolveResourceName } from '../kube/resource-names.ts';
import { distinctResources, NAMESPACES } from '../kube/well-known.ts';
import { isStarted, readParts } from '../plan/promotion.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import { HOLDS } from '../profiles/standby/holds.ts';
import { restoreCopy } from '../profiles/standby/promoted.ts';
import { DEFAULT_RESOURCES, POLICY_RESOURCES } from '../profiles/standby/resources.ts';
import { READY_WHEN, SERVERS } from '../profiles/standby/started.ts';
import { podTemplatesOf } from '../rules/shape/pod-templates.ts';
import { DAMAGED_ENTRY, listShelf, type ShelfEntry } from '../shelf/shelf.ts';
import type { Checkpoint } from '../state/records.ts';

export interface Failure {
  resource: string;
  /** Absent where the whole resource could not be read. */
  key?: string;
  cause: string;
}

/** One object of a standby, named as in the target. */
export interface Copy {
  resource: Resource;
  name: ObjectName;
  /** `started`: an earlier run was cut short before it gave the fields back to their managers. */
  state: 'live' | 'shelved' | 'started' | 'promoted';
  /** Only a live or a shelved copy has one. */
  sourceId?: string;
  /** What promotion restores on it, as it stood when it was listed. */
  restores: string[];
  /** When a sync last wrote to it, by the target's clock. 0 where the target does not say. */
  writtenAt: number;
  /** The source has deleted it, or the config has left it out, and the guard holds that delete. */
  isDeleted: boolean;
  /** The first release wrote it last, and made no note of its field managers. */
  lacksManagers: boolean;
  /** The Pods that it keeps running once promoted, if any. */
  pods?: { labels: Record<string, string>; account: string };
  /** The condition that says when it is ready, for a kind that has no rule of its own. */
  readyWhen?: string;
  entry?: ShelfEntry;
  /** As it was listed, where the survey was asked to keep it. */
  body?: KubeObject;
}

export interface Survey {
  /** Of the promoted objects, only Namespaces and those that can be waited for. */
  copies: Copy[];
  /** An earlier promotion has marked some object. */
  hasMarks: boolean;
  /** The namespaces that were promoted ahead of the rest. */
  parts: string[];
  /** The target's name for each source namespace that the stamps show to be renamed. */
  renamed: Map<string, string>;
  served: Map<string, Resource>;
  failures: Failure[];
}

export interface SurveyOptions {
  target: Cluster;
  sync: Pick<SyncConfig, 'name' | 'resources'>;
  checkpoint?: Checkpoint;
  /** Keep each live copy whole, which saves reading it again before its write. */
  withBodies?: boolean;
  /** The promoted objects matter only to copies that are left, so where there is none they are not listed. */
  isRecheck?: boolean;
  signal?: AbortSignal;
}

export const idOf = ({ resource, name }: Pick<Copy, 'resource' | 'name'>): string => `${resource.id} ${keyOf(name)}`;

/** The namespace that an object is in, or is. */
export const namespaceOf = ({ resource, name }: Copy): string | undefined =>
  resource.id === NAMESPACES ? name.name : name.namespace;

/**
 * Finds a sync's copies by their stamps, on the shelf and in every resource that the target serves. One that cannot be
 * listed is a failure only where the config, or the checkpoint, says that it may hold copies.
 */
export async function survey(options: SurveyOptions): Promise<Survey> {
  const { target, sync, checkpoint, signal } = options;
  // Under the first release's roles, the policies that `default` now includes were never read, and so have no copies.
  const states = Object.entries(checkpoint?.resources ?? {}).filter(
    ([id, { inactive, listed }]) => !POLICY_RESOURCES.has(id) || !inactive || listed,
  );
  const copied = states.map(([id]) => id);
  const { resources, unavailable } = await target.discover({ signal });
  const search = new Search(options, distinctResources(resources));
  const { found } = search;
  for (const [group, cause] of unavailable) {
    const isExpected = [...copied, ...sync.resources].some((name) => name.toLowerCase().endsWith(`.${group}`));
    if (isExpected) found.failures.push({ resource: `*.${group}`, cause });
  }
  const expected = new Set(copied.length > 0 ? copied : sync.resources.flatMap((name) => idsOf(name, resources)));
  const reporting = (resource: string, isExpected: boolean) => (error: unknown) => {
    if (!(error instanceof ApiError) || error.status.code === 401) throw error;
    if (isExpected) found.failures.push({ resource, cause: causeOf(error) });
  };
  const writable = [...found.served.values()].filter(({ verbs }) => verbs.includes('list') && verbs.includes('update'));
  // The first release had no shelf, and may lack the right to read one.
  const mayHaveShelf = !checkpoint || states.some(([, { shelved }]) => shelved);
  const listable = new Set(writable);
  const inEach = (look: (resource: Resource) => Promise<void>): Promise<void>[] =>
    [...listable].map((resource) =>
      look(resource).catch((error: unknown) => {
        listable.delete(resource);
        reporting(resource.id, expected.has(resource.id))(error);
      }),
    );
  await Promise.all([
    ...inEach((resource) => search.copiesIn(resource)),
    search.onShelf().catch(reporting('the shelf', mayHaveShelf)),
  ]);
  if (found.copies.length > 0 || !options.isRecheck) await Promise.all(inEach((it) => search.promotedIn(it)));
  return found;
}

function idsOf(name: string, resources: Resource[]): string[] {
  if (name !== 'default') return resolveResourceName(name, resources).map(({ id }) => id);
  // By default these are on the shelf, which is searched as a whole.
  return [...DEFAULT_RESOURCES].filter((id) => !POLICY_RESOURCES.has(id));
}

class Search {
  readonly found: Survey;
  /** The first release noted held deletes in the checkpoint alone. */
  private readonly heldUids: Set<string>;

  constructor(
    private readonly options: SurveyOptions,
    served: Map<string, Resource>,
  ) {
    this.found = { copies: [], hasMarks: false, parts: [], renamed: new Map(), served, failures: [] };
    const parked = Object.values(options.checkpoint?.resources ?? {}).flatMap((state) => state.parked ?? []);
    const deletes = parked.filter((entry) => (entry.reason === 'held' || entry.delete) && !entry.recreate);
    this.heldUids = new Set(deletes.flatMap(({ uid }) => uid ?? []));
  }

  async copiesIn(resource: Resource): Promise<void> {
    const { target, sync, withBodies, signal } = this.options;
    const { found } = this;
    const metadataOnly = !withBodies && !HOLDS.has(resource.id);
    const labelSelector = `${SYNC_LABEL}=${sync.name}`;
    for await (const object of listObjects(target, resource, { labelSelector, metadataOnly, signal })) {
      const stamp = readStamp(sync.name, resource.id, object.metadata);
      if (!stamp && !isStarted(sync.name, object)) continue;
      const copy = this.describe(resource, object, object.metadata, stamp);
      found.copies.push({ ...copy, state: stamp ? 'live' : 'started', body: withBodies ? object : undefined });
    }
    if (resource.id === NAMESPACES) found.parts = await readParts(target, sync.name, signal);
  }

  async promotedIn(resource: Resource): Promise<void> {
    const { target, sync, signal } = this.options;
    const { found } = this;
    const marked = { labelSelector: `${PROMOTED_LABEL}=${sync.name},!${SYNC_LABEL}`, signal };
    if (SERVERS.has(resource.id) || isCustom(resource) || resource.id === NAMESPACES) {
      for await (const object of listObjects(target, resource, { ...marked, metadataOnly: isCustom(resource) })) {
        found.hasMarks = true;
        // An operator may hand its object's labels down.
        if (!controllerOf(object)) found.copies.push(this.describe(resource, object, object.metadata, undefined));
      }
    } else if (found.copies.length === 0 && !found.hasMarks) {
      const page = await target.list(resource, { ...marked, metadataOnly: true, limit: 1 });
      found.hasMarks ||= page.items.length > 0;
    }
  }

  async onShelf(): Promise<void> {
    const { target, sync, signal } = this.options;
    for (const entry of await listShelf(target, sync.name, { signal })) {
      const resource = this.found.served.get(entry.resource);
      if (resource && entry.object) {
        const copy = this.describe(resource, entry.object, entry.secret, entry.stamp);
        this.found.copies.push({ ...copy, state: 'shelved', entry, restores: ['created', ...copy.restores] });
      } else {
        const cause = resource ? DAMAGED_ENTRY : 'it is shelved, and the target does not serve its resource';
        this.found.failures.push({ resource: entry.resource, key: keyOf(entry), cause });
      }
    }
  }

  /** `stored` is the metadata that the server keeps: the object's own, or that of its entry on the shelf. */
  private describe(resource: Resource, object: KubeObject, stored: ObjectMeta, stamp: Stamp | undefined): Copy {
    const { namespace, name, annotations } = object.metadata;
    const from = stamp && nameOf(stamp.origin.key).namespace;
    if (from && namespace && from !== namespace) this.found.renamed.set(from, namespace);
    const writes = (stored.managedFields ?? []).filter(({ manager }) => manager === FIELD_MANAGER);
    const released = cloneJson({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
    let restores: string[] = [];
    try {
      if (stamp) restores = restoreCopy(resource.id, released);
    } catch {
      // A damaged note is reported when the copy's turn comes.
    }
    return {
      resource,
      name: { namespace, name },
      state: 'promoted',
      sourceId: stamp?.sourceId,
      restores,
      writtenAt: Math.max(0, ...writes.map(({ time }) => Date.parse(time ?? '') || 0)),
      isDeleted: stamp !== undefined && (annotations?.[DELETED] !== undefined || this.heldUids.has(stored.uid ?? '')),
      lacksManagers:
        stamp !== undefined && !stamp.maker && !stamp.standIn && !annotations?.[MANAGERS] && writes.some(hasContent),
      pods: SERVERS.has(resource.id) ? podsOf(released) : undefined,
      readyWhen: annotations?.[READY_WHEN],
    };
  }
}

/** An object with nothing but its name, as most `default` ServiceAccounts are, has no managers in the source either. */
const hasContent = ({ fieldsV1 = {} }: ManagedFieldsEntry): boolean =>
  Object.keys(fieldsV1).some((field) => field !== 'f:metadata');

function podsOf(workload: KubeObject): Copy['pods'] {
  const [template] = podTemplatesOf(workload);
  if (!template || (workload.spec as { replicas?: number }).replicas === 0) return undefined;
  const labels = (template.metadata?.labels ?? {}) as Record<string, string>;
  return { labels, account: String(template.spec.serviceAccountName ?? 'default') };
}
