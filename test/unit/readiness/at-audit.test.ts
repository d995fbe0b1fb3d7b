import { expect, test } from 'vitest';
import { parseSync } from '../../../lib/config/schema.ts';
import { boundsAtAudit, isDue, summarize } from '../../../lib/readiness/at-audit.ts';
import { statusOf } from '../../../lib/state/status.ts';
import { emptyCheckpoint, emptyControl } from '../../../lib/state/sync-state.ts';

const MINUTE = 60_000;
const input = { name: 'dr', source: { kubeconfig: 'a' }, target: { kubeconfig: 'b' }, profile: 'standby' };
const sync = parseSync(input);

function checked(problems: number) {
  const finding = { severity: 'problem', resource: 'pods', key: 'a/b', cause: 'x'.repeat(1000), remedy: '' } as const;
  const result = { sync: 'dr', ready: problems === 0, checked: [], findings: Array(problems).fill(finding) };
  const checkpoint = { ...emptyCheckpoint(), auditedAt: 0 };
  return { ...checkpoint, readiness: summarize(sync, checkpoint, result, MINUTE) };
}

test('a check follows each audit and each change of settings, and comes sooner while something is wrong', () => {
  expect(isDue(sync, emptyCheckpoint(), true, 0)).toBe(true);
  expect(isDue(sync, checked(0), true, 59 * MINUTE)).toBe(false);
  expect(isDue(sync, { ...checked(0), auditedAt: 60 * MINUTE }, true, 61 * MINUTE)).toBe(true);
  expect(isDue(parseSync({ ...input, readiness: { growsOnDemand: true } }), checked(0), true, 2 * MINUTE)).toBe(true);
  expect([15, 16].map((minutes) => isDue(sync, checked(1), true, minutes * MINUTE))).toEqual([false, true]);
  expect(isDue(sync, checked(0), false, 16 * MINUTE)).toBe(true);
});

test('a catch-up waits less than a tick for its check, which gets no less done for that', () => {
  const [beside, after] = [false, true].map((isLast) => boundsAtAudit(sync, isLast));
  const work = ({ totalMs = 0, requestsAtOnce = 0 } = {}) => totalMs * requestsAtOnce;
  expect(after?.totalMs).toBeLessThan(MINUTE);
  expect(work(after)).toBeGreaterThanOrEqual(work(beside));
});

test('the summary stays under a kilobyte, however many findings there are', () => {
  const { readiness } = checked(5000);
  expect(readiness.problems).toBe(5000);
  expect(JSON.stringify(readiness).length).toBeLessThan(1000);
});

test('what the standby lacked outlasts the checks that cannot reach the source', () => {
  const found = (cause: string) => ({ severity: 'problem', resource: 'pods', key: 'a/b', cause, remedy: '' });
  const findings = [found('it is not in the standby'), found('it is parked')];
  const withSource = summarize(sync, emptyCheckpoint(), { findings, checked: ['what the standby lacks'] }, 1);
  const later = summarize(sync, { ...emptyCheckpoint(), readiness: withSource }, { findings: [], checked: [] }, 2);
  expect(later.lacks).toEqual({ at: 1, problems: 1, first: ['pods a/b: it is not in the standby'] });
});

test('an old result is not shown as ready', () => {
  const readyAt = (minutes: number) => statusOf('dr', checked(0), emptyControl(), minutes * MINUTE).readiness?.ready;
  expect([readyAt(90), readyAt(180)]).toEqual([true, null]);
});
