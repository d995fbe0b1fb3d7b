import { execFileSync, spawnSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { startTable } from '../../local/table.ts';
import type { Row } from '../bench.ts';
import { postRate } from '../ceiling.ts';
import { figure } from '../figures.ts';
import { replayInto } from './replay.ts';

const mask = /: ([0-9a-f]+)$/m.exec(
  spawnSync('taskset', ['-p', String(process.pid)], { encoding: 'utf8' }).stdout ?? '',
)?.[1];
const allowed = BigInt(`0x${mask ?? 0}`);
const firstCore = allowed & -allowed;

export const canPinCores = allowed > 0n && availableParallelism() > 1;

function pin(pids: number[], cores: bigint) {
  for (const pid of pids) execFileSync('taskset', ['-a', '-p', cores.toString(16), String(pid)]);
}

/** As when deployed, the client takes no processor time from the target. Processes that this one starts inherit its core. */
export const ownCore: Row = async (bench) => {
  const [{ source, bodies }, concurrency] = [await bench.copied(), await bench.concurrency()];
  const clients = [process.pid, ...source.pids];
  const rateOn = async (measure) => {
    const target = await bench.freshTarget();
    pin(target.pids, allowed - firstCore);
    pin(clients, firstCore);
    try {
      return await measure(target);
    } finally {
      pin([...clients, ...target.pids], allowed);
      await bench.cleanUp();
    }
  };
  const { rate } = await rateOn(async (target) =>
    bench.firstCopy(target, { source, target, table: await bench.forThisRow(startTable()) }),
  );
  const ceiling = await rateOn((target) => postRate(target, bodies, concurrency));
  const replayed = await rateOn(async (target) => {
    const { durationMs } = await replayInto(bench, target, bench.size, bench.size.pods);
    await bench.expectAllPods(target);
    return (bench.size.pods * 1000) / durationMs;
  });
  return [
    figure('Ceiling when the client has a core of its own', ceiling, 'Pods/s'),
    figure("The first copy's share of that, start-up included", rate / ceiling, '', { atLeast: 0.85 }),
    figure("A replay's share of that", replayed / ceiling, '', { atLeast: 0.8 }),
  ];
};
