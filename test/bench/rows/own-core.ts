import { execFileSync, spawnSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import type { Row } from '../bench.ts';
import { figure } from '../figures.ts';
import { againstFigures, median, runRounds, shareFigure } from '../rounds.ts';
import { CONTENDERS } from './rates.ts';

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
  const clients = [process.pid, ...(await bench.source()).pids];
  await bench.recordingOfCreates();
  await bench.concurrency();
  const names = [...(bench.settings.against ? ['other'] : []), 'plain', 'bare', 'replay'];
  const rounds = await runRounds(bench, names, (name, target) => {
    pin(target.pids, allowed - firstCore);
    pin(clients, firstCore);
    return CONTENDERS[name](bench, target).finally(() => pin([...clients, ...target.pids], allowed));
  });
  const ceilings = rounds.map(({ bare }) => bare.rate);
  return [
    figure('Ceiling when the client has a core of its own', median(ceilings), 'Pods/s'),
    shareFigure(rounds, ['plain', 'bare'], "The first copy's share of that, start-up included", 0.85),
    shareFigure(rounds, ['replay', 'bare'], "A replay's share of that", 0.8),
    ...againstFigures(bench, rounds),
  ];
};
