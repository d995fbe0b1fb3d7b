import type { Channel } from '../apply/channel.ts';
import { type CopyTools, identify } from '../apply/copy.ts';
import type { Identities } from '../apply/identity.ts';
import type { Needed } from '../apply/needed.ts';
import { notePrecedence } from '../apply/precedence.ts';
import type { WorkQueue } from '../apply/work.ts';
import type { Conditions } from '../base/conditions.ts';
import { isGoing } from '../copy/lingering.ts';
import { SYNC_LABEL } from '../copy/stamp.ts';
import { hasCode, type Scope, type Source } from '../kube/api.ts';
import { compareVersions, keyOf, type Resource } from '../kube/objects.ts';
import { type Change, Reflector } from '../kube/reflector.ts';
import { restoredSource } from '../plan/halt.ts';
import { SHELF_SCOPE } from '../plan/layout.ts';
import type { Pipeline } from '../rules/types.ts';
import { readShelf } from '../shelf/view.ts';
import { describeFailure } from './health.ts';
import type { Mode } from './mode.ts';
import type { Reporter } from './reporter.ts';

/** What both a watch and a list need to turn what they read into work. */
export interface IntakeTools extends CopyTools, Pick<Mode, 'sync' | 'source' | 'clock' | 'timing'> {
  pipeline: Pipeline;
  needed: Needed;
  queue: WorkQueue;
  conditions: Conditions;
  identities: Identities;
  emit: Reporter['emit'];
  endsWindow(error: unknown): boolean;
  requestDiscovery(): void;
}

export type WatchTools = IntakeTools & Pick<Mode, 'profile' | 'endsWhenCaughtUp'> & Pick<Reporter, 'note'>;

/** Past this many dirty keys, a list is cheaper than remembering more. */
const MOST_DIRTY_KEYS = 250_000;

/** What is listed and watched for one resource. Where the source is a standby too, that includes its shelf. */
export function partsOfSource(
  { pipeline, needed }: IntakeTools,
  channel: Channel,
  source: Source,
  resource: Resource,
): Array<{ name: string; cluster: Source; scope: Scope }> {
  const parts = pipeline
    .scopes(resource, needed.mayInclude(channel.id))
    .map((scope) => ({ name: scope.namespace ?? scope.fieldSelector ?? '*', cluster: source, scope }));
  return channel.spec.readsShelf ? [...parts, { name: SHELF_SCOPE, cluster: readShelf(source), scope: {} }] : parts;
}

/** Opens the watches on the source that feed one channel. */
export function watchSource(tools: WatchTools, channel: Channel): Reflector[] {
  const { source, identities, profile, sync } = tools;
  const resource = channel.spec.source;
  if (!source || !resource) return [];
  return partsOfSource(tools, channel, source, resource).map(({ name, cluster, scope }) => {
    const reflector: Reflector = new Reflector({
      cluster,
      resource,
      scope,
      cursor: channel.saved.cursors[name],
      ...paceOf(tools),
      confirmCluster: identities.source.confirm,
      onChange: (change) => onSourceChange(tools, channel, change),
      onGap(gap) {
        if (gap === 'went-back' && profile.stopsOnDiscontinuity) throw restoredSource(sync.name);
        channel.lists.request();
      },
      onState: () => onState(tools, channel, reflector, 'source'),
    });
    channel.reflectors.set(name, reflector);
    return reflector;
  });
}

/** Opens the watches on a channel's copies, where the profile answers changes to them. */
export function watchCopies(tools: WatchTools, channel: Channel): Reflector[] {
  if (!tools.profile.repairsDrift && !channel.rule.restoresCopies) return [];
  const live = watchCopiesIn(tools, channel, 'live');
  return channel.rule.shelf?.takesNew ? [live, watchCopiesIn(tools, channel, 'shelf')] : [live];
}

