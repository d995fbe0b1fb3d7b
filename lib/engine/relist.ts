import type { Channel, Channels } from '../apply/channel.ts';
import { identify } from '../apply/copy.ts';
import type { Inventory } from '../apply/inventory.ts';
import { seeksLeftovers } from '../apply/leftovers.ts';
import type { ListPosition } from '../apply/lists.ts';
import { burstFor } from '../apply/queue.ts';
import type { Work } from '../apply/work.ts';
import { invertMap } from '../base/collections.ts';
import type { Watermark } from '../base/watermark.ts';
import { hasCode, type LazyItems, type ListOptions, type Source, unlessCode } from '../kube/api.ts';
import { FailureStreak } from '../kube/failure-streak.ts';
import { compareVersions, type Key, keyOf, type Resource } from '../kube/objects.ts';
import { type ListedPage, listObjects, listPagesLazily, readAhead } from '../kube/pager.ts';
import type { KindRule } from '../profiles/types.ts';
import type { ListRequest } from '../state/records.ts';
import { isStray } from '../state/stray-key.ts';
import { describeFailure, isFailing } from './health.ts';
import { batchesOf, turnsOwed } from './turns.ts';
import { type IntakeTools, partsOfSource } from './watches.ts';

export type ListTools = IntakeTools & { channels: Channels };

/** More would only hold more pages in memory: the target sets the pace. */
const LISTS_AT_ONCE = 6;

/** Carries out a channel's lists as they are asked for, until the signal aborts. */
export async function serveLists(tools: ListTools, channel: Channel, signal: AbortSignal): Promise<void> {
  const failures = new FailureStreak(tools.clock, tools.timing.outageMs);
  channel.listFailures = failures;
  for (;;) {
    await tools.conditions.until(() => mayList(tools, channel), signal);
    if (signal.aborted) return;
    const list = mayList(tools, channel) && channel.lists.begin();
    if (!list) continue;
    const relist = new Relist(tools, channel, list, signal);
    try {
      await relist.run();
      failures.clear();
      channel.lists.finish();
      if (!channel.lists.unfinished) channel.parking.stopExpecting('parked');
    } catch (error) {
      if (signal.aborted || tools.endsWindow(error)) return;
      // The next try begins at the oldest page with unfinished keys, so those in hand are given a moment.
      const patientUntil = tools.clock.now() + tools.timing.drainMs;
      await tools.conditions.until(() => !list.progress.isPinned || tools.clock.now() >= patientUntil, signal);
      const failure = { side: relist.side, error };
      channel.lists.fail(failure);
      if (relist.side === 'source' && channel.spec.optional && hasCode(error, 403)) channel.lists.forbid();
      if (hasCode(error, 404)) tools.requestDiscovery();
      tools.emit({ type: 'error', resource: channel.id, cause: describeFailure(tools.sync.name, failure) });
      const reached = list.progress.position;
      if (reached.scope !== list.request.scope || reached.continue !== list.request.continue) failures.clear();
      failures.add(error);
    }
    tools.conditions.notify();
    if (failures.error) await failures.pause(signal);
  }
}

function mayList(tools: ListTools, channel: Channel): boolean {
  if (channel.lists.state.is !== 'owed') return false;
  // A list that began before its watch could miss a change made between the two.
  for (const reflector of channel.reflectors.values()) if (!reflector.isPositioned) return false;
  for (const reflector of channel.copyReflectors.values()) if (!reflector.isPositioned) return false;
  const rank = (other: Channel): number => (other.rule.rank ?? 0) * (other.spec.source ? 1 : -1);
  let running = 0;
  for (const other of tools.channels.all()) {
    if (other.lists.state.is === 'running' && other.failing.size === 0) running++;
    // Dependencies are pulled in anyway, so after the first list the order is not worth a wait.
    if (channel.lists.hasFirst || other.lists.hasFirst || other.lists.isForbidden || rank(other) >= rank(channel))
      continue;
    const hasWork = other.lists.isBusy || other.spec.source !== undefined;
    if (hasWork && !isFailing(other)) return false;
  }
  return running < LISTS_AT_ONCE;
}

