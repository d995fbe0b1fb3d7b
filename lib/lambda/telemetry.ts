import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import { messageOf, Outage, SyncError } from '../base/errors.ts';
import { METRIC_NAMESPACE, METRIC_UNITS, type MetricName } from './contract.ts';

/** The part of Lambda's context that the functions use. */
export interface Invocation {
  awsRequestId: string;
  getRemainingTimeInMillis(): number;
}

export type Readings = Partial<Record<MetricName, number | number[]>>;

/** Structured logs and embedded metrics, of one sync or of the whole deployment. */
export class Telemetry {
  readonly log: Logger;
  readonly #metrics: Metrics;

  constructor(service: string, invocation: Invocation, sync?: string) {
    const scope: Record<string, string> = sync === undefined ? {} : { sync };
    this.log = new Logger({ serviceName: service, persistentKeys: { ...scope, requestId: invocation.awsRequestId } });
    this.#metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: service, defaultDimensions: scope });
  }

  publish(readings: Readings): void {
    for (const [name, values] of Object.entries(readings)) {
      for (const value of [values ?? []].flat()) this.#metrics.addMetric(name, METRIC_UNITS[name as MetricName], value);
    }
    if (this.#metrics.hasStoredMetrics()) this.#metrics.publishStoredMetrics();
  }

  failure(message: string, error: unknown): void {
    const expected = error instanceof SyncError || error instanceof Outage;
    this.log.error(message, { cause: messageOf(error), ...(!expected && { stack: (error as Error)?.stack }) });
    this.publish({ Errors: 1 });
  }
}