function watchCopiesIn(tools: WatchTools, channel: Channel, place: 'live' | 'shelf'): Reflector {
  const reflector: Reflector = new Reflector({
    cluster: place === 'live' ? tools.target.cluster : tools.target.shelf,
    resource: channel.target,
    scope: { labelSelector: `${SYNC_LABEL}=${tools.sync.name}` },
    metadataOnly: !channel.rule.restoresCopies,
    cursor: place === 'live' ? channel.saved.targetCursor : channel.saved.shelfCursor,
    ...paceOf(tools),
    confirmCluster: tools.identities.target.confirm,
    onChange: (change) => onCopyChange(tools, channel, change),
    onGap: (gap, _position, oldCursor) =>
      channel.lists.request({ verifyAfter: (gap !== 'went-back' && oldCursor) || '0' }),
    onState() {
      if (place === 'live' || !channel.doesWithoutShelf(reflector.failure))
        return onState(tools, channel, reflector, 'target');
      channel.copyReflectors.delete(place);
      tools.conditions.notify();
    },
  });
  channel.copyReflectors.set(place, reflector);
  return reflector;
}

function paceOf({ clock, timing: { watchSeconds, outageMs }, endsWhenCaughtUp }: WatchTools) {
  return { clock, watchSeconds, outageMs, keepsProving: !endsWhenCaughtUp };
}

function onSourceChange(tools: WatchTools, channel: Channel, change: Change): void {
  const { object, type, bytes, replayed } = change;
  const key = keyOf(object.metadata);
  if (tools.queue.size >= MOST_DIRTY_KEYS && !tools.queue.has(channel, key)) {
    channel.lists.request();
    return;
  }
  // The running list's page may be older than this event.
  if (channel.lists.state.is === 'running') channel.inventory.get(key).listed = channel.lists.count;
  // A key may be both live and shelved in the source, and only a read tells which of the two counts.
  const body = channel.spec.readsShelf ? {} : { body: object, bytes, replayed };
  const last = channel.rule.tally && { lastBody: object, bytes };
  const news = type === 'DELETED' ? { deletedAt: object.metadata.resourceVersion, ...last } : body;
  tools.queue.add(channel, key, { lane: 'live', ...news, arrivedAt: tools.clock.now(), pins: [change.pin()] });
  if (type !== 'DELETED') notePrecedence(tools.queue, channel, key, object);
}

function onCopyChange(tools: WatchTools, channel: Channel, change: Change): void {
  const { metadata } = change.object;
  const isDeleted = change.type === 'DELETED';
  const isLost = isDeleted || isGoing(metadata);
  if (!isLost && !tools.profile.repairsDrift && !channel.rule.timing?.hasJustStarted(change.object)) return;
  if (isDeleted ? channel.ownDeletes.delete(metadata.uid ?? '') : channel.ownDeletes.has(metadata.uid ?? '')) return;
  const found = identify(tools, channel, metadata);
  const key = found?.[0] ?? keyOf(metadata);
  const known = channel.inventory.peek(key);
  // Without a stamp it is only of interest if it had one.
  if (!found && (known?.hash === undefined || known.uid !== metadata.uid)) return;
  // Drift may be our own write. A start counts even where a list has seen it, since a list does not note it.
  const mayBeDrift = !isLost && tools.profile.repairsDrift;
  if (mayBeDrift && compareVersions(known?.version, metadata.resourceVersion) >= 0) return;
  const lost = isLost && { lostUid: found?.[1].uid, lostCopy: channel.rule.restoresCopies ? change.object : undefined };
  const news = lost || (mayBeDrift && { copyVersion: metadata.resourceVersion });
  tools.queue.add(channel, key, { lane: 'live', verify: 'copy', ...news, pins: [change.pin()] });
}

const isPositioned = ({ reflectors }: Channel): boolean => [...reflectors.values()].every((each) => each.isPositioned);

function onState(tools: WatchTools, channel: Channel, { failure }: Reflector, side: 'source' | 'target'): void {
  tools.conditions.notify();
  if (failure === undefined || tools.endsWindow(failure)) return;
  if (side === 'source' && channel.spec.optional && hasCode(failure, 403)) {
    channel.lists.forbid();
    tools.note(`${channel.id} are not copied, because the source forbids reading them`);
    return;
  }
  // The source may be about to forbid it too. If it does not, the status shows this failure.
  if (channel.spec.optional && hasCode(failure, 403) && !isPositioned(channel)) return;
  if (hasCode(failure, 404)) tools.requestDiscovery();
  else tools.identities[side].doubt();
  tools.emit({
    type: 'error',
    resource: channel.id,
    cause: describeFailure(tools.sync.name, { side, error: failure }),
  });
}