/** One comparison of a whole resource: the target's inventory, the source's pages, then pruning. */
class Relist {
  /** Whose request is under way, should it fail. */
  side: 'source' | 'target' = 'target';
  readonly request: ListRequest;
  readonly progress: Watermark<ListPosition>;
  private readonly isResumed: boolean;
  /** Only a first list puts creates off. */
  private readonly turnOf: KindRule['turnOf'];
  /** How many more keys may be queued without asking for room. */
  private credit = 0;

  constructor(
    private readonly tools: ListTools,
    private readonly channel: Channel,
    { request, progress }: Pick<Relist, 'request' | 'progress'>,
    private readonly signal: AbortSignal,
  ) {
    this.request = request;
    this.progress = progress;
    this.isResumed = request.scope !== undefined;
    this.turnOf = channel.lists.hasFirst ? undefined : channel.rule.turnOf;
  }

  async run(): Promise<void> {
    const { tools, channel } = this;
    const resource = channel.spec.source;
    await this.loadInventory();
    this.side = 'source';
    if (tools.source && resource) {
      tools.emit({ type: 'list', resource: channel.id, audit: this.request.audit === true });
      await this.applyPages(tools.source, resource);
      await this.finishWork();
      if (this.isResumed) await this.markPresent(tools.source, resource);
    }
    await this.prune();
    await this.finishWork();
    if (this.turnOf) await this.createInTurn();
    // An earlier window may have put objects off too.
    const defers = channel.rule.waitsForBaseline || this.tools.ownership.isUnproven(channel);
    if (this.isResumed && !channel.lists.hasFirst && defers) channel.lists.defer();
  }

  private async loadInventory(): Promise<void> {
    const { tools, channel, signal } = this;
    const options = { metadataOnly: true, limit: tools.timing.pageSize, signal };
    const unmapped = new Map(Object.entries(invertMap(tools.sync.namespaceMap)));
    const load = async (holder: Source, found: Inventory['observe']): Promise<void> => {
      // Foreign objects are listed too, so that a conflict is seen without a write that fails.
      for await (const { metadata } of listObjects(holder, channel.target, options)) {
        const copy = identify(tools, channel, metadata);
        if (copy) found(copy[0], metadata, copy[1]);
        // A stray copy also occupies the place of another key. A stray Namespace counts there only once taken over.
        const isNamespace = channel.rule.contains === 'namespace';
        if (channel.rule.copyAs || (copy && (isNamespace || !isStray(copy[0])))) continue;
        const { name, namespace } = metadata;
        const sourceName = isNamespace ? (unmapped.get(name) ?? name) : name;
        const key = keyOf({ name: sourceName, namespace: namespace && (unmapped.get(namespace) ?? namespace) });
        if (keyOf(channel.placeOf(key)) === keyOf(metadata)) found(key, metadata);
      }
    };
    await channel.inventory.reload(async (found) => {
      // What is found first stands, and an entry on the shelf hides an object of the same name.
      await channel.fromShelf(() => load(tools.target.shelf, found));
      // A removal may have roles from before these kinds were shelved by default, which made no live copy of them.
      const tolerated = !channel.spec.source && channel.rule.shelf?.besideForeign ? [403] : [];
      if (!channel.spec.isUnserved) await unlessCode(load(tools.target.cluster, found), ...tolerated);
    });
  }

