import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { syncBetween } from '../cluster/harness.ts';
import { jobLife, podsIn, recordingOf, START, saved, succeeds } from '../cluster/record/helpers.ts';
import { createBound, nodeOf, noteOn, podOfSize, soon } from '../cluster/simulator/syncs.ts';
import {
  claim,
  type Json,
  namespaceForPods,
  node,
  runCli,
  startCli,
  tempDir,
  useClusters,
  volume,
} from '../local/index.ts';

const { source, target } = await useClusters();

const HOUR_MS = 3_600_000;
const job = (name: string) => podOfSize(`shop/${name}`, '8', { restartPolicy: 'Never' });

/** Each job fills a Node of the source. The target has one Node, which the first job takes. */
async function setUp(...names: string[]) {
  await Promise.all([
    source.createAll(namespaceForPods('shop')),
    target.startScheduler(),
    source.createNode(node('n1')),
  ]);
  const sync = syncBetween(source, target, { placement: 'reschedule' });
  const submit = async (name: string) => {
    await createBound(source, job(name), `${name}-node`);
    await sync.inStep();
    await soon(async () => (await target.get(job(name))).status.conditions?.length > 0);
  };
  for (const name of names) {
    await submit(name);
    // Its first verdict may be from before the scheduler knew of the Node.
    await nodeOf(target, job(names[0]));
  }
  const compare = async () => JSON.parse((await sync.cli('compare', '--json')).stdout);
  return { sync, compare, submit };
}

/** Its status says that it ran for so long. One that ended before it had a copy is owed nothing. */
async function finish(name: string, runMs: number) {
  const [{ lastTransitionTime }] = (await source.get(job(name))).status.conditions;
  const terminated = { exitCode: 0, finishedAt: new Date(Date.parse(lastTransitionTime) + runMs).toISOString() };
  const container = { name: job(name).spec.containers[0].name, image: 'x', imageID: '', ready: false, restartCount: 0 };
  await source.patchStatus(job(name), {
    phase: 'Succeeded',
    containerStatuses: [{ ...container, state: { terminated } }],
  });
}

/** As if the copy had been placed so much earlier. */
async function age(name: string, ms: number) {
  const started = new Date(Date.parse(noteOn(await target.get(job(name)), 'started')) - ms).toISOString();
  await target.patch(job(name), { metadata: { annotations: { 'kube-syncer/started': started } } });
}

const places = async () =>
  Object.values(await podsIn(target)).map(
    (pod: Json) => `${pod.metadata.name} ${pod.spec.nodeName} ${pod.status.phase}`,
  );

test('jobs that have ended in the source wait their turn and then run for their time, over several windows', async () => {
  const { sync, compare, submit } = await setUp('a', 'b');
  await finish('b', HOUR_MS);
  await source.delete(job('b'));
  const { status } = await sync.inStep();
  expect(status.notes).toContainEqual(expect.stringContaining('pods: 1 that have ended in the source still wait'));
  expect(await compare()).toMatchObject({ reference: { nodesInUse: 1 }, candidate: { unschedulable: 1 } });

  await finish('a', -HOUR_MS);
  await sync.inStep();
  await nodeOf(target, job('b'));
  await submit('c');
  await finish('c', HOUR_MS);
  await sync.inStep();
  expect(await places()).toEqual(['a n1 Succeeded', 'b n1 Pending', 'c undefined Pending']);
  expect(await sync.diff()).toEqual([]);

  await age('b', HOUR_MS);
  expect(await sync.diff()).toMatchObject([{ key: 'shop/b', result: 'deleted' }]);
  await sync.during(async () => {
    await soon(async () => noteOn(await target.get(job('c')), 'started') !== undefined);
  });
  // The window's own timer ends this one.
  await age('c', HOUR_MS - 1500);
  await sync.during(() => soon(async () => (await target.get(job('c'))).status.phase === 'Succeeded'));
  expect(await places()).toEqual(['a n1 Succeeded', 'c n1 Succeeded']);
  expect((await sync.status())?.notes.join()).not.toContain('still wait');
  expect(await compare()).toMatchObject({
    candidate: { unschedulable: 0, gone: { pods: 3 }, runTimes: { cutShort: 0 } },
  });
});

