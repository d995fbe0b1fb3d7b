import { expect, test } from 'vitest';
import { measure } from '../../../lib/compare/figures.ts';
import { parseThresholds } from '../../../lib/compare/thresholds.ts';
import { fits, requireJudgeable } from '../../../lib/simulate/report/limits.ts';
import { renderSimulationPage } from '../../../lib/simulate/report/page.ts';
import { buildSimulationReport } from '../../../lib/simulate/report/report.ts';
import { summaryRows } from '../../../lib/simulate/report/tables.ts';
import { scriptOf } from '../../cluster/simulate/stage.ts';
import { all, machine, on, sized, Trace } from '../../cluster/simulate/trace.ts';
import { ledgerOf, ledgerPod, nodeSpan } from '../compare/ledgers.ts';

const NODES = Array.from({ length: 20 }, (_, i) => nodeSpan(`n${i}`));
const prices = { file: 'prices.yaml', currency: '$', hourly: new Map([['m.large', 1]]) };
const limits = (text?: string) => parseThresholds(text ? [text] : [], 'simulate');

/** Twenty Pods for ten hours on so many Nodes. `fates` replace the first of them. */
function run(nodes: number, fates = [], options = {}) {
  const pods = NODES.map((_, i) => fates[i] ?? ledgerPod(`p${i}`, [[`n${i % nodes}`, 0]]));
  return measure(ledgerOf(10, NODES, pods), options);
}
const without = (count: number, outcome: string) =>
  Array.from({ length: count }, (_, i) =>
    ledgerPod(`p${i}`, outcome === 'preempted' ? [['n0', 0, 1, outcome]] : [], { outcome }),
  );

function report(candidates, limit?: string, more = {}) {
  return buildSimulationReport({
    input: { name: 'prod.jsonl', kind: 'recording' },
    settings: [],
    thresholds: limits(limit),
    recorded: run(10),
    candidates: Object.entries(candidates).map(([name, runs]) => ({ name, runs })),
    ...more,
  });
}

test('gives the median, the range and each run', () => {
  const [candidate] = report({ packing: [run(7), run(5), run(6)] }).candidates;
  expect(candidate).toMatchObject({
    ...{ name: 'packing', pods: 20, unplaced: 0, peakNodes: 6, nodeHours: 60, preemptions: 0, cost: null, fit: null },
    waitSeconds: { median: 0, p99: 0, max: 0 },
    range: { min: { peakNodes: 5 }, max: { peakNodes: 7 } },
    runs: [{ peakNodes: 7 }, { peakNodes: 5 }, { peakNodes: 6 }],
  });
});

test.each([
  [
    { a: [run(10)], b: [run(5)] },
    'Compared with the recording, b needs 5 fewer Nodes at the peak (5 against 10) and uses 50% fewer node-hours.',
  ],
  [
    { a: [run(9), run(11), run(11)], b: [run(9), run(9), run(10)] },
    'a and b show no difference beyond the noise, from each other or from the recording.',
  ],
  [{ a: [run(11), run(11), run(12)] }, 'a shows no difference beyond the noise from the recording.'],
  [
    { a: [run(5)], b: [run(5)] },
    expect.stringContaining('a and b show no difference beyond the noise from each other, and each needs 5 fewer'),
  ],
  [{ small: [run(2, without(12, 'unplaced'))] }, 'small leaves 12 Pods without a Node, against none as recorded.'],
  [{ small: [run(2, without(12, 'unplaced'))], whole: [run(15)] }, expect.stringContaining('whole needs 5 more Nodes')],
  [
    { a: [run(5, [ledgerPod('slow', [['n0', 0.5]], { arrival: 0 })])] },
    expect.stringContaining('50% fewer node-hours, but raises the p99 wait from 0 s to 30 min.'),
  ],
  [
    { small: [run(2, [ledgerPod('slow', [['n0', 8]], { arrival: 0 })])] },
    'small falls behind the load: the p99 wait rises from 0 s to 8 h.',
  ],
])('headline %#', (candidates, headline) => expect(report(candidates).headline).toEqual(headline));

test.each([
  ['nodes>+0', [], 'passed'],
  ['nodes>4', [], 'failed'],
  [undefined, without(3, 'unplaced'), 'none'],
  ['nodes>+0', without(3, 'unplaced'), 'unsound'],
  ['nodes>+0', without(3, 'refused'), 'unsound'],
  ['nodes>+0,unschedulable>+0', without(3, 'refused'), 'failed'],
  ['nodes>+0,unschedulable>3', without(3, 'unplaced'), 'passed'],
  ['unschedulable>0', without(3, 'preempted'), 'unsound'],
  ['unschedulable>0,preemptions>3', without(3, 'preempted'), 'passed'],
  [undefined, without(1, 'unanswered'), 'unsound'],
  ['pending>1', without(1, 'unanswered'), 'passed'],
  ['stranded-nvidia.com/gup>0', [], 'unsound'],
])('the verdict under %s covers every Pod (%#)', (limit, fates, verdict) =>
  expect(report({ a: [run(5, fates)] }, limit).verdict).toBe(verdict),
);

const late = (hours: number) => [ledgerPod('slow', [['n0', hours]], { arrival: 0 })];

test.each([
  ['nodes>+0', 0.5, 'passed'],
  ['nodes>+0', 2, 'unsound'],
  ['unschedulable>0', 2, 'unsound'],
  ['nodes>1', 2, 'failed'],
  ['nodes>+0,wait-max>7200', 2, 'passed'],
  [undefined, 2, 'none'],
])('under %s, a candidate that puts a Pod off for %d hours is %s', (limit, hours, verdict) =>
  expect(report({ a: [run(2, late(hours))] }, limit).verdict).toBe(verdict),
);