  private async applyPages(source: Source, resource: Resource): Promise<void> {
    const { tools, channel, progress, request, signal } = this;
    for (const [index, { cluster, scope }] of partsOfSource(tools, channel, source, resource).entries()) {
      if (index < (request.scope ?? 0)) continue;
      const from = index === request.scope ? request.continue : undefined;
      const options = { ...scope, continue: from, limit: tools.timing.pageSize, signal };
      for await (const page of readAhead(this.confirmedPages(cluster, resource, options))) {
        for (const body of page.items) {
          if (this.credit-- === 0) await this.room();
          const key = keyOf(body.metadata);
          const known = channel.inventory.get(key);
          const changed = compareVersions(known.version, request.verifyAfter) > 0;
          const verify = known.uid && changed ? 'audit' : undefined;
          // A key that the watch has touched has a newer body. In a resumed list any body may be outdated, so it is `replayed`.
          const isTouched = known.listed === channel.lists.count;
          known.listed = channel.lists.count;
          known.turn = this.turnOf?.(body.metadata);
          if (!isTouched)
            this.enqueue(key, {
              body: channel.spec.readsShelf ? undefined : body,
              verify,
              replayed: from !== undefined,
            });
          else if (verify) this.enqueue(key, { verify });
        }
        progress.head = page.continue ? { scope: index, continue: page.continue } : { scope: index + 1 };
      }
    }
  }

  private async *confirmedPages(
    source: Source,
    resource: Resource,
    options: ListOptions,
  ): AsyncGenerator<ListedPage<LazyItems>> {
    for await (const page of listPagesLazily(source, resource, options)) {
      await this.tools.identities.source.confirm();
      yield page;
    }
  }

  /** Pruning needs one list that covers every key, and the pages of earlier windows are forgotten. */
  private async markPresent(source: Source, resource: Resource): Promise<void> {
    const { tools, channel, signal } = this;
    for (const { cluster, scope } of partsOfSource(tools, channel, source, resource)) {
      const options = { ...scope, metadataOnly: true, limit: tools.timing.pageSize, signal };
      for await (const { metadata } of listObjects(cluster, resource, options)) {
        const known = channel.inventory.get(keyOf(metadata));
        known.listed = channel.lists.count;
        known.turn = this.turnOf?.(metadata);
      }
    }
  }

  /** Queues each copy that the list did not show. Its job reads the source once more before it deletes. */
  private async prune(): Promise<void> {
    const { tools, channel } = this;
    const isUnlisted = (key: Key): boolean => channel.inventory.peek(key)?.listed !== channel.lists.count;
    for (const [key, known] of channel.inventory.all()) {
      const isOurs = known.hash !== undefined || (known.uid !== undefined && seeksLeftovers(tools.sync, channel));
      if (!isOurs || !isUnlisted(key)) continue;
      if (this.credit-- === 0) await this.room();
      this.enqueue(key, {});
    }
    for (const { key } of channel.parking.all()) {
      if (isUnlisted(key) && !tools.queue.has(channel, key)) this.enqueue(key, {});
    }
  }

  /** Sends the creates that were put off, in their rule's order. Where they have none, the next list sends them. */
  private async createInTurn(): Promise<void> {
    const { channel, progress, request } = this;
    const batches = batchesOf(turnsOwed(channel.inventory, request));
    for (const { turn, keys } of batches.length > 1 ? batches : []) {
      progress.head = { ...progress.head, turn };
      for (const key of keys) {
        if (this.credit-- === 0) await this.room();
        this.enqueue(key, { inTurn: true });
      }
      await this.finishWork();
    }
  }

  private enqueue(key: Key, work: Partial<Work>): void {
    this.tools.queue.add(this.channel, key, { lane: 'bulk', fromList: true, pins: [this.progress.pin()], ...work });
  }

  /**
   * Waits until the queue runs short, so that an object is parsed just before its turn and is soon freed. Keys that
   * wait for something else hold a list up only once they fill a page.
   */
  private async room(): Promise<void> {
    const { conditions, queue, timing } = this.tools;
    const batch = (): number => Math.min(burstFor(queue.slots), timing.pageSize);
    const most = (): number => (queue.wantsBulk ? Math.max(timing.pageSize, queue.slots) : batch() - 1);
    await conditions.until(() => this.progress.pinCount <= most(), this.signal);
    this.signal.throwIfAborted();
    this.credit = batch() - 1;
  }

  private async finishWork(): Promise<void> {
    await this.tools.conditions.until(() => !this.progress.isPinned, this.signal);
    this.signal.throwIfAborted();
  }
}
