import { expect, test } from 'vitest';
import { measure } from '../../../lib/compare/figures.ts';
import type { Ledger } from '../../../lib/compare/ledger.ts';
import { gangOf } from '../../../lib/compare/pod-traits.ts';
import { pod } from '../../local/index.ts';
import { at, busyLedger, GIB, HOUR, ledgerOf, ledgerPod, nodeSpan, PRICES } from './ledgers.ts';

const prices = (hourly) => ({ file: 'prices.yaml', hourly: new Map<string, number>(Object.entries(hourly)) });
const day = ledgerOf(
  10,
  [
    nodeSpan('a'),
    nodeSpan('b', { zone: 'b', to: 6 }),
    nodeSpan('c', { pool: 'big', type: 'X.huge' }),
    nodeSpan('idle', { type: 'rare' }),
  ],
  [
    ledgerPod('agent', [['idle', 0]], { role: 'daemon' }),
    ledgerPod('pinned', [['a', 0]], { role: 'fixed' }),
    ledgerPod(
      'moved',
      [
        ['b', 2, 6, 'displaced'],
        ['c', 7, 9, 'ended'],
      ],
      { arrival: 1 },
    ),
    ledgerPod('victim', [['a', 0, 1, 'preempted']], { outcome: 'preempted' }),
    ledgerPod('huge', [], { reason: '0/4 nodes are available: 4 Insufficient cpu. preemption: no.' }),
    ledgerPod('late-agent', [], { role: 'daemon' }),
    ledgerPod('over', [], {
      outcome: 'refused',
      reason: 'pods "over" is forbidden: exceeded quota: q, requested: pods=1',
    }),
  ],
);

test('accounts for every Pod and Node of a case worked out by hand', () => {
  expect(measure(day, { prices: prices({ 'm.large': 0.5, 'x.huge': 10 }) })).toMatchObject({
    pods: 4,
    unplaced: 3,
    outcomes: { placed: 3, unplaced: 2, refused: 1, preempted: 1 },
    lost: { preempted: 1, displaced: 0 },
    preemptions: 1,
    displaced: 1,
    waitSeconds: { median: 0, max: 7200 },
    peakNodes: 2,
    nodeHours: 10 + 4 + 2,
    cost: 14 * 0.5 + 2 * 10,
    hourlyCost: 10.5,
    unpriced: [],
    resources: { cpu: { requested: 1.7, allocatable: 6.4, utilisation: 17 / 64, peakRequested: 2 } },
    pools: [
      { name: 'general', nodes: 3, peakNodes: 2, nodeHours: 14, cost: 7 },
      { name: 'big', nodes: 1, peakNodes: 1, nodeHours: 2, cost: 20 },
    ],
    zones: [
      { name: 'a', nodeHours: 12 },
      { name: 'b', nodeHours: 4 },
    ],
    withoutNode: [
      { pod: 'shop/victim', outcome: 'preempted' },
      { pod: 'shop/huge', reason: 'Insufficient cpu' },
      { pod: 'shop/late-agent' },
      { pod: 'shop/over', reason: 'exceeded quota: q' },
    ],
  });
});

test('gives no cost, rather than a low one, if a type in use has no price', () => {
  expect(measure(day, { prices: prices({ 'm.large': 0.5 }) })).toMatchObject({
    cost: null,
    unpriced: ['X.huge'],
    pools: [{ cost: 7 }, { cost: null }],
  });
});

test('counts jobs that run past the end, and never counts a Pod beside the one whose place it takes', () => {
  const jobs = [0, 1, 2].map((i) => ledgerPod(`job-${i}`, [[i === 1 ? 'b' : 'a', i, i + 1, 'ended']], { arrival: 0 }));
  expect(measure(ledgerOf(1, [nodeSpan('a'), nodeSpan('b')], jobs))).toMatchObject({
    last: at(3),
    peakNodes: 1,
    nodeHours: 3,
    resources: { cpu: { requested: 1 } },
    waitSeconds: { median: 3600, p99: 7200, max: 7200 },
  });
});

test('measures a snapshot at its one instant', () => {
  const pods = [ledgerPod('p', [['a', 0]], { amounts: { cpu: 3000 } }), ledgerPod('q', [['b', 0]])];
  expect(
    measure(
      ledgerOf(
        0,
        ['a', 'b', 'c'].map((name) => nodeSpan(name)),
        pods,
      ),
    ),
  ).toMatchObject({
    peakNodes: 2,
    nodeHours: 0,
    resources: { cpu: { utilisation: 0.5, stranded: 0.75 } },
    fullness: { cpu: [0.75, 0.25] },
  });
});

test('follows a resize, and a Node that changes its pool', () => {
  const grows = ledgerPod('p', [['a', 0]]);
  grows.requests.push({ from: at(1), amounts: { cpu: 3000, memory: GIB } });
  const spans = [nodeSpan('a', { from: 3, pool: 'new' }), nodeSpan('a', { to: 3 })];
  expect(measure(ledgerOf(4, spans, [grows]))).toMatchObject({
    nodes: 1,
    peakNodes: 1,
    resources: { cpu: { requested: 2.5, peakRequested: 3 } },
    pools: [
      { name: 'new', nodeHours: 1 },
      { name: 'general', nodeHours: 3 },
    ],
  });
});

