import type { ChildProcess } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { residentKb } from './usage.mjs';

export const DESCRIPTORS = 1024;
/** The memory that buys a whole core. */
export const MB_FOR_A_CORE = 1769;
const CHECK_MS = 10;
/** An idle process saves up at most this period's share, as under a cgroup's quota. */
const PERIOD_MS = 100;
const MS_PER_TICK = 10;
const HAS_PROC = existsSync('/proc/self/stat');

/** The time that all of a process's threads have run. */
function processorMs(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
}

/**
 * Holds a child to a function's size while `isBusy`. It is stopped whenever it has used more than its share of a core,
 * and killed if it outgrows the memory. Without /proc, all the time for which it is not stopped counts as used.
 */
export function enforceSize(child: ChildProcess, memoryMb: number, isBusy: () => boolean) {
  const [pid, share] = [child.pid as number, memoryMb / MB_FOR_A_CORE];
  const usage = { mostDescriptors: 0, processorMs: 0 };
  let [creditMs, checkedAt, checks] = [0, performance.now(), 0];
  const timer = setInterval(() => {
    const elapsed = performance.now() - checkedAt;
    checkedAt += elapsed;
    const used = HAS_PROC ? processorMs(pid) : usage.processorMs + (isBusy() && creditMs >= 0 ? elapsed : 0);
    creditMs = Math.min(share * PERIOD_MS, creditMs + share * elapsed - (used - usage.processorMs));
    usage.processorMs = used;
    if (!isBusy()) return;
    child.kill(creditMs < 0 ? 'SIGSTOP' : 'SIGCONT');
    if (++checks % 10 !== 0) return;
    if (HAS_PROC) usage.mostDescriptors = Math.max(usage.mostDescriptors, readdirSync(`/proc/${pid}/fd`).length);
    if (residentKb(pid) > memoryMb * 1024) child.kill('SIGKILL');
  }, CHECK_MS);
  child.once('exit', () => clearInterval(timer));
  return usage;
}
