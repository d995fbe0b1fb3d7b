import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseSync } from '../../../lib/config/schema.ts';
import { appliedSteps } from '../../../lib/record/applied.ts';
import { SegmentFolder } from '../../../lib/record/folder-segments.ts';
import { SegmentJournal } from '../../../lib/record/segment-journal.ts';
import { Writer } from '../../../lib/record/writer.ts';
import { configMap } from '../../local/builders.ts';
import { tempDir } from '../../local/process.ts';
import { expectCount, type Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { median } from '../rounds.ts';
import { BOUNDED_HEAP, measureCli } from './replay.ts';

const HOUR = 3_600_000;
const SEGMENTS_AN_HOUR = 10;

/** Changes `objects` ConfigMaps in turn, each ten times an hour, through the product's own writer and snapshots. */
async function recorder(objects: number) {
  const folder = join(tempDir('history'), 'load');
  let [now, step] = [Date.parse('2025-01-01T00:00:00Z'), 0];
  const clock = { now: () => now };
  const journal = new SegmentJournal(new SegmentFolder(folder), { clock });
  const sync = parseSync({ name: 'a', source: { file: 'a' }, target: { kubeconfig: 'b' }, redact: false });
  const header = { format: 1, settings: 'bench', applied: appliedSteps(sync), notesNeeds: true, marks: true };
  const writer = new Writer(journal, await journal.load(new AbortController().signal), header, clock);
  const padding = 'a line of an application’s settings\n'.repeat(10);
  /** Returns the last step. The last snapshot is then nine segments old. */
  async function recordUpTo(hours: number) {
    for (; step < hours * SEGMENTS_AN_HOUR; step++) {
      now += HOUR / SEGMENTS_AN_HOUR;
      for (let index = 0; index < objects; index++) {
        writer.put(configMap(`team-${index % 10}/app-${index}`, { data: { step: `${step}`, padding } }), {});
      }
      writer.endSnapshot();
      writer.coverage.reach(now);
      await writer.store({});
      await journal.close();
    }
    return step - 1;
  }
  return { folder, recordUpTo };
}

async function exportOne(folder: string, step: number, rounds: number) {
  const runs = [];
  while (runs.length < rounds) {
    const run = await measureCli(['export', folder, 'configmap/app-0', '-n', 'team-0', '--json'], BOUNDED_HEAP);
    expectCount("The exported object's step", Number(JSON.parse(run.stdout).items[0].data.step), step);
    runs.push(run);
  }
  return { ms: median(runs.map((run) => run.durationMs)), mb: median(runs.map((run) => run.peakMb)) };
}

export const exportCost: Row = async ({ settings: { pods, rounds } }) => {
  const objects = Math.ceil(pods / 10);
  const [few, many] = [10, 100].map((hours) => counted(hours * SEGMENTS_AN_HOUR * objects));
  const { folder, recordUpTo } = await recorder(objects);
  const young = await exportOne(folder, await recordUpTo(10), rounds);
  const last = await recordUpTo(100);
  const old = await exportOne(folder, last, rounds);
  rmSync(join(folder, 'snapshots'), { recursive: true });
  const unaided = await exportOne(folder, last, 1);
  rmSync(folder, { recursive: true });
  return [
    figure(`Exporting one object from ${few} events`, young.ms, 'ms'),
    figure(`From ${many} events, as a multiple of that`, old.ms / young.ms, 'x', { atMost: 1.25 }),
    figure('The same with its snapshots removed', unaided.ms / young.ms, 'x'),
    figure(`Peak memory at ${few} events`, young.mb, 'MB'),
    figure(`At ${many} events`, old.mb, 'MB', { atMost: 1.1 * young.mb }),
    figure('The same with its snapshots removed', unaided.mb, 'MB'),
  ];
};
