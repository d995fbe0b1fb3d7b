import { expect, test } from 'vitest';
import { checkThresholds } from '../../../lib/compare/gate.ts';
import { sourceLayout } from '../../../lib/compare/layout.ts';
import { generalReason } from '../../../lib/compare/reasons.ts';
import { buildReport } from '../../../lib/compare/report.ts';
import { amountsOf, podResources } from '../../../lib/compare/requests.ts';
import { summaryTable } from '../../../lib/compare/tables.ts';
import { parseThresholds } from '../../../lib/compare/thresholds.ts';
import { container, node, pod } from '../../local/index.ts';
import { copy, layoutOf } from './layouts.ts';

const podRequests = (object) => amountsOf(podResources(object));

const GIB = 2 ** 30;
const asks = (cpu, extra = {}) => ({ ...container({ cpu }), ...extra });
const sidecar = (cpu) => asks(cpu, { restartPolicy: 'Always' });

test.each([
  ['containers add up', { containers: [asks('1'), asks('250m'), { name: 'none' }] }, 1250],
  [
    'the largest init container counts if it is larger',
    { containers: [asks('1')], initContainers: [asks('3'), asks('2')] },
    3000,
  ],
  ['a sidecar adds to the containers', { containers: [asks('1')], initContainers: [sidecar('0.5')] }, 1500],
  [
    'a sidecar adds to later init containers',
    { containers: [asks('1')], initContainers: [sidecar('1'), asks('2')] },
    3000,
  ],
  ['but not to earlier ones', { containers: [asks('100m')], initContainers: [asks('2'), sidecar('1')] }, 2000],
  ['overhead comes on top', { containers: [asks('1')], initContainers: [asks('2')], overhead: { cpu: '250m' } }, 2250],
  [
    "the Pod's own requests replace its containers'",
    { containers: [asks('1')], resources: { requests: { cpu: '4' } } },
    4000,
  ],
  ['fractions are added before they are rounded', { containers: [asks('500u'), asks('500u')] }, 1],
])('requests: %s', (_, spec, cpuMillis) => expect(podRequests(pod('p', { spec })).cpuMillis).toBe(cpuMillis));

const infeasible = { conditions: [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }] };
const holding = (status) => ({ containerStatuses: [{ name: asks('1').name, ...status }] });
const has = (cpu) => ({ resources: { requests: { cpu } } });

test.each([
  ['one under way takes the larger size', {}, holding(has('1')), 8000],
  ['what is allocated counts too', {}, holding({ ...has('1'), allocatedResources: { cpu: '9' } }), 9000],
  ['an infeasible one keeps its size', {}, { ...infeasible, ...holding(has('1')) }, 1000],
  ['or what is allocated', {}, { ...infeasible, ...holding({ allocatedResources: { cpu: '2' } }) }, 2000],
  ['as said before 1.33', {}, { resize: 'Infeasible', ...holding(has('1')) }, 1000],
  ['and for the Pod as a whole', has('16'), { ...infeasible, ...has('3') }, 3000],
])('a resize: %s', (_, spec, status, cpuMillis) =>
  expect(podRequests(pod('p', { spec: { containers: [asks('8')], ...spec }, status })).cpuMillis).toBe(cpuMillis),
);

test('reads every form of quantity, and any vendor’s GPUs', () => {
  const of = (requests) => podRequests(pod('p', { spec: { containers: [container(requests)] } }));
  const bytes = ['1.5Gi', '129M', '12e6', '1k', '1500m', 7].map((memory) => of({ memory }).memoryBytes);
  expect(bytes).toEqual([1.5 * GIB, 129e6, 12e6, 1000, 2, 7]);
  expect(of({ 'nvidia.com/gpu': '2', 'amd.com/gpu': '1', 'example.com/fpga': '5' }).gpus).toBe(3);
});

