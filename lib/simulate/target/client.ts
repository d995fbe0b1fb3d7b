import { backoff, systemClock } from '../../base/clock.ts';
import { Outage } from '../../base/errors.ts';
import type { DeleteOptions, WriteOptions } from '../../kube/api.ts';
import { KubeClient } from '../../kube/client.ts';
import { compareVersions, type KubeObject, type ObjectName, type Resource } from '../../kube/objects.ts';
import { POD_RESOURCE } from '../../kube/well-known.ts';

/** About half a minute. */
const MOST_TRIES = 300;

/** A client that remembers how far it has written each resource, other than Pods. */
export class NotingClient extends KubeClient {
  readonly #written = new Map<string, { resource: Resource; version?: string }>();

  hasWritten({ id }: Resource): boolean {
    return this.#written.has(id);
  }

  /** Resolves once the API server's cache has handed every write so far to the watches that it feeds. */
  async dispatched(signal: AbortSignal): Promise<void> {
    const written = [...this.#written.values()];
    this.#written.clear();
    await Promise.all(
      written.map(async ({ resource, version }) => {
        for (let tries = 1; version; tries++) {
          const cache = await this.position(resource, { ofCache: true, signal });
          if (!(compareVersions(cache.version, version) < 0)) return;
          if (tries === MOST_TRIES)
            throw new Outage(`the local API server's cache of ${resource.id} does not catch up`);
          await systemClock.sleep(backoff(tries, 1, 100), signal);
        }
      }),
    );
  }

  override async create(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.#note(resource, await super.create(resource, body, options));
  }

  override async replace(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.#note(resource, await super.replace(resource, body, options));
  }

  override async patch(
    resource: Resource,
    name: ObjectName,
    patch: object,
    options?: WriteOptions,
  ): Promise<KubeObject> {
    return this.#note(resource, await super.patch(resource, name, patch, options));
  }

  override async delete(resource: Resource, name: ObjectName, options: DeleteOptions): Promise<KubeObject | undefined> {
    return this.#note(resource, await super.delete(resource, name, options));
  }

  #note<Reply extends KubeObject | undefined>(resource: Resource, reply: Reply): Reply {
    if (resource.id === POD_RESOURCE.id) return reply;
    const [earlier, version] = [this.#written.get(resource.id)?.version, reply?.metadata.resourceVersion];
    this.#written.set(resource.id, {
      resource,
      version: compareVersions(earlier, version) > 0 ? earlier : (version ?? earlier),
    });
    return reply;
  }
}
