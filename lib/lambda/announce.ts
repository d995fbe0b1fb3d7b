import { randomUUID } from 'node:crypto';
import { awsFailure, clientSettings, regionOf } from '../aws/clients.ts';
import { Outage } from '../base/errors.ts';
import { ANNOUNCED_PREFIX } from '../state/records.ts';
import type { SyncStatus } from '../state/status.ts';
import type { Store } from '../state/store.ts';
import { EVENT_SOURCE } from './contract.ts';

const DETAIL_TYPES = {
  stopped: 'Sync Stopped',
  failing: 'Sync Failing',
  holding: 'Sync Holding Deletes',
  well: 'Sync Recovered',
} as const;

type Condition = keyof typeof DETAIL_TYPES;

/** Why the whole sync fails, or else why the first of its failing resources does. */
function causeOf({ cause, resources }: SyncStatus): string | undefined {
  const [first, ...others] = resources.filter(({ phase }) => phase === 'failing');
  const more = others.length > 0 ? ` (and ${others.length} more)` : '';
  return cause ?? (first && `${first.resource}${more}: ${first.error}`);
}

/** Undefined where nothing new is known: an operator has halted the sync, or it has yet to show that it works. */
function conditionOf(status: SyncStatus): Condition | undefined {
  if (status.phase === 'stopped') return 'stopped';
  if (status.phase === 'paused' || status.phase === 'promoted') return undefined;
  if (causeOf(status) !== undefined) return 'failing';
  if (status.heldCount > 0) return 'holding';
  const isUnproved = status.stalenessSeconds === null || status.resources.some(({ phase }) => phase === 'listing');
  return isUnproved ? undefined : 'well';
}

/** Sends an event if a sync's condition has changed. It is remembered only once sent, so it may come twice. */
export async function announce(status: SyncStatus, store: Store, eventBus: string): Promise<void> {
  const condition = conditionOf(status);
  if (!condition) return;
  const key = `${ANNOUNCED_PREFIX}${status.sync}`;
  const last = await store.get(key);
  if (condition === (last?.value ?? 'well')) return;
  const { sync, parkedCount, heldCount, heldDigest } = status;
  const detail = { sync, state: store.location, cause: causeOf(status), parkedCount, heldCount, heldDigest };
  await send(eventBus, DETAIL_TYPES[condition], detail);
  await store.put(key, { value: condition, token: randomUUID() }, last?.token);
}

async function send(eventBus: string, detailType: string, detail: object): Promise<void> {
  const { EventBridgeClient, PutEventsCommand } = await import('../aws/sdk/events.ts');
  const client = new EventBridgeClient(clientSettings({ region: regionOf(eventBus) }));
  const object = `event bus ${eventBus}`;
  try {
    const entry = {
      EventBusName: eventBus,
      Source: EVENT_SOURCE,
      DetailType: detailType,
      Detail: JSON.stringify(detail),
    };
    const { FailedEntryCount, Entries } = await client.send(new PutEventsCommand({ Entries: [entry] }));
    if (FailedEntryCount) throw new Outage(`${object}: it refused the event (${Entries?.[0]?.ErrorCode})`);
  } catch (error) {
    throw awsFailure(error, { object, action: 'events:PutEvents', ifMissing: 'check the eventBus prop' });
  } finally {
    client.destroy();
  }
}
