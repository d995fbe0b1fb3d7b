import { Outage } from '../base/errors.ts';
import { ApiError, type Cluster, type DeleteOptions, type Scope, type WriteOptions } from '../kube/api.ts';
import type { KubeObject, ObjectMeta, ObjectName, Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { isOnShelf, type ShelfView, viewShelf } from '../shelf/view.ts';

/**
 * The only way to write to the target. Every write passes the lease's fence just before it is sent. One of a shelved
 * object goes to its entry.
 */
export class TargetWriter {
  /** Counts the writes that the target took. */
  accepted = 0;
  /** A write was sent and its answer never came, so it may yet land. */
  unansweredAt = 0;
  /** For reads. */
  readonly shelf: ShelfView;

  constructor(
    /** For reads. */
    readonly cluster: Cluster,
    /** Aborts the requests of jobs under way. */
    readonly signal: AbortSignal,
    private readonly fence: () => void,
    private readonly now: () => number,
    /** Throws where nothing may be written to this object's place. */
    private readonly checkPlace: (resource: Resource, name: ObjectName) => void,
  ) {
    this.shelf = viewShelf(cluster);
  }

  get(resource: Resource, name: ObjectName): Promise<KubeObject | undefined> {
    return this.cluster.get(resource, name, { signal: this.signal });
  }

  async list(resource: Resource, scope: Scope = {}): Promise<KubeObject[]> {
    const all: KubeObject[] = [];
    for await (const object of listObjects(this.cluster, resource, { ...scope, signal: this.signal })) all.push(object);
    return all;
  }

  create(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.send(resource, body.metadata, (fenced) =>
      this.holderOf(body.metadata).create(resource, body, { ...options, ...fenced }),
    );
  }

  replace(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.send(resource, body.metadata, (fenced) =>
      this.holderOf(body.metadata).replace(resource, body, { ...options, ...fenced }),
    );
  }

  patch(resource: Resource, name: ObjectMeta, patch: object): Promise<KubeObject> {
    return this.send(resource, name, (fenced) => this.holderOf(name).patch(resource, name, patch, fenced));
  }

  delete(resource: Resource, name: ObjectMeta, options: DeleteOptions): Promise<KubeObject | undefined> {
    return this.send(resource, name, (fenced) => this.holderOf(name).delete(resource, name, { ...options, ...fenced }));
  }

  private holderOf(metadata: ObjectMeta): ShelfView {
    return isOnShelf(metadata) ? this.shelf : this.cluster;
  }

  private async send<T>(
    resource: Resource,
    name: ObjectName,
    write: (options: WriteOptions) => Promise<T>,
  ): Promise<T> {
    let sent = false;
    const beforeSend = (): void => {
      this.fence();
      this.checkPlace(resource, name);
      sent = true;
    };
    this.fence();
    this.checkPlace(resource, name);
    try {
      const reply = await write({ signal: this.signal, beforeSend });
      this.accepted++;
      return reply;
    } catch (error) {
      const isUnanswered = error instanceof Outage || (this.signal.aborted && !(error instanceof ApiError));
      if (sent && isUnanswered) this.unansweredAt = this.now();
      throw error;
    }
  }
}
