import { expect, test } from 'vitest';
import { recordFailure } from '../../../lib/engine/window.ts';
import { sharedReadings } from '../../../lib/lambda/readings.ts';
import { levelsOf } from '../../../lib/run/measures.ts';
import { MemoryStore } from '../../../lib/state/memory-store.ts';
import { statusOf } from '../../../lib/state/status.ts';
import { readState } from '../../../lib/state/sync-state.ts';

const NOW = 10_000_000;
const ago = (seconds: number) => NOW - seconds * 1000;

function report(name: string, pods: object, control = {}, more = {}) {
  const checkpoint = {
    format: 1,
    beganAt: ago(3600),
    savedAt: ago(5),
    resources: { pods: { cursors: {}, ...pods } },
    ...more,
  };
  return { checkpoint, status: statusOf(name, checkpoint, { format: 1, ...control }, NOW) };
}

test('a long first copy is not stale while it goes on, but one that fails is', () => {
  expect(levelsOf([report('a', { list: {} })], NOW).Staleness).toBe(5);
  expect(levelsOf([report('a', { list: {}, error: 'forbidden' })], NOW).Staleness).toBe(3600);
});

test('a sync that has never started grows stale, although the words of its failure change', async () => {
  const store = new MemoryStore();
  for (const seconds of [600, 60]) {
    const options = { store, sync: { name: 'a' }, isUnattended: true, clock: { now: () => ago(seconds) } };
    await recordFailure(options, new Error(`no answer from 10.0.0.${seconds / 10}`));
  }
  const [checkpoint, control] = await readState(store, 'a');
  expect(checkpoint.error).toMatch(/10\.0\.0\.6\b/);
  expect(levelsOf([{ checkpoint, status: statusOf('a', checkpoint, control, NOW) }], NOW).Staleness).toBe(600);
});

test('no paused, promoted or unwatched sync keeps the shared alarms on, or hides the others', () => {
  const behind = { listed: true, currentAt: ago(9000), unlistedParked: 3, unlistedHeld: 2 };
  const reports = [
    report('paused', behind, { paused: true }),
    report('promoted', behind, { promotedAt: 1 }),
    report('unwatched', behind),
    report('new', { list: {} }),
    report('well', { listed: true, currentAt: ago(20) }),
  ];
  expect(sharedReadings(reports, ['unwatched'], NOW)).toEqual({ Staleness: 20, Parked: 0, Held: 0 });
  expect(sharedReadings(reports, [], NOW)).toEqual({ Staleness: 9000, Parked: 3, Held: 2 });
});

test("a standby's problems are a reading once it has checked itself, and end with its promotion", () => {
  const checked = { readiness: { at: ago(60), expiresAt: NOW, basis: '', problems: 4, first: [] } };
  const problemsOf = (control: object, more: object) =>
    levelsOf([report('a', {}, control, more)], NOW).ReadinessProblems;
  expect([problemsOf({}, {}), problemsOf({}, checked), problemsOf({ promotedAt: 1 }, checked)]).toEqual([
    undefined,
    4,
    0,
  ]);
  const shared = (control: object) => sharedReadings([report('a', {}, control, checked), report('b', {})], [], NOW);
  expect([{}, { paused: true }, { promotedAt: 1 }].map((control) => shared(control).ReadinessProblems)).toEqual([
    4, 0, 0,
  ]);
});
