import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { openInput } from '../../../lib/simulate/input/open.ts';
import { readScript } from '../../../lib/simulate/input/script.ts';
import type { Arrival } from '../../../lib/simulate/input/steps.ts';
import { withLoad } from '../../../lib/simulate/what-if/load.ts';
import { Pool } from '../../../lib/simulate/what-if/pool.ts';
import { scriptOf, storyOf } from '../../cluster/simulate/stage.ts';
import { all, bornAt, daemon, machine, on, ownedBy, sized, Trace, timeAt, ZONE } from '../../cluster/simulate/trace.ts';
import { claim, merge } from '../../local/builders.ts';
import { tempDir } from '../../local/process.ts';

const arrivals = (steps: Iterable<{ is: string }>) => [...steps].filter(({ is }) => is === 'arrives') as Arrival[];

function saved(content: string | Buffer, name = 'input') {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

test('an input is told by its content, whatever its name and encoding', async () => {
  const objects = [machine('n1'), sized('web', 1, on('n1'))];
  const { text } = new Trace(...objects);
  const segments = join(tempDir(), 'segments');
  mkdirSync(segments);
  writeFileSync(join(segments, '0000000001.jsonl.gz'), gzipSync(text));
  const dumps = [JSON.stringify({ kind: 'List', items: objects }), objects.map((it) => stringify(it)).join('---\n')];
  const inputs = {
    recording: [segments, ...[text, gzipSync(text), Buffer.from(`\ufeff${text}`, 'utf16le')].map((it) => saved(it))],
    dump: [...dumps, gzipSync(dumps[0])].map((it) => saved(it, 'dump.jsonl')),
  };
  const read = async (kind: string, path: string) => {
    const input = await openInput(path, { onNote() {} });
    expect([input.kind, (await readScript(input)).recorded.pods[0].stays[0].node]).toEqual([kind, 'n1']);
  };
  await Promise.all(Object.entries(inputs).flatMap(([kind, paths]) => paths.map((path) => read(kind, path))));
  for (const kubeconfig of [stringify({ clusters: [] }), JSON.stringify({ kind: 'Config', clusters: [] })]) {
    expect((await openInput(saved(kubeconfig), { onNote() {} })).kind).toBe('cluster');
  }
});

test("another tool's first list of Pods is the snapshot, even after a Node's heartbeat", async () => {
  const old = (object: object) => merge(object, bornAt(-9));
  const trace = new Trace(old(machine('n1')))
    .update(0.01, old(machine('n1')))
    .add(0.02, old(sized('web', 1, on('n1'))), sized('new', 1, bornAt(0.02)), old(daemon('n1')))
    .delete(0.03, sized('web', 1))
    .add(0.04, old(sized('web', 1)));
  const order = arrivals((await scriptOf(trace)).steps()).map((step) => [step.pod.metadata.name, 'isOpening' in step]);
  expect(order.join(' ')).toBe('agent-n1,true web,true new,false web,false');
});

test('a recording lasts until its recorder stopped, though nothing changed', async () => {
  const minutesWith = async (until: number) => {
    const mark = { spans: [{ from: timeAt(0), until: timeAt(until) }], ended: true };
    const lines = [machine('n1'), sized('web', 1, on('n1'))].map((resource, index) =>
      JSON.stringify({ time: timeAt(0), event: 'Add', resource, kubeSyncer: index ? { mark } : undefined }),
    );
    const { recorded } = await readScript(await openInput(saved(`${lines.join('\n')}\n`), { onNote() {} }));
    return (recorded.end - recorded.start) / 60_000;
  };
  expect([await minutesWith(60), await minutesWith(0.01)]).toEqual([60, 0]);
});

test('a kind that the Pods need and the input lacks is named', async () => {
  const db = sized('db', 1, { spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } });
  await expect(scriptOf(new Trace(machine('n1'), db))).rejects.toThrow(
    /no persistentvolumeclaims, which its Pods such as default\/db/,
  );
  const bound = claim('data', { spec: { volumeName: 'disk' } });
  await expect(scriptOf(new Trace(machine('n1'), db, bound))).rejects.toThrow(/no persistentvolumes,/);
  await expect(scriptOf(new Trace(sized('web', 1)))).rejects.toThrow(/no nodes/);
  const { notes } = await scriptOf(new Trace(machine('n1'), sized('web', 1, ownedBy('ReplicaSet', 'web'))));
  expect(notes).toEqual([expect.stringContaining('no replicasets.apps')]);
});

