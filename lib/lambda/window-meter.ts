import type { SyncEvent } from '../engine/types.ts';
import { measureOf } from '../run/measures.ts';
import type { Telemetry } from './telemetry.ts';

// Logs are billed by the byte, so a first copy of 150,000 objects must not write a line or a value for each.
const MOST_LAGS = 500;
const MOST_WARNINGS = 50;

/** Turns a window's events into log lines, and into metrics at each `flush`. */
export class WindowMeter {
  private period = emptyPeriod();

  constructor(private readonly telemetry: Pick<Telemetry, 'log' | 'publish'>) {}

  observe(event: SyncEvent): void {
    const { log } = this.telemetry;
    const measure = measureOf(event);
    if (measure) this.period.counts[measure.counts]++;
    if (measure?.lagMs !== undefined) this.sample(measure.lagMs);
    switch (event.type) {
      case 'outcome': {
        const { resource, key, result } = event.outcome;
        if ('cause' in event.outcome) this.warn(result, { resource, key, cause: event.outcome.cause });
        break;
      }
      case 'list':
        log.info(event.audit ? 'auditing' : 'listing', { resource: event.resource });
        break;
      case 'error':
        this.warn('waiting out a failure', { resource: event.resource, cause: event.cause, stack: event.stack });
        break;
      case 'note':
        log.info(event.text);
        break;
      case 'started':
        log.info('window started');
        break;
    }
  }

  flush(): void {
    const { counts, lags, warnings } = this.period;
    this.period = emptyPeriod();
    if (warnings > MOST_WARNINGS) this.telemetry.log.warn('warnings left out', { count: warnings - MOST_WARNINGS });
    this.telemetry.publish({ ...counts, Lag: lags });
  }

  private sample(lagMs: number): void {
    const { period } = this;
    // Reservoir sampling: each write of the period is as likely to be kept, so percentiles stay fair.
    const slot = ++period.timed <= MOST_LAGS ? period.timed - 1 : Math.floor(Math.random() * period.timed);
    if (slot < MOST_LAGS) period.lags[slot] = Math.round(lagMs);
  }

  private warn(message: string, fields: Record<string, unknown>): void {
    if (++this.period.warnings <= MOST_WARNINGS) this.telemetry.log.warn(message, fields);
  }
}

function emptyPeriod() {
  return { counts: { Applied: 0, Relists: 0, Errors: 0 }, warnings: 0, timed: 0, lags: [] as number[] };
}
