// List prices in US dollars for us-east-1, before any free tier. docs/deploy.md gives the bill line by line.
import { DISPATCHER_MEMORY_MB } from '../../infra/props.ts';

const ARM_GB_SECOND = 0.0000133334;
const INVOCATION = 0.2e-6;
const SCHEDULER_TICK = 1e-6;
const WRITE_UNIT = 0.625e-6;
const READ_UNIT = 0.125e-6;
const METRIC = 0.3;
const ALARM = 0.1;
const DASHBOARD = 3;
const LOG_GB = 0.5;
const MINUTES_A_MONTH = 30 * 24 * 60;

/** Of a deployment with one sync. */
export const MONITORING = { metrics: 7, alarms: 10 };
// These are allowances, not measurements.
const TICK_SECONDS = 0.25;
const LOG_KB_A_MINUTE = 5;
const READS_BESIDE_THE_CONTROL_RECORD = 10;

/** What one sync's workers use in a minute. */
export interface Consumption {
  seconds: number;
  memoryMb: number;
  writeUnits: number;
}

/** The kilobytes that DynamoDB charges for these PutItem requests. */
export function writeUnits(puts: { body: string }[]) {
  const bytesOf = ([name, { S, B }]) => name.length + (B ? Buffer.byteLength(B, 'base64') : Buffer.byteLength(S));
  const sizes = puts.map(({ body }) =>
    Object.entries(JSON.parse(body).Item).reduce((sum, each) => sum + bytesOf(each), 0),
  );
  return sizes.reduce((sum, bytes) => sum + Math.ceil(bytes / 1024), 0);
}

/** A deployment of one sync with the construct's defaults, and so a tick a minute. */
export function monthlyBill({ seconds, memoryMb, writeUnits }: Consumption) {
  const gbSeconds = (seconds * memoryMb + TICK_SECONDS * DISPATCHER_MEMORY_MB) / 1024;
  const lambda = gbSeconds * ARM_GB_SECOND + 2 * INVOCATION + SCHEDULER_TICK;
  // A worker reads the control record every second.
  const table = writeUnits * WRITE_UNIT + (seconds + READS_BESIDE_THE_CONTROL_RECORD) * READ_UNIT;
  const logs = (LOG_KB_A_MINUTE / 2 ** 20) * LOG_GB;
  const monitoring = MONITORING.metrics * METRIC + MONITORING.alarms * ALARM + DASHBOARD;
  return (lambda + table + logs) * MINUTES_A_MONTH + monitoring;
}
