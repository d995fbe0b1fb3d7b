import type { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  type CreateAlarmOptions,
  Dashboard,
  GraphWidget,
  type IMetric,
  MathExpression,
  Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { METRIC_NAMESPACE, METRIC_UNITS, type MetricName, MOST_SYNCS_ALARMED_SINGLY } from '../lib/lambda/contract.ts';
import { letAlarmsPublish } from './alarm-topic.ts';
import type { KubeSyncerProps } from './props.ts';

export interface MonitoringProps extends Pick<KubeSyncerProps, 'alarmTopic' | 'maxStaleness' | 'dashboard'> {
  readonly table: ITable;
  readonly failureQueue: IQueue;
  readonly syncNames: string[];
  readonly unwatched: string[];
  /** The standbys that check their readiness at each audit. */
  readonly selfChecking: string[];
  readonly tick: Duration;
  readonly functions: Record<'Dispatcher' | 'Worker', IFunction>;
}

// Lambda dates an error by its invocation's start, so two failed windows can lie half an hour in the past.
const ERRORS_SPAN_MINUTES = 40;

const MOST_ALARMS_IN_A_WIDGET = 100;

const GRAPHS: [MetricName, string][] = [
  ['Staleness', 'Maximum'],
  ['Lag', 'p99'],
  ['Applied', 'Sum'],
  ['Parked', 'Maximum'],
  ['Held', 'Maximum'],
  ['ReadinessProblems', 'Maximum'],
  ['Relists', 'Sum'],
  ['Errors', 'Sum'],
];

export class Monitoring extends Construct {
  readonly alarms: Alarm[] = [];
  readonly #props: MonitoringProps;
  readonly #many: boolean;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    this.#props = props;
    this.#many = props.syncNames.length > MOST_SYNCS_ALARMED_SINGLY;
    const watched = props.syncNames.filter((name) => !props.unwatched.includes(name));
    for (const sync of this.#many && watched.length > 0 ? [undefined] : watched) this.#watchSync(sync);
    this.#watchFunctions();
    if (props.alarmTopic) letAlarmsPublish(this, props.alarmTopic);
    if (props.dashboard ?? true) this.#addDashboard();
  }

  /** The next tick makes up for one mishap, so each of these alarms waits for a second. */
  #watchFunctions(): void {
    const { functions, failureQueue, tick } = this.#props;
    const sum = { period: tick, statistic: 'Sum' };
    const ifRepeated = (id: string, metric: IMetric, alarmDescription: string): Alarm =>
      this.#alarm(id, metric, {
        alarmDescription,
        threshold: 0,
        evaluationPeriods: Math.max(5, Math.ceil(ERRORS_SPAN_MINUTES / tick.toMinutes())),
        datapointsToAlarm: 2,
        treatMissingData: TreatMissingData.NOT_BREACHING,
      });
    const raise = "Raise reservedConcurrency, or the account's quota of concurrent executions.";
    for (const [name, each] of Object.entries(functions)) {
      const subject = `The kube-syncer ${name.toLowerCase()}`;
      const why = 'Its log and the failure queue say why.';
      ifRepeated(`${name}Errors`, each.metricErrors(sum), `${subject} keeps failing. ${why}`);
      ifRepeated(`${name}Throttles`, each.metricThrottles(sum), `${subject} is throttled. ${raise}`);
      ifRepeated(`${name}Dropped`, each.metric('AsyncEventsDropped', sum), `${subject} loses its events. ${why}`);
    }
    // The queue's depth would stay above zero for two weeks after one failure.
    const arrivals = failureQueue.metricNumberOfMessagesSent(sum);
    ifRepeated('Failures', arrivals, 'Ticks or invocations of kube-syncer keep failing. The failure queue says why.');
  }

  /** Ticks drift by up to a minute, so one period may have no reading. No alarm turns on a single gap. */
  #watchSync(sync: string | undefined): void {
    const { maxStaleness, tick, table, selfChecking } = this.#props;
    const id = (what: string): string => (sync ? `${what}-${sync}` : what);
    const advice = `Run: kube-syncer status --state dynamodb://${table.tableArn}${sync ? ` --sync ${sync}` : ''}`;
    const subject = sync ? `Sync ${sync}` : 'A sync';
    const stale = this.#alarm(id('Stale'), this.#metric('Staleness', 'Maximum', sync), {
      alarmDescription: `${subject} is behind its source, or does not report. ${advice}`,
      threshold: maxStaleness?.toSeconds() ?? Math.max(300, 3 * tick.toSeconds()),
      evaluationPeriods: 3,
      treatMissingData: TreatMissingData.MISSING,
    });
    // A new alarm has no data either. It begins in this state, so the topic hears only of a sync that falls silent.
    if (this.#props.alarmTopic) stale.addInsufficientDataAction(new SnsAction(this.#props.alarmTopic));
    // An object that waits a moment for its dependency is parked too, and needs nobody.
    this.#alarm(id('Parked'), this.#metric('Parked', 'Maximum', sync), {
      alarmDescription: `${subject} has objects that it cannot copy. ${advice}`,
      threshold: 0,
      evaluationPeriods: tick.toMinutes() < 5 ? 5 : 2,
      treatMissingData: TreatMissingData.IGNORE,
    });
    this.#alarm(id('Held'), this.#metric('Held', 'Maximum', sync), {
      alarmDescription: `${subject} holds deletes that wait for approval. ${advice}`,
      threshold: 0,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.IGNORE,
    });
    if (!selfChecking.some((name) => !sync || name === sync)) return;
    this.#alarm(id('NotReady'), this.#metric('ReadinessProblems', 'Maximum', sync), {
      alarmDescription: `${subject} is a standby that would not take over. ${advice}`,
      threshold: 0,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.IGNORE,
    });
  }

  #alarm(id: string, metric: IMetric, options: CreateAlarmOptions): Alarm {
    const comparisonOperator = ComparisonOperator.GREATER_THAN_THRESHOLD;
    const alarm = new Alarm(this, id, { metric, comparisonOperator, ...options });
    const { alarmTopic } = this.#props;
    if (alarmTopic) {
      alarm.addAlarmAction(new SnsAction(alarmTopic));
      alarm.addOkAction(new SnsAction(alarmTopic));
    }
    this.alarms.push(alarm);
    return alarm;
  }

  #metric(metricName: MetricName, statistic: string, sync: string | undefined): Metric {
    const { table, tick } = this.#props;
    const dimensionsMap = { service: table.tableName, ...(sync && { sync }) };
    return new Metric({ namespace: METRIC_NAMESPACE, metricName, statistic, dimensionsMap, period: tick });
  }

  #lines(name: MetricName, statistic: string): IMetric[] {
    const { table, tick } = this.#props;
    const syncNames = name === 'ReadinessProblems' ? this.#props.selfChecking : this.#props.syncNames;
    if (!this.#many) return syncNames.map((sync) => this.#metric(name, statistic, sync).with({ label: sync }));
    const query = `{${METRIC_NAMESPACE},service,sync} MetricName="${name}" service="${table.tableName}"`;
    return [new MathExpression({ expression: `SEARCH('${query}', '${statistic}')`, label: '', period: tick })];
  }

  #addDashboard(): void {
    const { functions, tick } = this.#props;
    const graph = (title: string, left: IMetric[], label: string): GraphWidget =>
      new GraphWidget({ title, left, width: 12, leftYAxis: { min: 0, label, showUnits: false } });
    const failures = Object.entries(functions).map(([label, each]) => each.metricErrors({ label, period: tick }));
    // A dozen ticks, in the one unit that a dashboard's range may have.
    const hours = Math.max(3, Math.ceil((12 * tick.toMinutes()) / 60));
    const panels = Array.from({ length: Math.ceil(this.alarms.length / MOST_ALARMS_IN_A_WIDGET) }, (_, index) => {
      const alarms = this.alarms.slice(index * MOST_ALARMS_IN_A_WIDGET, (index + 1) * MOST_ALARMS_IN_A_WIDGET);
      return new AlarmStatusWidget({ title: 'Alarms', alarms, width: 24 });
    });
    new Dashboard(this, 'Dashboard', {
      start: `-PT${hours}H`,
      widgets: [
        panels,
        [
          ...GRAPHS.filter(([name]) => name !== 'ReadinessProblems' || this.#props.selfChecking.length > 0).map(
            ([name, how]) => graph(`${name} (${how})`, this.#lines(name, how), METRIC_UNITS[name]),
          ),
          graph('Failed invocations', failures, 'Count'),
        ],
      ],
    });
  }
}
