import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { tuneHeapForReplay } from '../../lib/run/heap.ts';

// The flags would outlast the test.
vi.mock('node:v8', () => ({ getHeapStatistics: vi.fn(), setFlagsFromString: vi.fn() }));
vi.mock('node:vm', () => ({ runInNewContext: vi.fn() }));

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function growthAt(heapMb) {
  getHeapStatistics.mockReturnValue({ used_heap_size: heapMb * 2 ** 20 });
  vi.advanceTimersByTime(1000);
  const [flag] = setFlagsFromString.mock.calls.findLast(([each]) => each.startsWith('--heap-growing-percent='));
  return Number(flag.split('=')[1]);
}

test("gives a replay's heap room only while it is small", () => {
  tuneHeapForReplay();
  expect([30, 60, 100, 70].map(growthAt)).toEqual([150, 150, 60, 60]);
});

test('keeps it tight from the first change on, whatever its size', () => {
  tuneHeapForReplay()();
  expect([30, 100].map(growthAt)).toEqual([35, 35]);
});
