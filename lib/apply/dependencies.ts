import { Refusal } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { type ApiError, hasCode, type Source } from '../kube/api.ts';
import { groupOf, type Key, type KubeObject, keyOf, nameOf, type Ref, type Resource } from '../kube/objects.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import { idOf, pullsIn } from '../plan/needs.ts';
import type { Need, Profile, RuleContext } from '../profiles/types.ts';
import { ON_SHELF } from '../shelf/owners.ts';
import type { Channel, Channels } from './channel.ts';
import { NeedsFreshRead } from './failures.ts';
import type { InventoryEntry } from './inventory.ts';
import type { Needed } from './needed.ts';
import type { Ownership } from './ownership.ts';
import { Park } from './parking.ts';
import type { TargetWriter } from './target-writer.ts';
import { type Job, sharedPins, type Work, type WorkQueue } from './work.ts';

export interface DependencyTools {
  sync: Pick<SyncConfig, 'onConflict'>;
  target: Pick<TargetWriter, 'get' | 'list'>;
  ownership: Ownership;
  channels: Channels;
  queue: WorkQueue;
  needed: Needed;
  waiters: Waiters;
  profile: Profile;
  source: Source | undefined;
  note(text: string): void;
}

/** Parks an object without reporting it: its dependency is only put off until the first lists are in. */
export class QuietPark extends Park {}

const isPresent = (known: InventoryEntry | undefined): known is InventoryEntry =>
  known?.uid !== undefined && !known.terminating;
const isChecked = (known: InventoryEntry | undefined): boolean => isPresent(known) && known.checked;

/** One job's dealings with the objects that it depends on. */
export class Dependencies {
  /** What `resolve` was told of the target. The stamp covers it, so that a new UID there leads to a write. */
  readonly answers: string[] = [];

  constructor(
    private readonly tools: DependencyTools,
    private readonly job: Job,
    private readonly source: KubeObject,
    private readonly isFresh: boolean,
  ) {}

  /** Returns once everything that the object needs is in the target, or cannot be had from the source. */
  async meetNeeds(): Promise<void> {
    const { group: channel } = this.job;
    const { before, after } = pullsIn(channel.rule, this.source);
    if (this.tools.source?.lacks && this.tools.profile.notesLackingKinds) this.noteLacking([...before, ...after]);
    const definitions = this.tools.channels.get(DEFINITIONS);
    // A changed definition goes first, or the target would drop the fields that it adds.
    if (definitions) await this.awaitQueued(definitions, channel.id);
    for (const need of before) if (!this.isSettled(need)) await this.meet(need);
    if (this.tools.sync.onConflict === 'adopt') for (const need of before) await this.offerForAdoption(need);
  }

  /** The target's own object meets a need as it is, so nothing else would give it a turn before the next audit. */
  private async offerForAdoption(need: Need): Promise<void> {
    const channel = this.tools.channels.get(need.resource);
    const known = channel?.inventory.peek(keyOf(need));
    if (!channel?.spec.source || !isPresent(known) || known.hash || known.servesHash || known.wasOffered) return;
    known.wasOffered = true;
    this.tools.needed.add(need);
    await this.runFirst(channel, keyOf(need));
  }

  private noteLacking(needs: Need[]): void {
    const { channels, source, note } = this.tools;
    for (const { resource, standIn } of needs) {
      const kind = standIn ? undefined : channels.get(resource)?.spec.source;
      if (!kind || !source?.lacks?.(kind)) continue;
      note(
        `the source holds no ${resource}, which its ${this.job.group.id} need. Add them, as with "kubectl get ${resource} -A -o yaml"`,
      );
    }
  }

  /** The usual case, which needs no wait: it is in the target, and no change to it is queued. */
  private isSettled(need: Need): boolean {
    const channel = this.tools.channels.get(need.resource);
    const key = keyOf(need);
    return channel !== undefined && isChecked(channel.inventory.peek(key)) && !this.tools.queue.has(channel, key);
  }