test('groups reasons whatever the counts of nodes', () => {
  const reasons = [
    '0/5 nodes are available: 3 Insufficient cpu, 2 node(s) had untolerated taint {a.io/b: c}. preemption: 0/5 nodes are available: 5 No victims.',
    '0/9 nodes are available: 1 node(s) had untolerated taint {a.io/b: c}, 8 Insufficient cpu. no new claims to deallocate, preemption: none.',
  ].map(generalReason);
  expect(new Set(reasons)).toEqual(new Set(['Insufficient cpu, node(s) had untolerated taint {a.io/b: c}']));
});

const zoned = (name, zone) => node(name, { metadata: { labels: { 'topology.kubernetes.io/zone': zone } } });
const bound = { type: 'PodScheduled', status: 'True', lastTransitionTime: '2026-01-01T00:00:03Z' };
const target = await layoutOf([
  zoned('a', 'east'),
  zoned('b', 'east'),
  zoned('c', 'west'),
  copy(
    'same',
    { from: 'a', on: 'a' },
    { metadata: { creationTimestamp: '2026-01-01T00:00:00Z' }, status: { conditions: [bound] } },
  ),
  copy(
    'moved',
    { from: 'c', on: 'a', cpu: '5500m' },
    { metadata: { annotations: { 'kube-syncer/preemptions': '2' } } },
  ),
  copy('refused', { from: 'b', why: '0/3 nodes are available: 3 Insufficient cpu.' }),
  copy('rescued', { on: 'b' }),
  copy('waiting', {}),
  copy('done', { from: 'b', on: 'b', cpu: '4' }, { status: { phase: 'Succeeded' } }),
  copy('never-ran', { from: 'b' }, { status: { phase: 'Failed' } }),
  copy('baseline', { from: 'a', on: 'a', placement: 'baseline' }),
  copy('pinned', { from: 'b', on: 'b', placement: 'pinned' }),
  copy('agent', { from: 'c', on: 'c', owner: 'DaemonSet/agent' }),
  pod('foreign', { spec: { nodeName: 'b' } }),
]);
const report = buildReport(sourceLayout(target), target);

test('counts pinned, DaemonSet, baseline and foreign Pods as load but not as decisions, and finished ones the other way', () => {
  expect(report.decisions).toEqual({
    total: 6,
    same: 2,
    elsewhere: 1,
    elsewhereAlike: 0,
    placedByReferenceOnly: 1,
    placedByCandidateOnly: 1,
    placedByNeither: 1,
    unmatched: 0,
  });
  const cpu = ({ nodes }) => nodes.map(({ requested }) => requested.cpuMillis);
  expect([cpu(report.reference), cpu(report.candidate)]).toEqual([
    [2000, 2100, 6500],
    [7500, 2100, 1000],
  ]);
  expect(report.reference).toMatchObject({ nodesInUse: 3, preemptions: null, secondsToSchedule: null });
  expect(report.candidate).toMatchObject({
    placed: 4,
    unschedulable: 1,
    pending: 1,
    nodesInUse: 2,
    preemptions: 2,
    reasons: [{ reason: 'Insufficient cpu', pods: ['default/refused'] }],
    secondsToSchedule: { median: 3, max: 3 },
    zones: [
      { zone: 'east', nodesInUse: 2, requested: { cpuMillis: 9600 } },
      { zone: 'west', nodesInUse: 0 },
    ],
  });
});

test('calls free capacity stranded by the share of the demand that does not fit into it', () => {
  expect(report.typicalPod).toEqual({ cpuMillis: 1000, memoryBytes: GIB, gpus: 0 });
  // Only the Pod of 100m fits into the 500m of node a. The Pods ask for 11,600m in all.
  expect(report.candidate.stranded.cpuMillis).toBe(Math.round((500 * 11_500) / 11_600));
  // In the source, node c runs the Pod of 5,500m, which the 1,500m that it leaves cannot take again.
  expect(report.reference.stranded.cpuMillis).toBe(Math.round((1500 * 5500) / 11_600));
});

