import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Endpoint } from '../../local/api.ts';
import { DUMMY_AWS_ENV } from '../../local/aws-env.ts';
import { DIST } from '../../local/deployment.ts';
import { writeKubeconfig } from '../../local/kubeconfig.ts';
import { spawnTethered, tempDir } from '../../local/process.ts';
import { expectCount, type Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { podName } from '../load.ts';
import { savedRecording } from '../recording.ts';
import { median, runRounds } from '../rounds.ts';

/** The peaks of two replays of one file differ by up to this much. */
const NOISE = 1.04;

/** Runs the built command line, and measures its process. */
export async function measureCli(args: string[], NODE_OPTIONS = '') {
  const cwd = tempDir('cli');
  const node = ['--import', new URL('../report-usage.mjs', import.meta.url).href, join(DIST, 'cli/main.js')];
  const began = performance.now();
  const child = spawnTethered(process.execPath, [...node, ...args], ['pipe', 'pipe', 'pipe'], {
    cwd,
    env: { ...DUMMY_AWS_ENV, NODE_OPTIONS },
  });
  const [[code], stdout, stderr, usage] = await Promise.all([
    once(child, 'exit'),
    text(child.stdio[1] as Readable),
    text(child.stdio[2] as Readable),
    text(child.stdio[3] as Readable),
  ]);
  const durationMs = performance.now() - began;
  rmSync(cwd, { recursive: true });
  if (code !== 0) throw new Error(`${args[0]} exited with ${code}: ${stderr.slice(-2000)}`);
  const { maxRssKb, cpuMs } = JSON.parse(usage);
  return { durationMs, peakMb: maxRssKb / 1024, cpuMs, stdout };
}

/** Left alone, V8 sizes its heap by the machine, and the peak would mostly show garbage. */
export const BOUNDED_HEAP = '--max-semi-space-size=16 --max-old-space-size=460';

export function replayInto(target: Endpoint, file: string) {
  return measureCli(['replay', file, '--speed', 'max', '--target', writeKubeconfig(target)], BOUNDED_HEAP);
}

export const replayMemory: Row = async (bench) => {
  const { size } = bench;
  const long = await savedRecording(await bench.mould(), size, 10 * size.pods);
  const files = { short: await bench.recordingOfCreates(), long };
  const rounds = await runRounds(bench, Object.keys(files), async (name, target) => {
    const run = await replayInto(target, files[name]);
    await bench.expectAllPods(target);
    const { step } = (await target.get(podName(size.pods - 1).path)).metadata.labels;
    expectCount("Changes to the last Pod's label", Number(step), name === 'long' ? 2 : 0);
    return run;
  }).finally(() => rmSync(long));
  const peaks = (name: string): number[] => rounds.map((round) => round[name].peakMb);
  const peak = (measure: string, name: string, goal = {}) =>
    figure(`${measure} (rounds: ${peaks(name).map(Math.round).join(', ')})`, median(peaks(name)), 'MB', goal);
  const short = peak(`Peak memory, replaying ${counted(size.pods)} creates`, 'short');
  return [short, peak('The same Pods in a file ten times as long', 'long', { atMost: NOISE * short.value })];
};