  ruleContext(): RuleContext {
    const { tools } = this;
    return {
      source: this.source,
      uidInTarget: (ref, sourceUid) => this.uidInTarget(ref, sourceUid),
      remapOwner: async (owner) => {
        const isOwners = (each?: Resource): boolean =>
          each?.kind === owner.kind && each.group === groupOf(owner.apiVersion);
        const resource = tools.channels.all().find(({ spec: { source, rule } }) => isOwners(source) && !rule.copyAs);
        if (!resource) {
          // The copy goes ahead without this owner, and is written again once that has been copied.
          const awaited = tools.channels.awaited().find(isOwners);
          const namespace = awaited?.namespaced ? this.source.metadata.namespace : undefined;
          if (awaited) tools.waiters.add(this.job, awaited, keyOf({ namespace, name: owner.name }));
          return undefined;
        }
        const namespace = resource.target.namespaced ? this.source.metadata.namespace : undefined;
        const uid = await this.uidInTarget({ resource: resource.id, namespace, name: owner.name }, owner.uid);
        return uid ? { ...owner, uid, name: resource.placeOf(keyOf({ namespace, name: owner.name })).name } : undefined;
      },
      isLeftOut: async (ref) => {
        const channel = tools.channels.get(ref.resource);
        if (!channel?.spec.source) return false;
        const known = channel.inventory.peek(keyOf(ref));
        if (!known?.leftOut && !isPresent(known)) await this.runFirst(channel, keyOf(ref));
        return channel.inventory.peek(keyOf(ref))?.leftOut ?? false;
      },
      readTarget: async (ref) => {
        const resource = tools.channels.ensure(ref.resource)?.target;
        return resource && tools.target.get(resource, ref);
      },
      listForeign: async () => {
        const { target: resource } = this.job.group;
        return (await tools.target.list(resource)).filter(
          ({ metadata }) => !tools.ownership.stampOf(resource, metadata),
        );
      },
      ensureHelper: async (resource, object) => {
        const channel = tools.channels.ensure(resource);
        if (!channel) throw new Refusal(`it needs one of ${resource}, which the target does not serve`);
        const key = keyOf(object.metadata);
        if (isPresent(channel.inventory.peek(key))) return;
        await this.runFirst(channel, key, { standIn: () => object });
        this.waitIfParked(channel, key);
      },
    };
  }

  /** What is cached of the needs may be wrong, as after a wipe of the target. True if anything was cached. */
  doubtNeeds(): boolean {
    let doubted = false;
    for (const ref of pullsIn(this.job.group.rule, this.source).before) {
      const known = this.tools.channels.get(ref.resource)?.inventory.peek(keyOf(ref));
      if (!known?.uid) continue;
      known.checked = false;
      doubted = true;
    }
    return doubted;
  }

  private async meet(need: Need): Promise<void> {
    const { channels, needed } = this.tools;
    const channel = need.standIn ? channels.ensure(need.resource) : channels.get(need.resource);
    if (!channel || (!channel.spec.source && !need.standIn)) return;
    const key = keyOf(need);
    const known = (): InventoryEntry | undefined => channel.inventory.peek(key);
    const isMet = (): boolean => isChecked(known());
    if (isMet()) await this.awaitQueued(channel, key);
    if (isMet() || (known()?.leftOut && channel.rule.neverPulled)) return;
    needed.add(need);
    if (!(await this.runFirst(channel, key)) || isMet()) return;
    this.waitIfParked(channel, key);
    if (!need.standIn) return;
    // The object may be gone too, as when its Namespace was deleted. Then a stand-in would be litter.
    if (!this.isFresh) throw new NeedsFreshRead();
    await this.runFirst(channel, key, { standIn: need.standIn });
    this.waitIfParked(channel, key);
  }

