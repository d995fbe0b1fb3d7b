import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { METRIC_UNITS } from '../../../lib/lambda/contract.ts';
import { parseListenAddress } from '../../../lib/run/monitor/address.ts';
import { statusReader } from '../../../lib/run/monitor/last-status.ts';
import { Metrics } from '../../../lib/run/monitor/metrics.ts';
import { FolderStore } from '../../../lib/state/folder-store.ts';
import { checkpointKey, toStored } from '../../../lib/state/sync-state.ts';
import { eventually, tempDir } from '../../local/index.ts';
import { promtool } from '../../local/promtool.ts';
import { ROOT } from '../../local/root.ts';

const RULES = join(ROOT, 'docs/examples/prometheus/alerts.yaml');
const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];

const status = {
  sync: 'a',
  phase: 'running',
  inStep: true,
  stalenessSeconds: 2,
  parkedCount: 0,
  heldCount: 0,
  readiness: { problemCount: 0 },
};
const scrape = () => new Metrics(['a']).render([{ status, checkpoint: { readiness: {} } }]);

test('promtool accepts the metrics and the rules', async () => {
  expect(promtool(['check', 'metrics'], await scrape())).toEqual({ code: 0, output: '' });
  expect(promtool(['check', 'rules', RULES])).toMatchObject({ code: 0, output: expect.stringContaining('SUCCESS') });
});

test('every measure on CloudWatch, and every one that a rule reads, is served', async () => {
  const text = await scrape();
  const snakeCase = (name: string) => name.replace(/\B[A-Z]/g, '_$&').toLowerCase();
  const read = rules.flatMap(({ expr }) => expr.match(/(?<=kube_syncer_)\w+/g));
  for (const name of [...Object.keys(METRIC_UNITS).map(snakeCase), ...read])
    expect(text).toMatch(new RegExp(`^kube_syncer_${name}\\w*\\{.*sync="a"`, 'm'));
});

test('a first copy is as stale as on CloudWatch: from its last checkpoint, or from its start if it fails', async () => {
  const checkpoint = { beganAt: Date.now() - 36_000_000, savedAt: Date.now() };
  const hoursBehind = async (phase: string) => {
    const listing = { ...status, stalenessSeconds: null, resources: [{ phase }] };
    const text = await new Metrics(['a']).render([{ status: listing, checkpoint }]);
    return Math.round(Number(/^kube_syncer_staleness_seconds\S+ (.*)/m.exec(text)?.[1]) / 3600);
  };
  expect([await hoursBehind('listing'), await hoursBehind('failing')]).toEqual([0, 10]);
});

const HEALTHY = {
  holds_lease: '1x30',
  staleness_seconds: '5x30',
  parked_objects: '0x30',
  held_deletes: '0x30',
  failed_windows_total: '0x30',
  start_time_seconds: '7x30',
};
const paused = { 'phase{phase="paused",sync="a"}': '1x30' };

test.each([
  ['a sync in step', {}, []],
  ['one that falls behind', { staleness_seconds: '0+60x30' }, ['KubeSyncerStale']],
  ['one that is left paused', { staleness_seconds: '0+60x30', ...paused }, ['KubeSyncerStale']],
  ['one replica that cannot read the state', { 'staleness_seconds{pod="b",sync="a"}': '0+60x30' }, []],
  ['a first start', { staleness_seconds: '_x2 5x28' }, []],
  ['a state that cannot be read', { staleness_seconds: '_x30' }, ['KubeSyncerStalenessUnknown']],
  ['one of two installations gone', { 'holds_lease{namespace="b",sync="b"}': '1 stale' }, ['KubeSyncerDown']],
  ['no process', { holds_lease: '_x30', staleness_seconds: '_x30' }, ['KubeSyncerDown']],
  ['an object that is parked for a moment', { parked_objects: '0x5 1 0x25' }, []],
  ['one that stays parked', { parked_objects: '1x30' }, ['KubeSyncerParked']],
  ['a held delete', { held_deletes: '0x19 1x10' }, ['KubeSyncerHeld']],
  ['a standby that would not take over', { readiness_problems: '0x19 3x10' }, ['KubeSyncerNotReady']],
  ['one failed window', { failed_windows_total: '0x5 1x25' }, []],
  ['windows that keep failing', { failed_windows_total: '0+12x30' }, ['KubeSyncerWorkerErrors']],
  ['a window that fails every ten minutes', { failed_windows_total: '0x5 1x10 2x15' }, ['KubeSyncerWorkerErrors']],
  ['one restart', { start_time_seconds: '7x5 8x25' }, []],
  ['a process that keeps crashing', { start_time_seconds: '7x5 8x10 9x15' }, ['KubeSyncerRestarts']],
])('the rules, given %s', (_, series, firing) => {
  const input_series = Object.entries({ ...HEALTHY, ...series }).map(([name, values]) => ({
    series: `kube_syncer_${name}${name.includes('{') ? '' : '{sync="a"}'}`,
    values,
  }));
  const expr = 'group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[25m]))';
  const exp_samples = firing.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 }));
  const file = join(tempDir('rules'), 'test.yaml');
  const promql_expr_test = [{ expr, eval_time: '25m', exp_samples }];
  writeFileSync(file, stringify({ rule_files: [RULES], tests: [{ interval: '1m', input_series, promql_expr_test }] }));
  const { code, output } = promtool(['test', 'rules', file]);
  expect(code, output).toBe(0);
});

test('while the store is down, staleness grows and a sync is not said to be in step', async () => {
  const store = new FolderStore(tempDir('state'));
  const resources = { pods: { cursors: {}, listed: true, currentAt: Date.now() } };
  await store.put(checkpointKey('a'), toStored({ format: 1, sourceId: 'x', resources }), undefined);
  const report = statusReader(store, 'a');
  const read = async () => (await report()).status;
  const before = await read();
  expect(before.inStep).toBe(true);
  store.get = () => Promise.reject(new Error('down'));
  await eventually(async () => !(await read()).inStep);
  expect((await read()).stalenessSeconds).toBeGreaterThan(before.stalenessSeconds);
});

test('--listen takes a host and a port, and nothing else', () => {
  expect([':8080', 'localhost:0', '[::1]:9'].map(parseListenAddress)).toEqual([
    { port: 8080 },
    { host: 'localhost', port: 0 },
    { host: '::1', port: 9 },
  ]);
  for (const text of ['8080', 'localhost', 'http://localhost:80', ':65536', '::1:80', ''])
    expect(() => parseListenAddress(text)).toThrow(/is not HOST:PORT/);
});
