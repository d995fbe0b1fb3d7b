import { SyncError } from '../base/errors.ts';
import { isLiteral } from '../base/glob.ts';
import type { SyncConfig } from '../config/types.ts';
import { LEFT_OUT_LABEL, PROMOTED_LABEL, partLabel, readStamp, SYNC_LABEL } from '../copy/stamp.ts';
import { type Source, unlessCode } from '../kube/api.ts';
import { type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NAMESPACE_RESOURCE } from '../kube/well-known.ts';
import { SHELF_NAMESPACE, SHELF_SECRETS, shelvedRef } from '../shelf/entry.ts';
import { isStarted } from './promotion.ts';

// A failback stops the old cluster and overwrites it. Until the promotion is over, part of production may run only there.

/** Throws `SyncError` unless the source of a failback shows that all of the forward sync has been promoted. */
export async function refuseEarlyFailback(sync: SyncConfig, source: Source, read: Resource[], signal?: AbortSignal) {
  const forward = sync.standby.failback?.of;
  if (forward === undefined) return;
  const { resources = {}, ...top } = sync.select;
  const named = [top, ...Object.values(resources)].flatMap(({ namespaces = [] }) => namespaces.filter(isLiteral));
  const marks = new Marks(source, forward, read, [...new Set(named)], signal);
  const refuse = (cause: string, otherwise: string): SyncError =>
    new SyncError({
      object: `sync ${sync.name}`,
      cause: `it is the failback of ${forward}, but its source ${source.endpoint} ${cause}`,
      remedy: `run "kube-syncer promote --sync ${forward}" until that exits 0, or ${otherwise}`,
    });
  if (!(await marks.showWholePromotion()))
    throw refuse('shows no promotion of all of that sync', 'check standby.failback.of, the source and its RBAC');
  const unpromoted = await marks.findUnpromoted();
  if (unpromoted)
    throw refuse(`has copies that are not promoted yet, such as ${unpromoted}`, 'delete there what is never to start');
}

class Marks {
  constructor(
    private readonly cluster: Source,
    private readonly sync: string,
    private readonly resources: Resource[],
    /** Where to look if the whole cluster may not be listed. */
    private readonly namespaces: string[],
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** A part's objects keep its label for good. Their Namespace loses it when the rest is promoted. */
  async showWholePromotion(): Promise<boolean> {
    const part = partLabel(this.sync);
    const promoted = `${PROMOTED_LABEL}=${this.sync}`;
    if (await this.findInAny(`${promoted},!${part}`, () => true)) return true;
    const seen = new Set<string>();
    const isInClosedPart = async ({ metadata: { namespace: name } }: KubeObject): Promise<boolean> => {
      if (!name || seen.has(name)) return false;
      seen.add(name);
      const options = { metadataOnly: true, signal: this.signal };
      const namespace = await unlessCode(this.cluster.get(NAMESPACE_RESOURCE, { name }, options), 403);
      return namespace !== undefined && !namespace.metadata.labels?.[part];
    };
    return (await this.findInAny(promoted, (it) => !it.metadata.ownerReferences && isInClosedPart(it))) !== undefined;
  }

  /** Names a copy that promotion has neither finished nor left out on purpose. */
  async findUnpromoted(): Promise<string | undefined> {
    const { sync } = this;
    const selector = `${SYNC_LABEL}=${sync},!${LEFT_OUT_LABEL}`;
    // Controllers hand labels down, so the label alone proves nothing.
    const live = await this.findInAny(
      selector,
      (it, { id }) => !!readStamp(sync, id, it.metadata) || isStarted(sync, it),
    );
    if (live) return live;
    const isEntry = ({ metadata }: KubeObject): boolean => shelvedRef(metadata) !== undefined;
    const entry = await unlessCode(this.find(SHELF_SECRETS, SHELF_NAMESPACE, selector, isEntry), 403);
    const ref = entry && shelvedRef(entry.metadata);
    return ref && `${ref.resource} ${keyOf(ref)}, which is shelved in the Secret ${keyOf(entry.metadata)}`;
  }

  private async findInAny(
    labelSelector: string,
    matches: (object: KubeObject, resource: Resource) => boolean | Promise<boolean>,
  ): Promise<string | undefined> {
    const search = async (resource: Resource): Promise<string | undefined> => {
      for (const namespace of [undefined, ...(resource.namespaced ? this.namespaces : [])]) {
        const finding = this.find(resource, namespace, labelSelector, (object) => matches(object, resource));
        const found = await unlessCode(finding, 403, 404);
        if (found) return `${resource.id} ${keyOf(found.metadata)}`;
      }
      return undefined;
    };
    return (await Promise.all(this.resources.map(search))).find(Boolean);
  }

  private async find(
    resource: Resource,
    namespace: string | undefined,
    labelSelector: string,
    matches: (object: KubeObject) => boolean | Promise<boolean>,
  ): Promise<KubeObject | undefined> {
    const query = { namespace, labelSelector, metadataOnly: true, signal: this.signal };
    for await (const object of listObjects(this.cluster, resource, query)) if (await matches(object)) return object;
    return undefined;
  }
}