test('a delayed job keeps its Namespace, comes back when it is lost, and is reported when it is ended late', async () => {
  const { sync, compare } = await setUp('a', 'b');
  await finish('a', -HOUR_MS);
  await finish('b', HOUR_MS);
  await source.delete(job('b'));
  await sync.during(async () => {
    await soon(async () => noteOn(await target.get(job('b')), 'started') !== undefined);
    const { uid } = (await target.get(job('b'))).metadata;
    await target.raw('DELETE', '/api/v1/namespaces/shop/pods/b');
    await soon(async () => {
      const copy = await target.get(job('b'));
      return copy.metadata.uid !== uid && noteOn(copy, 'started') !== undefined;
    });
  });

  await source.raw('DELETE', '/api/v1/namespaces/shop/pods/a');
  const [namespace, account] = namespaceForPods('shop');
  await source.delete(account);
  await source.delete(namespace);
  await source.raw('PUT', '/api/v1/namespaces/shop/finalize', { ...(await source.get(namespace)), spec: {} });
  await sync.inStep();
  await sync.inStep();
  expect(await places()).toEqual(['b n1 Pending']);

  await age('b', 2 * HOUR_MS);
  await sync.inStep();
  expect(await target.find(namespace)).toBeUndefined();
  await source.createAll(namespaceForPods('shop'), job('later'));
  await sync.inStep();
  expect(await compare()).toMatchObject({ candidate: { displaced: 1, runTimes: { cutShort: 0, overran: 1 } } });
});

test.each([{ labels: 'team=other' }, { namespaces: ['other'] }])(
  'a delayed job that the source has deleted goes when the selection becomes %j',
  async (select) => {
    const { sync } = await setUp('a', 'b');
    await finish('b', HOUR_MS);
    await source.delete(job('b'));
    await sync.inStep();
    expect(await places()).toContain('b undefined Pending');
    await sync.with({ select }).inStep();
    expect(await places()).toEqual([]);
  },
);

const INTO = ['--target', target.kubeconfig];
const SETTLED = [...INTO, '--speed', 'max', '--settle'];
const onNodes = (names: string[], ...lives: Json[][]) =>
  saved(recordingOf([...names.map((name) => [0, 'Add', node(name)]), ...lives.flat().sort(([a], [b]) => a - b)]));
const startsAndWaits = async () =>
  Object.fromEntries(
    Object.entries(await podsIn(target)).map(([name, pod]) => [
      name,
      [(Date.parse(noteOn(pod, 'started')) - START) / 1000, Number(noteOn(pod, 'waited') ?? 0)],
    ]),
  );

test('an interrupted replay starts each job when a queue that is worked out by hand does', async () => {
  await target.startScheduler();
  const jobs = Array.from({ length: 14 }, (_, i) => {
    const born = 10 + 170 * i;
    return { name: `j${i}`, born, bound: born + (i % 3) * 700, run: 100 + ((i * 373) % 900) };
  });
  const freeAt = [0, 0];
  const expected = jobs.map(({ name, born, run }) => {
    const start = Math.max(freeAt.sort((a, b) => a - b)[0], born);
    freeAt[0] = start + run;
    return [name, [start, start - born]];
  });
  const lives = jobs.map(({ name, born, bound, run }) => jobLife(name, [born, bound, bound + run], 'Succeeded'));
  const [command, cwd] = [['replay', onNodes(['n1', 'n2'], ...lives), ...SETTLED], tempDir()];
  const cli = await startCli(command, { cwd });
  await soon(async () => (await target.find(podOfSize('j6', '8'))) !== undefined);
  cli.kill('SIGINT');
  await cli.exited;
  await succeeds(command, { cwd });
  expect(await startsAndWaits()).toEqual(Object.fromEntries(expected));
});

test('in a replay, a delayed job keeps its volume, and starts over when it is preempted', async () => {
  await target.startScheduler();
  const status = { phase: 'Bound' };
  const disk = volume('disk', { spec: { claimRef: { namespace: 'default', name: 'data' } }, status });
  const metadata = { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } };
  const data = claim('default/data', { metadata, spec: { volumeName: 'disk' }, status });
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const file = onNodes(
    ['n1'],
    [
      [1, 'Add', disk],
      [1, 'Add', data],
      [1020, 'Delete', data],
      [1021, 'Delete', disk],
    ],
    jobLife('a', [10, 10, 1010], 'Succeeded'),
    jobLife('b', [11, 11, 1011], 'Succeeded', { restartPolicy: 'Never', volumes }),
    jobLife('urgent', [1500, 1500, 1600], 'Succeeded', { priorityClassName: 'system-node-critical' }),
  );
  await succeeds(['replay', file, ...SETTLED]);
  expect(await startsAndWaits()).toEqual({ a: [10, 0], b: [1600, 100], urgent: [1500, 0] });
  expect([await target.find(data), await target.find(disk)]).toEqual([undefined, undefined]);
});