test('counts a Node that the input lacks as in use, but not in utilisation', () => {
  const pods = [ledgerPod('p', [['a', 0]]), ledgerPod('q', [['left-out', 0]]), ledgerPod('r', [['', 0]])];
  expect(measure(ledgerOf(1, [nodeSpan('a')], pods))).toMatchObject({
    peakNodes: 2,
    unknownNodes: 1,
    unlocated: 1,
    resources: { cpu: { utilisation: 0.25 } },
  });
});

test('names gangs that held Nodes while too few of them ran', () => {
  const gang = (name, minimum, ...starts) =>
    starts.map((from, i) =>
      ledgerPod(`${name}-${i}`, from === null ? [] : [['a', from]], { arrival: 0, gang: { name, minimum } }),
    );
  const pods = [
    ...gang('whole', undefined, 1, 1 + 1000 / HOUR),
    ...gang('enough', 2, 0, 0, null),
    ...gang('none', 2, null, null),
    ...gang('slow', undefined, 0, 1, 2),
    ...gang('stuck', 2, 3, null),
  ];
  expect(measure(ledgerOf(4, [nodeSpan('a')], pods))).toMatchObject({
    gangs: 5,
    partialGangs: [
      { gang: 'slow', placed: 1, needed: 3, seconds: 7200 },
      { gang: 'stuck', placed: 1, needed: 2, seconds: 3600 },
    ],
  });
});

test.each([
  [{ spec: { schedulingGroup: { podGroupName: 'g' } } }, { name: 'ml/g' }],
  [{ metadata: { labels: { 'scheduling.x-k8s.io/pod-group': 'g' } } }, { name: 'ml/g' }],
  [
    {
      metadata: {
        labels: { 'kueue.x-k8s.io/pod-group-name': 'g' },
        annotations: { 'kueue.x-k8s.io/pod-group-total-count': '4' },
      },
    },
    { name: 'ml/g', minimum: 4 },
  ],
  [{}, undefined],
])('finds the gang in %j', (fields, gang) => expect(gangOf(pod('ml/p', fields))).toEqual(gang));

test('a chart of 150 days keeps a peak of one second', () => {
  const pods = [ledgerPod('steady', [['a', 0]]), ledgerPod('blip', [['b', 1000, 1000 + 1000 / HOUR]])];
  const { nodes } = measure(ledgerOf(3600, [nodeSpan('a'), nodeSpan('b')], pods)).series;
  expect(nodes.filter((count) => count !== 1)).toEqual([2]);
  expect(nodes.indexOf(2)).toBe(Math.floor((nodes.length * 1000) / 3600));
});

/** Looks at every Node afresh between each two events. */
function slowly({ start, end, nodes, pods }: Ledger) {
  const times = [
    ...new Set([start, end, ...pods.flatMap(({ stays }) => stays.flatMap(({ from, to = end }) => [from, to]))]),
  ];
  const sizes = pods.map(({ requests }) => requests[0].amounts);
  const fit = (size, room) => Object.keys(size).every((name) => size[name] <= room(name));
  const cpuOf = (all) => all.reduce((sum, size) => sum + size.cpu, 0);
  const result = { peakNodes: 0, nodeHours: 0, cost: 0, stranded: 0 };
  for (const [index, time] of times
    .sort((a, b) => a - b)
    .slice(0, -1)
    .entries()) {
    const hours = (times[index + 1] - time) / HOUR;
    let inUse = 0;
    for (const { name, labels, allocatable } of nodes) {
      const here = sizes.filter((_, i) =>
        pods[i].stays.some((it) => it.node === name && it.from <= time && time < (it.to ?? end)),
      );
      if (here.length === 0) continue;
      const free = (resource) => here.reduce((left, size) => left - (size[resource] ?? 0), allocatable[resource]);
      const meant = sizes.filter((size) => fit(size, (resource) => allocatable[resource]));
      result.stranded += (hours * free('cpu') * cpuOf(meant.filter((size) => !fit(size, free)))) / cpuOf(meant);
      result.cost += hours * (PRICES.hourly.get(labels['node.kubernetes.io/instance-type']) as number);
      inUse++;
    }
    result.nodeHours += inUse * hours;
    result.peakNodes = Math.max(result.peakNodes, inUse);
  }
  return { ...result, stranded: result.stranded / 1000 / ((end - start) / HOUR) };
}

test.each([false, true])('the sweep agrees with a slow calculation (packed: %s)', (packs) => {
  const ledger = busyLedger({ nodes: 10, pods: 150, packs });
  const { peakNodes, nodeHours, cost, resources } = measure(ledger, { prices: PRICES });
  const expected = Object.entries(slowly(ledger)).map(([key, value]) => [key, expect.closeTo(value, 4)]);
  expect({ peakNodes, nodeHours, cost, stranded: resources.cpu.stranded }).toEqual(Object.fromEntries(expected));
});

test("the longest wait is of any Pod, also a DaemonSet's or a pinned one", () => {
  for (const role of ['daemon', 'fixed'] as const) {
    const ledger = ledgerOf(10, [nodeSpan('a')], [ledgerPod('late', [['a', 3]], { role, arrival: 1 })]);
    expect(measure(ledger).waitSeconds).toEqual({ median: 0, p99: 0, max: 7200 });
  }
});
