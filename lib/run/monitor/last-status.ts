import { systemClock } from '../../base/clock.ts';
import type { Checkpoint, Control } from '../../state/records.ts';
import { statusOf } from '../../state/status.ts';
import type { Store } from '../../state/store.ts';
import { readState } from '../../state/sync-state.ts';
import type { Report } from '../measures.ts';

/** However often anyone scrapes, the state is read no more often than this. */
const FRESH_MS = 1000;
/** Well inside Prometheus' default timeout of 10 s. */
const PATIENCE_MS = 2000;

/**
 * Reads a sync's status for a scrape. While the store is down it goes by the last state that it read, so that staleness
 * grows, and "in step" is not said.
 */
export function statusReader(store: Store, name: string): () => Promise<Report | undefined> {
  let last: [Checkpoint | undefined, Control] | undefined;
  let isCurrent = false;
  let reading: Promise<void> | undefined;
  let endedAt = 0;
  async function read(): Promise<void> {
    isCurrent = false;
    try {
      last = await readState(store, name);
      isCurrent = true;
    } catch {
      // The sync meets the same failure, and reports it.
    }
    [reading, endedAt] = [undefined, Date.now()];
  }
  return async () => {
    if (Date.now() - endedAt >= FRESH_MS) reading ??= read();
    const answered = new AbortController();
    await Promise.race([reading, systemClock.sleep(PATIENCE_MS, answered.signal)]);
    answered.abort();
    if (!last?.[0]) return undefined;
    const status = statusOf(name, last[0], last[1], Date.now());
    return { checkpoint: last[0], status: { ...status, inStep: status.inStep && isCurrent } };
  };
}