test('a wait of days counts, however long the recording is and however few Pods have it', () => {
  const many = Array.from({ length: 500 }, (_, i) => ledgerPod(`p${i}`, [[`n${i % 5}`, 0]]));
  const [recorded, slow] = [0, 72].map((hours) => measure(ledgerOf(3600, NODES, [...many, ...late(hours)])));
  expect(report({ a: [slow] }, 'nodes>+0', { recorded })).toMatchObject({
    headline: 'a keeps a Pod waiting for 3 days.',
    candidates: [
      { verdict: 'unsound', doubts: [expect.stringMatching(/longest wait rises from 0 s to 3 days.*wait-max/)] },
    ],
  });
});

test('a pool that fits only by queueing is given, but not as a saving', () => {
  const runs = [run(2, late(8))];
  const candidates = [{ name: 'a', runs, fit: { selector: 'pool', nodes: 2, recorded: 10 } }];
  expect(fits(runs, run(10), limits('unschedulable>0'))).toBe(true);
  expect(report({}, undefined, { candidates })).toMatchObject({
    headline:
      'a runs every Pod on 2 Nodes like pool (the input has 10), but falls behind the load: the p99 wait rises from 0 s to 8 h.',
    notes: expect.arrayContaining([expect.stringContaining("add --fail-on 'wait-max>SECONDS'")]),
  });
});

test('noise that is only assumed passes nothing', () => {
  expect(report({ a: [run(11)] }, 'nodes>+0')).toMatchObject({
    candidates: [{ verdict: 'unsound', doubts: [expect.stringContaining('--repeat 3')] }],
  });
  expect(report({ a: [run(10), run(11), run(11)] }, 'nodes>+0').verdict).toBe('passed');
  expect(fits([run(11)], run(10), limits('nodes>+0'))).toBe(false);
});

test('a trace without bindings is no yardstick for the Pods that may be left out', () => {
  const recorded = run(1, without(20, 'unplaced'));
  const verdictOf = (limit: string, count: number) =>
    report({ a: [run(2, without(count, 'unplaced'))] }, limit, { recorded }).verdict;
  expect([verdictOf('nodes>5', 15), verdictOf('unschedulable>+0', 15)]).toEqual(['unsound', 'unsound']);
  expect([verdictOf('nodes>5', 0), verdictOf('unschedulable>15', 15)]).toEqual(['passed', 'passed']);
});

test('Pods whose run the recording missed stop a pass, unless a limit allows them', async () => {
  const done = sized('done', 1, all(on('n1'), { status: { phase: 'Succeeded' } }));
  const { recorded } = await scriptOf(new Trace(machine('n1'), sized('web', 1, on('n1'))).add(60, done));
  const verdictOf = (limit: string) =>
    report({ a: [measure(recorded, { recorded })] }, limit, { recorded: measure(recorded) }).verdict;
  expect(['nodes>+0', 'unmatched>0', 'nodes>+0,unmatched>1'].map(verdictOf)).toEqual(['unsound', 'failed', 'passed']);
});

test('the headline does not put a what-if down to the scheduler', () =>
  expect(report({ a: [run(15)] }, undefined, { whatIfs: ['at 1.5 times the load'] }).headline).toMatch(
    /^At 1.5 times the load, compared with the recording, a needs 5 more Nodes/,
  ));

test('a limit on cost needs a price for every Node in use', () => {
  expect(() => requireJudgeable(limits('cost>1'), {})).toThrow('add --prices');
  expect(() => requireJudgeable(limits('cost>1'), { prices, isSnapshot: true })).toThrow('limit hourly-cost');
  expect(report({ a: [run(5, [], { prices })] }, 'cost>50', { prices }).verdict).toBe('passed');
  const others = { ...prices, hourly: new Map([['other', 1]]) };
  const unpriced = report({ a: [run(5, [], { prices: others })] }, 'cost>50', { prices: others });
  expect(unpriced).toMatchObject({ verdict: 'unsound', candidates: [{ cost: null }] });
  expect(unpriced.notes).toContain('The cost is not known, as there is no price for m.large in prices.yaml.');
});

test('claims no saving against a recording that does not say where its Pods ran', () => {
  const recorded = run(1, [ledgerPod('p0', [['', 0]])]);
  const { headline, verdict } = report({ a: [run(10)], b: [run(5)] }, undefined, { recorded });
  expect([headline, verdict]).toEqual([expect.stringMatching(/^Compared with a, b needs 5 fewer Nodes/), 'none']);
  const limited = report({ a: [run(10)] }, 'nodes>+0', { recorded });
  expect([limited.verdict, summaryRows(limited)[0].cells[0].text]).toEqual(['unsound', 'unknown']);
  expect([limited.recorded.unlocated, limited.recorded.pools, limited.recorded.resources]).toEqual([1, [], {}]);
  expect(renderSimulationPage(limited).match(/<figure.*?<\/figure>/s)[0]).not.toContain('recorded');
  const slow = { a: [run(10, late(8))], b: [run(5, late(8))] };
  expect(report(slow, undefined, { recorded }).headline).toMatch(/^b falls behind/);
});

test('a number of Nodes fits only if every run places every Pod for good, within the limits', () => {
  const fit = (runs, limit?: string) => fits(runs, run(10), limits(limit));
  expect(fit([run(5), run(5)])).toBe(true);
  expect(fit([run(5), run(5, without(1, 'unplaced')), run(5)], 'unschedulable>5')).toBe(false);
  expect(fit([run(5, without(1, 'preempted'))])).toBe(false);
  expect(fit([run(5)], 'node-hours>49')).toBe(false);
});