test('sees GPUs and other extended resources that are scattered over nodes', async () => {
  const TPU = 'google.com/tpu';
  const wants = (count) => ({ spec: { containers: [container({ 'nvidia.com/gpu': count, [TPU]: count })] } });
  const names = ['a', 'b', 'c', 'd'];
  const layout = await layoutOf([
    ...names.map((name) => node(name, { status: { allocatable: { 'nvidia.com/gpu': '8', [TPU]: '8' } } })),
    ...names.map((name) => copy(name, { from: name, on: name }, wants('1'))),
    copy('large', { why: 'no room' }, wants('8')),
  ]);
  const scattered = buildReport(sourceLayout(layout), layout);
  // 28 are free, and 8 of the 12 that Pods ask for cannot use them.
  expect(scattered.candidate.stranded.gpus).toBeCloseTo((28 * 8) / 12);
  expect(summaryTable(scattered).rows).toContainEqual([`${TPU} stranded`, '18.67', '18.67']);
  expect(checkThresholds(parseThresholds([`stranded-${TPU}>10`]), scattered)).toMatchObject([{ failed: true }]);
});

test.each([
  ['unschedulable>0', 0, true],
  ['unschedulable>+0', 2, false],
  ['nodes > +50%', 4.5, false],
  ['stranded-memory>20', 20, true],
  ['preemptions>2', 2, false],
])('the threshold %s has a limit of %d', (text, limit, failed) =>
  expect(checkThresholds(parseThresholds([text, 'pending>1']), report)).toMatchObject([
    { limit, failed },
    { failed: false },
  ]),
);

test('refuses a threshold that cannot be judged, rather than pass it', async () => {
  expect(() => parseThresholds(['unschedulable'])).toThrow('in quotes');
  expect(() => parseThresholds(['nodes>1,speed>1'])).toThrow('use one of unschedulable');
  expect(() => checkThresholds(parseThresholds(['preemptions>+0']), report)).toThrow('not known for source');
  const idle = await layoutOf([node('a'), copy('p', { from: 'a' })]);
  expect(() => checkThresholds(parseThresholds(['unschedulable>0']), buildReport(sourceLayout(idle), idle))).toThrow(
    'no decision to judge',
  );
});

test('a side that has done part of the work does not pass for using fewer nodes', async () => {
  const withPods = (name, ...pods) => layoutOf([node('a'), node('b'), copy('first', { on: 'a' }), ...pods], name);
  const whole = await withPods('whole', copy('second', { on: 'b' }));
  const stalled = await withPods('stalled', copy('second', {}));
  const short = await withPods('short');
  const gate = (text, reference, candidate) =>
    checkThresholds(parseThresholds([text]), buildReport(reference, candidate)).map(({ failed }) => failed);

  expect(() => gate('nodes>+0', whole, stalled)).toThrow('stalled has no verdict yet on 1 of the Pods');
  expect(() => gate('nodes>+0', stalled, whole)).toThrow('stalled has no verdict');
  expect(gate('nodes>+0,pending>0', whole, stalled)).toEqual([false, true]);
  expect(() => gate('nodes>+0,pending>0', whole, short)).toThrow('the loads differ');
  expect(() => gate('nodes>+0', short, whole)).toThrow('the loads differ');
  expect(gate('nodes>+0,unmatched>0', whole, short)).toEqual([false, true]);
  expect(gate('nodes>+0,unmatched>1', whole, short)).toEqual([false, false]);

  const done = { status: { phase: 'Succeeded' } };
  const [ran, neverRan] = [copy('second', { on: 'b' }, done), copy('second', {}, done)];
  expect(gate('nodes>+0', await withPods('ran', ran), await withPods('never', neverRan))).toEqual([false]);
});

test('a trace without bindings is no excuse for leaving Pods out', async () => {
  const small = await layoutOf([node('a'), copy('first', { on: 'a' }), copy('second', { why: 'no room' })]);
  const gate = (text) => checkThresholds(parseThresholds([text]), buildReport(sourceLayout(small), small));
  for (const text of ['unschedulable>+0', 'nodes>5']) expect(() => gate(text)).toThrow('shows no Pod on a node');
  expect(gate('unschedulable>1')).toMatchObject([{ failed: false }]);
});
