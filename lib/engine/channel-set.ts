import { Channel, type Channels } from '../apply/channel.ts';
import type { Clock } from '../base/clock.ts';
import type { Resource } from '../kube/objects.ts';
import { DEFINITIONS, distinctResources } from '../kube/well-known.ts';
import { type ChannelSpec, type Layout, withoutSource } from '../plan/layout.ts';
import type { Profile } from '../profiles/types.ts';
import type { Pipeline } from '../rules/types.ts';
import type { ResourceState } from '../state/records.ts';
import { isFailing } from './health.ts';
import { stateOf } from './snapshot.ts';

interface ChannelMakings {
  sync: string;
  profile: Profile;
  pipeline: Pipeline;
  clock: Clock;
  parkMs: number;
}

/** How long a definition that has been copied may take to be served. */
const ESTABLISH_MS = 15_000;

/** The channels that a window has at present, and the state of the resources that have none. */
export class ChannelSet implements Channels {
  #layout: Layout;
  readonly #makings: ChannelMakings;
  readonly #startedAt: number;
  readonly #channels = new Map<string, Channel>();
  /** What a resource's next channel starts from: its state in the checkpoint, or when its last channel was retired. */
  readonly #saved: Map<string, ResourceState>;

  constructor(makings: ChannelMakings, layout: Layout, saved: Record<string, ResourceState>) {
    this.#makings = makings;
    this.#startedAt = makings.clock.now();
    this.#layout = layout;
    this.#saved = new Map(Object.entries(saved));
  }

  get layout(): Layout {
    return this.#layout;
  }

  get(resource: string): Channel | undefined {
    return this.#channels.get(resource);
  }

  all(): Channel[] {
    return [...this.#channels.values()];
  }

  ensure(resource: string): Channel | undefined {
    const existing = this.get(resource);
    const target = existing ? undefined : distinctResources(this.#layout.target.resources).get(resource);
    if (!target || resource in this.dormant()) return existing;
    const spec = withoutSource(this.#makings, resource, target);
    return this.#make(spec, { ...carriedOver(this.#saved.get(resource), spec), list: undefined, listed: true });
  }

  isSynced(resource: string): boolean {
    const { specs, awaiting, unreachable } = this.#layout;
    return specs.get(resource)?.source !== undefined || awaiting.includes(resource) || unreachable.has(resource);
  }

  awaited(): Resource[] {
    const { awaiting, specs, source } = this.#layout;
    const isComing = (id: string): boolean => awaiting.includes(id) || (specs.has(id) && !this.#channels.has(id));
    return source.resources.filter(({ id }) => isComing(id));
  }

  /** The target does not serve this custom resource yet, but its definition is on its way there. */
  isAboutToBeServed(resource: string): boolean {
    const definitions = this.get(DEFINITIONS);
    if (!definitions || definitions.parking.get(resource) || isFailing(definitions)) return false;
    if (definitions.lists.isBusy || [...definitions.reflectors.values()].some(({ hasBacklog }) => hasBacklog))
      return true;
    const isRecent = this.#makings.clock.now() - (definitions.writtenAt ?? this.#startedAt) < ESTABLISH_MS;
    return isRecent && definitions.inventory.peek(resource)?.hash !== undefined;
  }

  /** The state of the resources that are kept although they have no channel at present. */
  dormant(): Record<string, ResourceState> {
    const { specs, unreachable, awaiting } = this.#layout;
    const states: Record<string, ResourceState> = {};
    const keep = (id: string, news: Partial<ResourceState>): void => {
      states[id] = { cursors: {}, ...this.#saved.get(id), error: undefined, ...news };
    };
    for (const [id, error] of unreachable) keep(id, { error });
    for (const id of awaiting) {
      const parked = this.get(DEFINITIONS)?.parking.get(id);
      const error = `the target does not serve it${parked ? `, as its definition is parked: ${parked.cause}` : ' yet'}`;
      const list = { verifyAfter: '0', newConfig: this.#saved.get(id)?.list?.newConfig };
      keep(id, { list, error: this.isAboutToBeServed(id) ? undefined : error });
    }
    for (const id of specs.keys()) if (!this.#channels.has(id)) keep(id, {});
    return states;
  }

  /** Takes on a layout, and retires and returns the channels that do not fit it. */
  changeTo(layout: Layout): Channel[] {
    this.#layout = layout;
    const unfit = this.all().filter((channel) => {
      const spec = layout.specs.get(channel.id);
      const isOnDemand = !spec && !channel.spec.source && !this.#saved.has(channel.id);
      return !isOnDemand && !(spec && describe(spec) === describe(channel.spec));
    });
    for (const channel of unfit) {
      // Its queued work is dropped, so whichever channel takes its place must list.
      channel.lists.request();
      channel.isRetired = true;
      this.#saved.set(channel.id, { ...stateOf(this.#makings.sync, channel), error: undefined });
      this.#channels.delete(channel.id);
    }
    return unfit;
  }

  /** Makes and returns the channels that the layout has and the set lacks. */
  fill(): Channel[] {
    const missing = [...this.#layout.specs.values()].filter(({ id }) => !this.#channels.has(id));
    return missing.map((spec) => {
      const mayBeForbidden = this.#makings.pipeline.namespaceScoped && !spec.source?.namespaced && !spec.named;
      // Roles that were printed before the shelf existed lack the kinds that are shelved by default.
      const isNewDefault = spec.rule.shelf?.besideForeign && !spec.named;
      const saved = carriedOver(this.#saved.get(spec.id), spec);
      return this.#make({ ...spec, optional: spec.onlyIfNeeded || mayBeForbidden || isNewDefault }, saved);
    });
  }

  #make(spec: ChannelSpec, saved: ResourceState): Channel {
    const channel = new Channel(spec, saved, this.#makings.pipeline, this.#makings.parkMs);
    this.#channels.set(spec.id, channel);
    return channel;
  }
}

function describe({ source, target, onlyIfNeeded, readsShelf, isUnserved }: ChannelSpec): string {
  return JSON.stringify([
    source?.version,
    target.id,
    target.version,
    target.subresources,
    onlyIfNeeded,
    readsShelf,
    isUnserved,
  ]);
}

/** Cursors are of no use once the version that is read, or whether the source is read at all, has changed. */
function carriedOver(saved: ResourceState | undefined, spec: ChannelSpec): ResourceState {
  if (!saved) return { cursors: {}, list: { verifyAfter: '0', newConfig: true } };
  if (saved.version === spec.source?.version) return saved;
  return {
    ...saved,
    cursors: {},
    targetCursor: undefined,
    shelfCursor: undefined,
    list: { verifyAfter: '0', newConfig: saved.list?.newConfig },
  };
}
