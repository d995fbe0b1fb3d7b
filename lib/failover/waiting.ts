import { causeOf } from '../apply/failures.ts';
import type { Clock } from '../base/clock.ts';
import { groupBy } from '../base/collections.ts';
import { Outage } from '../base/errors.ts';
import { PROMOTED_LABEL } from '../copy/stamp.ts';
import { ApiError, type Cluster } from '../kube/api.ts';
import { keyOf, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { isCustom } from '../kube/resource-names.ts';

import { backendsOf } from '../profiles/standby/policies.ts';
import { SERVERS, whyNotReady } from '../profiles/standby/started.ts';
import { hasEndpoints } from './backends.ts';
import { whyUnreachable } from './probe.ts';
import { type Copy, idOf } from './survey.ts';
import { TargetView } from './target-view.ts';

const POLL_MS = 1000;
/** Without news, progress is said again this often. */
const REPEAT_MS = 15_000;
/** cert-manager writes the authority into a configuration once that exists. */
const INJECTS_AUTHORITY = /^cert-manager\.io\/inject-/;

export interface WaitTools {
  target: Cluster;
  sync: string;
  served: Map<string, Resource>;
  clock: Clock;
  timeoutMs: number;
  onProgress?(text: string): void;
}

/** What is not ready, each with the cause. */
export type Pending = Map<Copy, string>;

/** Repeats `check` until nothing is pending or the time is up, and returns what is pending then. */
export async function follow(tools: WaitTools, stage: string, total: number, check: () => Promise<Pending>) {
  const { clock, timeoutMs, onProgress } = tools;
  const deadline = clock.now() + timeoutMs;
  let said = { size: 0, at: 0 };
  for (;;) {
    let pending: Pending;
    try {
      pending = await check();
    } catch (error) {
      // A cluster that is starting all of its workloads may well drop a request.
      const isPassing = error instanceof Outage || (error instanceof ApiError && error.status.code >= 500);
      if (!isPassing || clock.now() >= deadline) throw error;
      onProgress?.(`${stage}: ${causeOf(error)}. Trying again.`);
      await clock.sleep(POLL_MS);
      continue;
    }
    const [first] = pending;
    if (!first || clock.now() >= deadline) return pending;
    if (pending.size !== said.size || clock.now() - said.at >= REPEAT_MS) {
      onProgress?.(`${stage}: ${total - pending.size} of ${total} ready. Waiting for ${idOf(first[0])}: ${first[1]}`);
      said = { size: pending.size, at: clock.now() };
    }
    await clock.sleep(Math.min(POLL_MS, deadline - clock.now()));
  }
}

export const canBeAwaited = ({ resource }: Copy): boolean => SERVERS.has(resource.id) || isCustom(resource);

/** Those of the promoted `copies` that are not ready. One that has been deleted since is not waited for. */
export async function findUnready({ target, sync }: WaitTools, copies: Copy[]): Promise<Pending> {
  const pending: Pending = new Map();
  for (const same of groupBy(copies, ({ resource }) => resource.id).values()) {
    const { resource } = same[0];
    const byKey = new Map(same.map((copy) => [keyOf(copy.name), copy]));
    for await (const live of listObjects(target, resource, { labelSelector: `${PROMOTED_LABEL}=${sync}` })) {
      const copy = byKey.get(keyOf(live.metadata));
      const cause = copy && whyNotReady(resource.id, live, copy.readyWhen);
      if (cause) pending.set(copy, cause);
    }
  }
  return pending;
}

/** Why creating a shelved webhook or APIService now would make requests fail, if it would. */
export async function whyWouldLock(tools: WaitTools, { resource, name, entry }: Copy): Promise<string | undefined> {
  const needed = entry?.object ? backendsOf(resource.id, entry.object).filter(({ failsClosed }) => failsClosed) : [];
  const view = new TargetView(tools.target, tools.served);
  for (const { service: place } of needed) {
    const service = place && (await view.get('services', place));
    if (place && !(service && (await hasEndpoints(view, service))))
      return `its backend, the Service ${keyOf(place)}, has no ready endpoint`;
  }
  const webhooks = needed.flatMap(({ webhook }) => (webhook ? [webhook] : []));
  const cause = webhooks.length > 0 ? await whyUnreachable(tools, resource, name.name, webhooks) : undefined;
  const isInjected = Object.keys(entry?.object?.metadata.annotations ?? {}).some((key) => INJECTS_AUTHORITY.test(key));
  return isInjected && /unknown authority|load root certificates/.test(cause ?? '') ? undefined : cause;
}
