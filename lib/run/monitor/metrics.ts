import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { SyncEvent } from '../../engine/types.ts';
import type { SyncStatus } from '../../state/status.ts';
import { type Levels, levelsOf, measureOf, type Report } from '../measures.ts';

const PREFIX = 'kube_syncer_';
const LAG_BUCKETS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
const PHASES: SyncStatus['phase'][] = ['running', 'idle', 'paused', 'stopped', 'promoted'];

/** What is read from a sync's state, so every replica reports the same. */
const LEVELS: Record<keyof Levels, [name: string, help: string]> = {
  Staleness: ['staleness_seconds', 'How far behind its source the target may be.'],
  Parked: ['parked_objects', 'Objects that cannot be copied as things stand.'],
  Held: ['held_deletes', 'Deletes that wait for approval.'],
  ReadinessProblems: ['readiness_problems', "Problems that a standby's last check of itself found."],
};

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
  readonly #inStep = new Gauge(this.#named('in_step', '1 if every list is in and nothing is parked, held or failing.'));
  readonly #levels = Object.entries(LEVELS).map(([level, [name, help]]) => ({
    level: level as keyof Levels,
    gauge: new Gauge(this.#named(name, help)),
  }));
  readonly #startTime = new Gauge(this.#named('start_time_seconds', 'When this process started, since the epoch.'));

  constructor(syncs: string[]) {
    // A series that first appears at 1 shows no increase.
    for (const sync of syncs) {
      for (const counter of [...Object.values(this.#counters), this.#failedWindows]) counter.inc({ sync }, 0);
      this.#lag.zero({ sync });
      this.#startTime.set({ sync }, Math.round(performance.timeOrigin / 1000));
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

  /** The text for one scrape. A sync whose state is unknown has no report, and nothing is guessed for it. */
  render(reports: Report[]): Promise<string> {
    for (const gauge of [this.#phase, this.#inStep, ...this.#levels.map(({ gauge }) => gauge)]) gauge.reset();
    for (const report of reports) {
      const { sync, phase, inStep } = report.status;
      for (const each of PHASES) this.#phase.set({ sync, phase: each }, Number(each === phase));
      this.#inStep.set({ sync }, Number(inStep));
      const levels = levelsOf([report], Date.now());
      for (const { level, gauge } of this.#levels) if (levels[level] !== undefined) gauge.set({ sync }, levels[level]);
    }
    return this.registry.metrics();
  }

  #named(name: string, help: string): { name: string; help: string; labelNames: string[]; registers: Registry[] } {
    return { name: PREFIX + name, help, labelNames: ['sync'], registers: [this.registry] };
  }
}
