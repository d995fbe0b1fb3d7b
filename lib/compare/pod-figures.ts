import { groupBy } from '../base/collections.ts';
import type { Key } from '../kube/objects.ts';
import type { Ledger, LedgerPod, Outcome } from './ledger.ts';
import { type Change, endOf, Series, sweep } from './moments.ts';
import { generalReason } from './reasons.ts';
import { percentiles, rounded, sum } from './statistics.ts';

/** A scheduler binds a gang's members one by one, so a recording shows each gang in part for a moment. */
const GANG_GRACE_MS = 10_000;
/** A cluster takes up to a minute to delete a Pod that it has preempted, or whose Node is gone. */
const DELETION_GRACE_MS = 120_000;

export interface PodWithoutNode {
  pod: Key;
  owner: string | null;
  outcome: Exclude<Outcome, 'placed'>;
  reason: string;
}

export interface PartialGang {
  gang: string;
  /** At its worst, so many members ran, of so many needed. */
  placed: number;
  needed: number;
  seconds: number;
}

export interface PodFigures {
  /** Handed to the scheduler, other than DaemonSet Pods. */
  pods: number;
  /** Every Pod, by its outcome. */
  outcomes: Record<Outcome, number>;
  /** Every Pod that never ran, whatever its role. */
  unplaced: number;
  /** Pods that lost their Node in this way, were still wanted, and got no other. */
  lost: { preempted: number; displaced: number };
  /** How often a Pod lost its Node in this way. */
  preemptions: number;
  displaced: number;
  /** Pods that first ran on another Node than the recorded one. */
  elsewhere: number;
  /** Of the Pods that were handed to the scheduler and ran; `max` is of all that ran. A wait after the loss of a Node counts too. */
  waitSeconds: { median: number; p99: number; max: number };
  withoutNode: PodWithoutNode[];
  gangs: number;
  partialGangs: PartialGang[];
  waitingSeries: number[];
}

interface Span {
  from: number;
  to?: number;
}

/** The times at which a Pod was there and had no Node. */
function waitsOf({ arrival, stays, left, outcome }: LedgerPod, start: number): Span[] {
  const begins = [arrival, ...stays.map(({ from, to }) => to ?? from)].map((time) => Math.max(time, start));
  const waits = begins.map((from, index) => ({ from, to: stays[index]?.from ?? left }));
  if (outcome === 'placed') waits.pop();
  return waits.filter(({ from, to }) => to === undefined || to > from);
}

function isLost({ stays, left, outcome }: LedgerPod): boolean {
  return (
    outcome !== 'placed' &&
    stays.length > 0 &&
    (left === undefined || left > (stays.at(-1)?.to ?? 0) + DELETION_GRACE_MS)
  );
}

const REASONS: Record<PodWithoutNode['outcome'], string> = {
  unplaced: 'no Node was found for it',
  refused: 'the API server refused it',
  unanswered: 'no scheduler answered for it',
  preempted: 'no other Node was found for it',
  displaced: 'no other Node was found for it',
};

export function measurePods(ledger: Ledger, last: number, recorded: Ledger | undefined): PodFigures {
  const { start, pods } = ledger;
  const outcomes = { placed: 0, unplaced: 0, refused: 0, unanswered: 0, preempted: 0, displaced: 0 };
  for (const { outcome } of pods) outcomes[outcome]++;
  const scheduled = pods.filter(({ role }) => role === 'scheduled');
  const secondsWaited = (pod: LedgerPod): number =>
    rounded(sum(waitsOf({ ...pod, outcome: 'placed' }, start).map(({ from, to = from }) => to - from)) / 1000);
  const waitsAmong = (some: LedgerPod[]) =>
    percentiles(some.filter(({ stays }) => stays.length > 0).map(secondsWaited));
  const ended = (how: string): number => sum(pods.map(({ stays }) => stays.filter(({ end }) => end === how).length));
  const lost = (how: Outcome): number => pods.filter((pod) => pod.outcome === how && isLost(pod)).length;
  const gangs = groupBy(
    pods.filter(({ gang }) => gang),
    ({ gang }) => gang?.name ?? '',
  );
  return {
    pods: scheduled.length,
    outcomes,
    unplaced: outcomes.unplaced + outcomes.refused + outcomes.unanswered,
    lost: { preempted: lost('preempted'), displaced: lost('displaced') },
    preemptions: ended('preempted'),
    displaced: ended('displaced'),
    elsewhere: recorded ? countElsewhere(scheduled, recorded) : 0,
    waitSeconds: { ...waitsAmong(scheduled), max: waitsAmong(pods).max },
    withoutNode: pods.flatMap((pod) => {
      const { key, owner = null, outcome, reason, stays } = pod;
      if (outcome === 'placed' || (stays.length > 0 && !isLost(pod))) return [];
      return { pod: key, owner, outcome, reason: reason ? generalReason(reason) : REASONS[outcome] };
    }),
    gangs: gangs.size,
    partialGangs: [...gangs].flatMap(([name, members]) => partOfGang(name, members, ledger) ?? []),
    waitingSeries: waitingSeries(ledger, last),
  };
}

function countElsewhere(pods: LedgerPod[], recorded: Ledger): number {
  const earlier = groupBy(recorded.pods, ({ key }) => key);
  return pods.filter(({ key, arrival, stays: [stay] }) => {
    const namesakes = earlier.get(key);
    const was = (namesakes?.findLast((pod) => pod.arrival <= arrival) ?? namesakes?.[0])?.stays[0];
    return stay && was?.node && stay.node !== was.node;
  }).length;
}

interface Step extends Change {
  by: number;
}

function stepsOf(spans: Span[], { start, end }: Ledger): Step[] {
  return spans.flatMap(({ from, to }) => {
    const time = Math.max(from, start);
    return [
      { time, by: 1 },
      { ...endOf(time, to, end), by: -1 },
    ];
  });
}

function waitingSeries(ledger: Ledger, last: number): number[] {
  const series = new Series(ledger.start, last);
  const waits = ledger.pods.flatMap((pod) => waitsOf(pod, ledger.start));
  let waiting = 0;
  sweep(
    stepsOf(waits, { ...ledger, end: last }),
    ({ by }) => (waiting += by),
    (from, to) => series.hold(waiting, from, to),
  );
  return series.values;
}

/** A gang is partly placed while some members hold Nodes, others wait, and too few run for it to start. */
function partOfGang(gang: string, members: LedgerPod[], ledger: Ledger): PartialGang | undefined {
  const minimum = members.find((pod) => pod.gang?.minimum)?.gang?.minimum;
  const steps = (state: 'running' | 'waiting', spansOf: (pod: LedgerPod) => Span[]) =>
    stepsOf(members.flatMap(spansOf), ledger).map((step) => ({ ...step, state }));
  const now = { running: 0, waiting: 0 };
  let worst: { placed: number; needed: number } | undefined;
  let [milliseconds, staysSo] = [0, false];
  sweep(
    [...steps('running', ({ stays }) => stays), ...steps('waiting', (pod) => waitsOf(pod, ledger.start))],
    ({ state, by }) => (now[state] += by),
    (from, to) => {
      const needed = minimum ?? now.running + now.waiting;
      if (now.running === 0 || now.waiting === 0 || now.running >= needed) return;
      milliseconds += to - from;
      staysSo ||= from === to;
      if (!worst || needed - now.running > worst.needed - worst.placed) worst = { placed: now.running, needed };
    },
  );
  return worst && (staysSo || milliseconds > GANG_GRACE_MS)
    ? { gang, ...worst, seconds: milliseconds / 1000 }
    : undefined;
}
