// These affect the whole process, so only our own entry points call them.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** How far past its live size the heap may grow before a full collection, in percent. V8's own is up to 300. */
const GROWTH = { roomy: 150, small: 60, compact: 35 };
const ROOMY_UP_TO_BYTES = 80 * 2 ** 20;

const allowGrowth = (percent: number): void => setFlagsFromString(`--heap-growing-percent=${percent}`);

/** A list's pages would fill V8's usual room with garbage, and a function is billed by memory. */
export function keepHeapSmall(): void {
  allowGrowth(GROWTH.small);
  // Little survives a minor collection, so its helper threads cost more processor time than they save.
  setFlagsFromString('--no-parallel-scavenge');
}

/**
 * A replay starts with so small a heap that a tight limit would collect it every second, and save no memory.
 * It returns what to call when objects begin to replace each other.
 */
export function tuneHeapForReplay(): () => void {
  allowGrowth(GROWTH.roomy);
  const check = setInterval(() => {
    if (getHeapStatistics().used_heap_size <= ROOMY_UP_TO_BYTES) return;
    clearInterval(check);
    allowGrowth(GROWTH.small);
  }, 500).unref();
  return () => {
    clearInterval(check);
    keepHeapCompact();
  };
}

/**
 * Objects that replace each other leave holes, and V8 would rather take new pages than close them. From here on it
 * compacts, and keeps its young generation small. That costs processor time, so it is for after a first copy.
 */
function keepHeapCompact(): void {
  allowGrowth(GROWTH.compact);
  setFlagsFromString('--optimize-for-size');
  // The flag acts at a full collection, and the heap would grow until the next one.
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
  setFlagsFromString('--no-expose-gc');
}
