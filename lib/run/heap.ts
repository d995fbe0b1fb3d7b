import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/**
 * V8 lets a heap grow to four times its live size before it collects, and a list's pages fill that room with garbage.
 * A function is billed by memory. This affects the whole process, so only our own entry points call it.
 */
export function keepHeapSmall(growthPercent = 60): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  // Little survives a minor collection, so its helper threads cost more processor time than they save.
  setFlagsFromString('--no-parallel-scavenge');
}

/**
 * Objects that replace each other leave holes, and V8 would rather take new pages than close them. From here on it
 * compacts, and keeps its young generation small. That costs processor time, so it is for after a first copy.
 */
export function keepHeapCompact(): void {
  setFlagsFromString('--optimize-for-size');
  // The flag acts at a full collection, and the heap would grow until the next one.
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
  setFlagsFromString('--no-expose-gc');
}
