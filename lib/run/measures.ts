import { WRITES } from '../apply/outcome.ts';
import type { SyncEvent } from '../engine/types.ts';

/** What one event adds to a sync's metrics, on CloudWatch and in Prometheus alike. */
export function measureOf(event: SyncEvent): { counts: 'Applied' | 'Relists' | 'Errors'; lagMs?: number } | undefined {
  if (event.type === 'outcome' && WRITES.includes(event.outcome.result))
    return { counts: 'Applied', lagMs: event.lagMs };
  if (event.type === 'list' && !event.audit) return { counts: 'Relists' };
  return event.type === 'error' ? { counts: 'Errors' } : undefined;
}
