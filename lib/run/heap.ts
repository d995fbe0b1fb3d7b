import { setFlagsFromString } from 'node:v8';

/**
 * V8 lets a heap grow to four times its live size before it collects, and a list's pages fill that room with garbage.
 * A function is billed by memory. This affects the whole process, so only our own entry points call it.
 */
export function keepHeapSmall(growthPercent = 60): void {
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
  // Little survives a minor collection, so its helper threads cost more processor time than they save.
  setFlagsFromString('--no-parallel-scavenge');
}
