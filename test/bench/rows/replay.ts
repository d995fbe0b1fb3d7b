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
import { counted, figure, onStub } from '../figures.ts';
import { savedRecording } from '../recording.ts';

export async function replayInto(target: Endpoint, file: string) {
  const cwd = tempDir('replay');
  const node = ['--import', new URL('../report-usage.mjs', import.meta.url).href, join(DIST, 'cli/main.js')];
  const args = ['replay', file, '--speed', 'max', '--target', writeKubeconfig(target)];
  const began = performance.now();
  const child = spawnTethered(process.execPath, [...node, ...args], ['ignore', 'pipe', 'pipe'], {
    cwd,
    env: DUMMY_AWS_ENV,
  });
  const [[code], stderr, usage] = await Promise.all([
    once(child, 'exit'),
    text(child.stdio[2] as Readable),
    text(child.stdio[3] as Readable),
  ]);
  const durationMs = performance.now() - began;
  rmSync(cwd, { recursive: true });
  if (code !== 0) throw new Error(`replay exited with ${code}: ${stderr.slice(-2000)}`);
  const { maxRssKb, cpuMs } = JSON.parse(usage);
  return { durationMs, peakMb: maxRssKb / 1024, cpuMs };
}

export const replayMemory: Row = async (bench) => {
  const { pods: events, nodes } = bench.size;
  const size = { pods: Math.ceil(events / 2), nodes };
  const peakFor = async (podEvents: number) => {
    const target = await bench.emptyStub();
    const file = await savedRecording(await bench.mould(), size, podEvents);
    const { peakMb } = await replayInto(target, file).finally(() => rmSync(file));
    expectCount('Pods in the target', target.count('pods'), size.pods);
    return peakMb;
  };
  const [shortMb, longMb] = [await peakFor(events), await peakFor(10 * events)];
  return onStub([
    figure(`Peak memory, replaying ${counted(events)} events of ${counted(size.pods)} Pods`, shortMb, 'MB'),
    figure('The same for ten times the events', longMb, 'MB', { atMost: 1.1 * shortMb }),
  ]);
};
