import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { openSnapshotSource } from '../../../lib/sources/snapshot-source.ts';
import { eventually, type Json, type Plane, runCli, startCli, tempDir } from '../../local/index.ts';
import { podOfSize } from '../simulator/syncs.ts';

export function saved(content: string | Buffer, name = 'file') {
  const path = join(tempDir('record'), name);
  writeFileSync(path, content);
  return path;
}

/** The ways in which editors and shells save the same text. */
export const savings: Record<string, (text: string) => Buffer> = {
  CRLF: (text) => Buffer.from(text.replaceAll('\n', '\r\n')),
  'a byte-order mark': (text) => Buffer.from(`\uFEFF${text}`),
  "PowerShell's UTF-16": (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'big-endian UTF-16': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  'blank lines': (text) => Buffer.from(`\n\n${text.replaceAll('\n', '\n\n')}  \n`),
  'no last newline': (text) => Buffer.from(text.trimEnd()),
};

export async function snapshotSource(ref: { file: string } | { url: string }) {
  const source = await openSnapshotSource(ref);
  onTestFinished(() => source.close());
  const { resources } = await source.discover();
  const resource = (id: string) => resources.find((it) => it.id === id) as (typeof resources)[number];
  return { source, resources, resource };
}

export const START = Date.parse('2026-03-01T12:00:00Z');

/** A recording as kube-scheduler-simulator writes one, from [seconds, event, object]. */
export function recordingOf(events: [number, string, Json][]) {
  const line = ([seconds, event, resource]: (typeof events)[number]) =>
    `${JSON.stringify({ time: new Date(START + seconds * 1000).toISOString(), event, resource })}\n`;
  return events.map(line).join('');
}

const timeAt = (seconds: number) => new Date(START + seconds * 1000).toISOString();

/** A Pod that fills a Node, as a recorder sees it: it arrives, is bound, and ends. */
export function jobLife(
  name: string,
  [born, bound, end]: number[],
  ending: 'Succeeded' | 'Delete',
  spec: Json = { restartPolicy: 'Never' },
): Json[] {
  const unbound = podOfSize(name, '8', spec, { creationTimestamp: timeAt(born) });
  const conditions = [{ type: 'PodScheduled', status: 'True', lastTransitionTime: timeAt(bound) }];
  const running = { ...unbound, spec: { ...unbound.spec, nodeName: `${name}-node` }, status: { conditions } };
  return [
    [born, 'Add', unbound],
    [bound, 'Update', running],
    ending === 'Delete'
      ? [end, ending, running]
      : [end, 'Update', { ...running, status: { conditions, phase: ending } }],
  ];
}

export function textOf(path: string) {
  const bytes = readFileSync(path);
  return (path.endsWith('.gz') && bytes.length > 0 ? gunzipSync(bytes) : bytes).toString();
}

export function eventsIn(text: string): Json[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export const brief = ({ event, resource }: Json) => `${event} ${resource.kind} ${resource.metadata.name}`;

export const configFile = (sync: Json) =>
  saved(JSON.stringify({ syncs: [{ name: 'sim', ...sync }] }), 'kube-syncer.yaml');

/** A `record` command that has its snapshot in. */
export async function startRecorder(args: string[], options?: Parameters<typeof startCli>[1]) {
  const cli = await startCli(['record', ...args], options);
  await Promise.race([
    eventually(() => cli.stderr.includes('Caught up')),
    cli.exited.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
  return {
    ...cli,
    async stop() {
      cli.kill('SIGINT');
      expect(await cli.exited).toMatchObject({ code: 0 });
    },
  };
}

export async function succeeds(args: string[], options?: Parameters<typeof runCli>[1]) {
  const result = await runCli(args, options);
  expect(result.code, result.stderr + result.stdout).toBe(0);
  return result;
}

/** kube-scheduler-simulator's player creates, updates and deletes blindly, and stops at a refusal. */
export function expectPlayableBlindly(events: Json[]) {
  const present = new Set(['Namespace /default']);
  for (const event of events) {
    const { kind, metadata } = event.resource;
    const id = `${kind} ${metadata.namespace ?? ''}/${metadata.name}`;
    if (id !== 'Namespace /default') expect(present.has(id), brief(event)).toBe(event.event !== 'Add');
    if (event.event === 'Add' && metadata.namespace) expect(present).toContain(`Namespace /${metadata.namespace}`);
    if (event.event === 'Delete') present.delete(id);
    else present.add(id);
  }
  const times = events.map(({ time }) => time);
  expect(times).toEqual(times.toSorted());
}

export const podsIn = async (cluster: Plane) =>
  Object.fromEntries((await cluster.list('/api/v1/pods')).map((pod) => [pod.metadata.name, pod]));