  private async uidInTarget(ref: Ref, sourceUid: string | undefined): Promise<string | undefined> {
    const channel = this.tools.channels.get(ref.resource);
    if (!channel?.spec.source) return undefined;
    const key = keyOf(ref);
    const answer = (): string | undefined => {
      const known = channel.inventory.peek(key);
      if (!isPresent(known)) return undefined;
      if (known.hash === undefined) return known.servesHash && channel.rule.isShared ? known.uid : undefined;
      if (sourceUid && known.sourceUid !== sourceUid) return undefined;
      return known.isShelved ? ON_SHELF : known.uid;
    };
    if (!answer()) {
      // Of two objects that each hold the other's UID, this one goes first and is written again.
      if (!(await this.runFirst(channel, key))) this.tools.waiters.add(this.job, channel, key);
      else if (!answer() && channel.parking.get(key)?.reason !== 'conflict') this.waitIfParked(channel, key);
    }
    const uid = answer();
    this.answers.push(uid ?? '');
    return uid;
  }

  private async awaitQueued(channel: Channel, key: Key): Promise<void> {
    if (this.tools.queue.has(channel, key)) await this.tools.queue.runFirst(this.job, channel, key);
  }

  private runFirst(channel: Channel, key: Key, extra?: Partial<Work>): Promise<boolean> {
    // A parked dependency has its own retries. Each of its dependents need not add one.
    if (channel.parking.get(key) && !this.tools.queue.has(channel, key) && !extra) return Promise.resolve(true);
    return this.tools.queue.runFirst(this.job, channel, key, { lane: 'live', onDemand: true, ...extra });
  }

  private waitIfParked(channel: Channel, key: Key): void {
    const known = channel.inventory.peek(key);
    const isDeferred = known?.deferred === true && !known.uid;
    if (!isDeferred && !channel.parking.get(key)) return;
    this.tools.waiters.add(this.job, channel, key);
    const request = { reason: 'waiting', cause: `it waits for ${channel.id} ${key}` } as const;
    throw isDeferred ? new QuietPark(request) : new Park(request);
  }
}

/** Queues the copies that hold the UID of `object`'s copy. They keep the cursor back as this job does. */
export function recheckDependents(
  tools: Pick<DependencyTools, 'channels' | 'queue'>,
  job: Job,
  object: KubeObject,
): void {
  for (const ref of job.group.rule.dependents?.(object) ?? []) {
    const channel = tools.channels.get(ref.resource);
    if (!channel?.spec.source) continue;
    // `object` may be the copy, whose namespace is the target's.
    const isBeside = ref.namespace !== undefined && ref.namespace === object.metadata.namespace;
    const dependent = { ...ref, namespace: isBeside ? nameOf(job.key).namespace : ref.namespace };
    const pins = sharedPins(job);
    tools.queue.add(channel, keyOf(dependent), { lane: job.work.lane, verify: 'copy', onDemand: true, pins });
  }
}

/** A refusal that may only mean that a dependency has vanished from the target. */
export function mayLackDependency(error: unknown): boolean {
  return hasCode(error, 403, 404) && /not found|no \w+ with name/i.test(error.message);
}

/** Admission reads a cache, so it may also give this refusal for a Namespace that has just been made again. */
export function isNamespaceTerminating(error: unknown): error is ApiError {
  return (
    hasCode(error, 403) &&
    error.status.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating') === true
  );
}

type Waiter = Pick<Job, 'group' | 'key'>;

/** The keys to run again as soon as some other key has been applied. */
export class Waiters {
  readonly #byAwaited = new Map<string, Map<string, Waiter>>();

  add({ group, key }: Waiter, channel: { id: string }, awaited: Key): void {
    const id = idOf(channel.id, awaited);
    this.#byAwaited.set(id, (this.#byAwaited.get(id) ?? new Map()).set(idOf(group.id, key), { group, key }));
  }

  /** Removes and returns those that wait for this key. */
  take(channel: Channel, key: Key): Iterable<Waiter> {
    const waiters = this.#byAwaited.get(idOf(channel.id, key));
    this.#byAwaited.delete(idOf(channel.id, key));
    return waiters?.values() ?? [];
  }
}