async function verdict(limits: string, cwd?: string) {
  const { code, stdout, stderr } = await runCli(['compare', ...INTO, '--json', '--fail-on', limits], { cwd });
  return { code, stderr, ...JSON.parse(stdout) };
}

/** Three jobs of an hour on one Node. The first part is settled, so that the scheduler has judged each on any host. */
async function queueOfThree(until: string, ...flags: string[]) {
  await target.startScheduler();
  const lives = ['a', 'b', 'c'].map((name, i) => jobLife(name, [10 + i, 10 + i, 3610 + i], 'Succeeded'));
  const [file, cwd] = [onNodes(['n1'], ...lives), tempDir()];
  await succeeds(['replay', file, ...SETTLED, '--until', until], { cwd });
  await succeeds(['replay', file, ...INTO, ...flags], { cwd });
  expect(await places()).toEqual(['a n1 Succeeded', 'b n1 Succeeded', 'c n1 Succeeded']);
  return () => succeeds(['replay', file, ...INTO, ...flags], { cwd });
}

test('a replay at the recorded pace does not sit out the hours after its last event, and notes the waits', async () => {
  const again = await queueOfThree('3611s');
  expect(await startsAndWaits()).toEqual({ a: [10, 0], b: [3610, 3599], c: [7210, 7198] });
  expect((await again()).stdout).toContain('no writes');
  expect(await verdict('unschedulable>0')).toMatchObject({
    code: 0,
    headline: expect.stringMatching(/^Every Pod has finished or left, so/),
  });
});

test('a fast replay without --settle gives no pass where jobs started late', async () => {
  await queueOfThree('1m', '--speed', 'max');
  expect(await verdict('unschedulable>0')).toMatchObject({ code: 2, candidate: { runTimes: { hurried: 2 } } });
});

test('a replay that was killed resumes, but gives no pass until it is restarted', async () => {
  await target.startScheduler();
  const lives = [0, 1, 2].map((i) => jobLife(`j${i}`, [100 * i + 1, 100 * i + 1, 100 * i + 50], 'Delete'));
  const [file, cwd] = [onNodes(['n1'], ...lives), tempDir()];
  const cli = await startCli(['replay', file, ...INTO, '--settle'], { cwd });
  await soon(async () => noteOn(await target.get(podOfSize('j0', '8')), 'started') !== undefined);
  cli.kill('SIGKILL');
  await cli.exited;
  expect((await succeeds(['replay', file, ...SETTLED], { cwd })).stderr).toContain('was once killed');
  expect(await verdict('unschedulable>0', cwd)).toMatchObject({ code: 2, stderr: expect.stringContaining('killed') });
  await succeeds(['replay', file, ...SETTLED, '--restart'], { cwd });
  expect(await verdict('unschedulable>0', cwd)).toMatchObject({ code: 0, candidate: { gone: { pods: 3 } } });
});

test('a long line of waiting jobs keeps its order, from a pipe too', async () => {
  await target.startScheduler();
  const lives = Array.from({ length: 36 }, (_, i) => jobLife(`j${i}`, [10 + i, 10 + i, 110 + i], 'Succeeded'));
  const latecomers = [150, 250].map((born) => jobLife(`late${born}`, [born, born, born + 100], 'Succeeded'));
  const pipe = join(tempDir(), 'pipe');
  execFileSync('mkfifo', [pipe]);
  await Promise.all([
    succeeds(['replay', pipe, ...SETTLED, '--until', '320s']),
    writeFile(pipe, readFileSync(onNodes(['n1'], ...lives, ...latecomers))),
  ]);
  const started = Object.entries(await startsAndWaits()).filter(([, [start]]) => start >= 0);
  expect(started.map(([name, [start]]) => `${name} ${start}`)).toEqual(['j0 10', 'j1 110', 'j2 210', 'j3 310']);
});
