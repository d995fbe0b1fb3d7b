import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { SyncEvent } from '../../engine/types.ts';
import type { SyncStatus } from '../../state/status.ts';
import { measureOf } from '../measures.ts';

const PREFIX = 'kube_syncer_';
const LAG_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
const PHASES: SyncStatus['phase'][] = ['running', 'idle', 'paused', 'stopped', 'promoted'];

/** What is read from a sync's state, so every replica reports the same. An unknown value is left out, never guessed. */
const READINGS: [name: string, help: string, read: (status: SyncStatus) => number | null | undefined][] = [
  ['staleness_seconds', 'How far behind its source the target may be.', (status) => status.stalenessSeconds],
  ['parked_objects', 'Objects that cannot be copied as things stand.', (status) => status.parkedCount],
  ['held_deletes', 'Deletes that wait for approval.', (status) => status.heldCount],
  [
    'readiness_problems',
    "Problems that a standby's last check of itself found.",
    (status) => status.readiness?.problemCount,
  ],
  ['in_step', '1 if every list is in and nothing is parked, held or failing.', (status) => Number(status.inStep)],
];

/** The measures of the syncs in this process, for Prometheus. The only labels are a sync's name and its phase. */
export class Metrics {
  readonly registry = new Registry();
  readonly #counters = {
    Applied: new Counter(this.#named('applied_total', 'Writes that this process has made to the target.')),
    Relists: new Counter(
      this.#named('relists_total', 'Lists of the source that this process has begun, but for audits.'),
    ),
    Errors: new Counter(this.#named('errors_total', 'Failures that this process has met.')),
  };
  readonly #failedWindows = new Counter(this.#named('failed_windows_total', 'Windows that could not start or go on.'));
  readonly #lag = new Histogram({
    ...this.#named('lag_seconds', "From an event's arrival to the end of its write."),
    buckets: LAG_BUCKETS,
  });
  readonly #holdsLease = new Gauge(this.#named('holds_lease', '1 while this process is the one that runs the sync.'));
  readonly #phase = new Gauge({
    ...this.#named('phase', '1 for the phase that "status" shows.'),
    labelNames: ['sync', 'phase'],
  });
  readonly #readings = READINGS.map(([name, help, read]) => ({ gauge: new Gauge(this.#named(name, help)), read }));

  constructor(syncs: string[]) {
    // A series that first appears at 1 shows no increase.
    for (const sync of syncs) {
      for (const counter of [...Object.values(this.#counters), this.#failedWindows]) counter.inc({ sync }, 0);
      this.#lag.zero({ sync });
      this.setHoldsLease(sync, false);
    }
  }

  observe(sync: string, event: SyncEvent): void {
    const measure = measureOf(event);
    if (measure) this.#counters[measure.counts].inc({ sync });
    if (measure?.lagMs !== undefined) this.#lag.observe({ sync }, measure.lagMs / 1000);
  }

  windowFailed(sync: string): void {
    this.#failedWindows.inc({ sync });
  }

  setHoldsLease(sync: string, holds: boolean): void {
    this.#holdsLease.set({ sync }, Number(holds));
  }

  /** The text for one scrape. A sync whose state is unknown has no entry in `statuses`. */
  render(statuses: SyncStatus[]): Promise<string> {
    for (const gauge of [this.#phase, ...this.#readings.map(({ gauge }) => gauge)]) gauge.reset();
    for (const status of statuses) {
      const { sync } = status;
      for (const phase of PHASES) this.#phase.set({ sync, phase }, Number(phase === status.phase));
      for (const { gauge, read } of this.#readings) {
        const value = read(status);
        if (typeof value === 'number') gauge.set({ sync }, value);
      }
    }
    return this.registry.metrics();
  }

  #named(name: string, help: string): { name: string; help: string; labelNames: string[]; registers: Registry[] } {
    return { name: PREFIX + name, help, labelNames: ['sync'], registers: [this.registry] };
  }
}
