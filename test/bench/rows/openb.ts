// Alibaba's GPU cluster trace of 2023, from data/csv in hkust-adsl/kubernetes-scheduler-simulator.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { machine, Trace, timeAt } from '../../cluster/simulate/trace.ts';
import { merge, pod } from '../../local/builders.ts';
import { expectCount, type Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { measureCli } from './replay.ts';

const GPU = 'nvidia.com/gpu';
const DAY_MINUTES = 24 * 60;

interface Cut {
  every: number;
  day?: number;
}

export function openbTrace(dir: string, { every, day }: Cut) {
  const rowsOf = (file: string): Record<string, string>[] => parse(readFileSync(join(dir, file)), { columns: true });
  const [from, until] =
    day === undefined ? [0, Number.POSITIVE_INFINITY] : [day * DAY_MINUTES, (day + 1) * DAY_MINUTES];
  const trace = new Trace();
  const nodes = rowsOf('nodes.csv').filter((_, index) => index % every === 0);
  for (const { sn, cpu_milli, memory_mib, gpu, model } of nodes) {
    const labels = { 'node.kubernetes.io/instance-type': `${model || 'cpu'}-${gpu}x-${Number(cpu_milli) / 1000}` };
    trace.add(from, machine(sn, labels, { cpu: `${cpu_milli}m`, memory: `${memory_mib}Mi`, [GPU]: gpu }));
  }
  let pods = 0;
  for (const row of rowsOf('pods.csv')) {
    const [created, scheduled, deleted] = [row.creation_time, row.scheduled_time, row.deletion_time].map(
      (it) => Number(it) / 60,
    );
    if (created >= until || deleted < from) continue;
    pods++;
    // The default scheduler cannot share a GPU, so a share counts as a whole one.
    const limits = row.num_gpu === '0' ? {} : { [GPU]: row.num_gpu };
    const resources = { requests: { cpu: `${row.cpu_milli}m`, memory: `${row.memory_mib}Mi` }, limits };
    const object = pod(row.name, {
      metadata: { creationTimestamp: timeAt(created) },
      spec: { containers: [{ name: 'main', image: 'example.com/job:1', resources }] },
    });
    const inPhase = (phase: string) => merge(object, { status: { phase, startTime: timeAt(scheduled) } });
    trace.add(Math.max(created, from), object);
    // The trace does not name a Pod's Node.
    if (row.scheduled_time && scheduled < until) trace.update(Math.max(scheduled, from), inPhase('Running'));
    if (deleted >= until) continue;
    if (row.pod_phase === 'Succeeded' || row.pod_phase === 'Failed') trace.update(deleted, inPhase(row.pod_phase));
    trace.delete(deleted, object);
  }
  return { file: trace.save(), nodes: nodes.length, pods };
}

export const openb =
  (dir: string, cut: Cut): Row =>
  async () => {
    const { file, nodes, pods } = openbTrace(dir, cut);
    const { durationMs, peakMb, stdout } = await measureCli(['simulate', file, '--repeat', '1', '--json']);
    const { candidates } = JSON.parse(stdout);
    for (const candidate of candidates) expectCount(`Pods under ${candidate.name}`, candidate.pods, pods);
    return [
      figure(
        `${counted(pods)} Pods on ${counted(nodes)} Nodes, both schedulers, start-up included`,
        durationMs / 1000,
        's',
      ),
      figure('Peak memory of simulate itself', peakMb, 'MB', { atMost: 1000 }),
      ...candidates.flatMap(({ name, peakNodes, nodeHours, unplaced }) => [
        figure(`${name}: Nodes in use at the peak`, peakNodes, ''),
        figure(`${name}: node-hours`, nodeHours, ''),
        figure(`${name}: unplaced Pods`, unplaced, ''),
      ]),
    ];
  };
