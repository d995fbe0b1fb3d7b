import type { Channel } from '../apply/channel.ts';
import { causeOf } from '../apply/failures.ts';
import type { ListFailure } from '../apply/lists.ts';
import { hasCode } from '../kube/api.ts';
import type { FailureStreak } from '../kube/failure-streak.ts';

/** The failures of a channel's watches and lists, the source's first. */
function readFailures({ reflectors, copyReflectors, lists }: Channel): ListFailure[] {
  const all: ListFailure[] = [...reflectors.values()].map(({ failure }) => ({ side: 'source', error: failure }));
  for (const { failure } of copyReflectors.values()) all.push({ side: 'target', error: failure });
  if (lists.failure) all.push(lists.failure);
  return all.filter(({ error }) => error !== undefined);
}

/** The channel cannot be read or written at present. */
export function isFailing(channel: Channel): boolean {
  return !channel.lists.isForbidden && (channel.failing.size > 0 || readFailures(channel).length > 0);
}

/** The streaks of a channel's watches and lists. A list that is being tried again may yet succeed. */
export function streaksOf({ reflectors, copyReflectors, lists, listFailures }: Channel): FailureStreak[] {
  const streaks = [...reflectors.values(), ...copyReflectors.values()].map(({ failures }) => failures);
  const isRetrying = lists.state.is === 'running' && !listFailures?.isRefused;
  return [...streaks, isRetrying ? undefined : listFailures].filter((streak) => streak !== undefined);
}

/** The channel cannot be read, and waiting has not mended that or will not. */
export function isUnreadable(channel: Channel): boolean {
  return streaksOf(channel).some(({ isLasting }) => isLasting);
}

/** Why the channel is failing, if it is. */
export function failureOf(sync: string, channel: Channel): string | undefined {
  if (channel.lists.isForbidden) return undefined;
  const [first] = readFailures(channel);
  return first ? describeFailure(sync, first) : channel.failing.values().next().value;
}

export function describeFailure(sync: string, { side, error }: ListFailure): string {
  if (!hasCode(error, 403)) return causeOf(error);
  const remedy = `grant the access that "kube-syncer rbac --sync ${sync} --side ${side}" prints`;
  return `the ${side} forbids reading them: ${causeOf(error)}. To fix it, ${remedy}`;
}
