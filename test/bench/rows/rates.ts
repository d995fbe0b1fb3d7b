import type { Plane } from '../../local/plane.ts';
import { startTable } from '../../local/table.ts';
import type { Bench, Row } from '../bench.ts';
import { postRate } from '../ceiling.ts';
import { counted, type Figure, figure } from '../figures.ts';
import { podName } from '../load.ts';
import { againstFigures, median, runRounds, shareFigure } from '../rounds.ts';
import { startSlowLink } from '../slow-link.ts';
import { replayInto } from './replay.ts';

async function copy(bench: Bench, target: Plane, wiring = {}) {
  const table = await bench.forThisRow(startTable());
  return bench.firstCopy(target, { source: await bench.source(), target, table, ...wiring });
}

/** Each way of filling a fresh target, next to the one that it is compared with. */
export const CONTENDERS = {
  async distant(bench: Bench, target: Plane) {
    const far = (plane: Plane) => bench.forThisRow(startSlowLink(plane, 50));
    return copy(bench, target, { source: await far(await bench.source()), target: await far(target) });
  },
  async shaped(bench: Bench, target: Plane) {
    const settings = {
      select: { resources: { pods: { labels: 'tier in (web,db)' } } },
      transforms: [{ imageRegistry: { 'registry.example.com': 'mirror.example.com' } }],
    };
    const run = await copy(bench, target, { settings });
    const { text } = await target.raw('GET', podName(0).path);
    if (/registry\.example\.com|postgres:/.test(text)) throw new Error('A copy was not transformed and redacted');
    return run;
  },
  // The first release did not redact unless asked.
  other: (bench: Bench, target: Plane) =>
    copy(bench, target, { dist: bench.settings.against, settings: { redact: true } }),
  plain: copy,
  async bare(bench: Bench, target: Plane) {
    const before = process.cpuUsage();
    const rate = await postRate(target, (await bench.copied()).bodies, await bench.concurrency());
    const { user, system } = process.cpuUsage(before);
    return { rate, cpuMs: (user + system) / 1000 };
  },
  async replay(bench: Bench, target: Plane) {
    const { durationMs, cpuMs } = await replayInto(target, await bench.recordingOfCreates());
    await bench.expectAllPods(target);
    return { rate: (bench.size.pods * 1000) / durationMs, cpuMs };
  },
};

const COMPARED = {
  'first-copy': ['plain', 'bare'],
  shaped: ['shaped', 'plain'],
  distant: ['distant', 'plain'],
  'replay-rate': ['replay', 'bare'],
};

let raced;

/** The rows share their rounds. */
async function race(bench: Bench) {
  const wanted = bench.settings.rows.flatMap((row) => COMPARED[row] ?? []);
  if (bench.settings.against && wanted.includes('plain')) wanted.push('other');
  const order = Object.keys(CONTENDERS).filter((name) => wanted.includes(name));
  // Only other rows use the first copy's target, and at a large size there is no room for a third cluster.
  if (bench.settings.rows.every((row) => row in COMPARED)) await (await bench.copied()).target.stop();
  if (order.includes('replay')) await bench.recordingOfCreates();
  await bench.concurrency();
  return runRounds(bench, order, (name, target) => CONTENDERS[name](bench, target));
}

function roundsOf(bench: Bench) {
  raced ??= race(bench);
  return raced;
}

const eachRound = async (bench: Bench, value): Promise<number[]> => (await roundsOf(bench)).map(value);
const medianRound = async (bench: Bench, value) => median(await eachRound(bench, value));

async function share(bench: Bench, row: keyof typeof COMPARED, measure: string, atLeast?: number): Promise<Figure> {
  return shareFigure(await roundsOf(bench), COMPARED[row], measure, atLeast);
}

export const firstCopy: Row = async (bench) => {
  const { pods, nodes } = bench.size;
  const isLarge = pods > 10_000;
  const most = async (value) => Math.max(...(await eachRound(bench, value)));
  const ceiling = `Ceiling: a bare client, ${await bench.concurrency()} requests at a time`;
  return [
    figure('Size of a source Pod', (await bench.mould()).bytes, 'bytes'),
    figure(ceiling, await medianRound(bench, ({ bare }) => bare.rate), 'Pods/s'),
    figure(
      `First copy of ${counted(pods)} Pods on ${counted(nodes)} Nodes, start-up included`,
      await medianRound(bench, ({ plain }) => plain.rate),
      'Pods/s',
    ),
    await share(bench, 'first-copy', 'Share of the ceiling, all on the same cores'),
    figure('Target writes for each Pod', await most(({ plain }) => plain.podWrites / pods), '', { atMost: 1 }),
    figure('Peak memory', await most(({ plain }) => plain.peakMb), 'MB', { atMost: isLarge ? 512 : 200 }),
    figure("Worker's processor time for each Pod", await medianRound(bench, ({ plain }) => plain.cpuMs / pods), 'ms'),
    figure("The bare client's", await medianRound(bench, ({ bare }) => bare.cpuMs / pods), 'ms'),
    ...againstFigures(bench, await roundsOf(bench)),
  ];
};

export const shapedCopy: Row = async (bench) => [
  await share(bench, 'shaped', 'With a label selector and a transform: share of the plain rate', 0.9),
];

export const distantCopy: Row = async (bench) => [
  await share(bench, 'distant', 'With a 50 ms round trip to each cluster: share of the plain rate', 0.7),
];

export const replayRate: Row = async (bench) => [
  figure('Ceiling', await medianRound(bench, ({ bare }) => bare.rate), 'Pods/s'),
  figure('Replay, start-up included', await medianRound(bench, ({ replay }) => replay.rate), 'Pods/s'),
  figure(
    'Its processor time for each Pod',
    await medianRound(bench, ({ replay }) => replay.cpuMs / bench.size.pods),
    'ms',
  ),
  await share(bench, 'replay-rate', `replay --speed max of ${counted(bench.size.pods)} creates: share of the ceiling`),
];