test('only a Pod that runs to completion keeps its run time', async () => {
  const ending = (phase: string, more = {}) => ({ status: { phase, ...more } });
  const preempted = { conditions: [{ type: 'DisruptionTarget', status: 'True', reason: 'PreemptionByScheduler' }] };
  const trace = new Trace(machine('n1'), sized('done-before', 1, all(on('n1'), ending('Succeeded'))));
  const end = (name: string, made: object, last: object) => {
    const pod = sized(name, 1, made);
    trace
      .add(1, pod)
      .update(2, merge(pod, on('n1')))
      .update(12, all(pod, on('n1'), last));
  };
  end('crashed', {}, ending('Failed'));
  end('evicted', {}, ending('Failed', { reason: 'Evicted' }));
  end('scaled-down', {}, all(ending('Succeeded'), { metadata: { deletionTimestamp: timeAt(12) } }));
  end('preempted-service', ownedBy('ReplicaSet', 'web'), ending('Failed', preempted));
  end('preempted-job', ownedBy('Job', 'batch'), ending('Failed', preempted));
  const [cancelled, gap] = [sized('cancelled', 1, ownedBy('Job', 'batch')), sized('gap', 1)];
  trace.add(1, cancelled, gap).delete(5, cancelled);
  trace.update(12, all(gap, on('n1'), ending('Succeeded', { startTime: timeAt(9) })));

  const script = await scriptOf(trace);
  const minutes = arrivals(script.steps()).map(({ pod, traits }) => [
    pod.metadata.name,
    traits.runMs && traits.runMs / 60_000,
  ]);
  expect(Object.fromEntries(minutes)).toEqual({ crashed: 10, 'preempted-job': 10, gap: 3 });
  expect(storyOf(script.recorded)).toEqual({
    ...{ crashed: 'n1 2-12', evicted: 'n1 2-12', 'scaled-down': 'n1 2-12', cancelled: 'unplaced', gap: 'n1 9-12' },
    ...{ 'preempted-service': 'n1 2-12 preempted, preempted', 'preempted-job': 'n1 2-12 preempted, preempted' },
  });
});

test("kubelets' reports make no step, and no value of the environment is kept", async () => {
  const web = sized('web', 1, on('n1'));
  web.spec.containers[0].env = [{ name: 'PASSWORD', value: 'hunter2' }];
  const trace = new Trace(machine('n1'), web);
  const { length } = await scriptOf(trace);
  for (let minute = 1; minute < 50; minute++) {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: timeAt(minute) }];
    trace.update(
      minute,
      merge(machine('n1'), { status: { conditions } }),
      merge(web, { status: { message: `${minute}` } }),
    );
  }
  const script = await scriptOf(trace);
  expect(script.length).toBe(length);
  expect(JSON.stringify([...script.steps()])).not.toContain('hunter2');
});

test('--load keeps or drops whole workloads, and a larger load contains a smaller one', async () => {
  const pods = Array.from({ length: 400 }, (_, index) => sized(`p${index}`, 1, ownedBy('Job', `job-${index >> 1}`)));
  const script = await scriptOf(new Trace(machine('n1'), daemon('n1'), ...pods));
  const at = (factor: number) => arrivals(withLoad(script.steps(), factor, script.resources));
  for (const factor of [0.3, 1.3, 2.5]) {
    const workloads = at(factor).map(({ pod, traits }) => `${pod.metadata.namespace} ${traits.owner}`);
    expect(Math.abs(workloads.length - 400 * factor)).toBeLessThan(40);
    expect(workloads.length).toBe(2 * new Set(workloads).size - 1);
  }
  expect(at(0.6).map(({ id }) => id)).toEqual(expect.arrayContaining(at(0.3).map(({ id }) => id)));
});

test("a pool of any size is spread over its zones, and each Node has its DaemonSet's Pod", async () => {
  const starting = { spec: { taints: [{ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }] } };
  const trace = new Trace(...['a1', 'a2', 'b1'].flatMap((name) => [machine(name, { [ZONE]: name[0] }), daemon(name)]))
    .add(5, merge(machine('b2', { [ZONE]: 'b' }), starting), daemon('b2'))
    .delete(9, machine('b2'));
  const script = await scriptOf(trace);
  const pool = new Pool(script.steps(), new Set(['a1', 'a2', 'b1', 'b2']), script.recorded);
  const sizes = { 2: ['a1', 'b1'], 6: ['a1', 'a1-added-1', 'a2', 'b1', 'b1-added-1', 'b2'] };
  for (const [size, names] of Object.entries(sizes)) {
    const steps = [...pool.sized(script.steps(), Number(size))];
    const nodes = steps.flatMap((step) => ('object' in step && step.resource === 'nodes' ? [step.object] : []));
    expect(nodes.map(({ metadata }) => metadata.labels['kubernetes.io/hostname']).sort()).toEqual(names);
    expect(
      arrivals(steps)
        .map(({ traits }) => traits.home)
        .sort(),
    ).toEqual(names);
    expect(JSON.stringify(nodes)).not.toContain('not-ready');
  }
});
