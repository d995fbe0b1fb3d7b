import { join } from 'node:path';
import { expect, test } from 'vitest';
import { condaTool, type Json, node, Plane, runCli, startCli, tempDir, useCluster } from '../../local/index.ts';
import { nodeOf, noteOn, podOfSize, soon } from '../simulator/syncs.ts';
import { jobLife, podsIn, recordingOf, START, saved, succeeds } from './helpers.ts';

const target = await useCluster('target');

test.each(['its own version', '1.31'])(
  'with a scheduler of %s, --settle gives freed room to the Pod that has waited',
  async (version) => {
    const scheduler =
      version === '1.31'
        ? join(await condaTool(['kubernetes-server=1.31', 'etcd']), 'kube-scheduler')
        : target.info.binaries.scheduler;
    const running = await new Plane({
      ...target.info,
      binaries: { ...target.info.binaries, scheduler },
    }).startScheduler();
    const whole = (name: string) => podOfSize(name, '8');
    const recording = recordingOf([
      [0, 'Add', node('n1')],
      [1, 'Add', whole('first')],
      [2, 'Add', podOfSize('too-large', '9')],
      [3, 'Add', whole('waiting')],
      [4, 'Add', whole('younger')],
      [600, 'Delete', whole('first')],
      [1200, 'Add', whole('rival')],
    ]);
    await succeeds(['replay', saved(recording), '--target', target.kubeconfig, '--speed', 'max', '--settle']).finally(
      () => running.stop(),
    );

    const pods = Object.values(await podsIn(target));
    expect(pods.map(({ metadata, spec }) => [metadata.name, spec.nodeName])).toEqual([
      ['rival', undefined],
      ['too-large', undefined],
      ['waiting', 'n1'],
      ['younger', undefined],
    ]);
    expect(noteOn(pods[2], 'waited')).toBe('597');
  },
);

const into = ['--target', target.kubeconfig];
const SETTLED = [...into, '--speed', 'max', '--settle'];

const onOneNode = (...lives: Json[][]) =>
  saved(recordingOf([[0, 'Add', node('kept')], ...lives.flat().sort(([a], [b]) => a - b)]));

/** It runs in a folder of its own, without the replay's state. */
async function compare(limits: string, options?: { cwd: string }) {
  const { code, stdout, stderr } = await runCli(['compare', ...into, '--json', '--fail-on', limits], options);
  return { code, stderr, ...JSON.parse(stdout) };
}

const HOUR = 3600;
const startsIn = async () =>
  Object.fromEntries(
    Object.entries(await podsIn(target)).map(([name, pod]) => [
      name,
      [pod.status.phase, (Date.parse(noteOn(pod, 'started')) - START) / 1000],
    ]),
  );

test('three one-hour jobs on one Node wait one and two hours, through a resumed replay and past its end', async () => {
  await target.startScheduler();
  const file = onOneNode(
    jobLife('a', [10, 10, 10 + HOUR], 'Succeeded'),
    jobLife('b', [11, 11, 11 + HOUR], 'Delete'),
    jobLife('c', [12, 12, 12 + HOUR], 'Succeeded'),
  );
  const cwd = tempDir();
  await succeeds(['replay', file, ...SETTLED, '--until', '90m'], { cwd });
  expect(await startsIn()).toEqual({ a: ['Succeeded', 10], b: ['Pending', 10 + HOUR], c: ['Pending', Number.NaN] });
  expect(await compare('unschedulable>+0', { cwd })).toMatchObject({
    code: 1,
    reference: { nodesInUse: 0, unschedulable: 0 },
    candidate: { nodesInUse: 1, unschedulable: 1 },
  });

  const { stderr } = await succeeds(['replay', file, ...SETTLED], { cwd });
  expect(stderr).toContain('jobs that started late ran until 1h59m after');
  expect(await startsIn()).toEqual({ a: ['Succeeded', 10], c: ['Succeeded', 10 + 2 * HOUR] });
  expect(await compare('unschedulable>0')).toMatchObject({
    code: 0,
    candidate: { gone: { pods: 3 }, runTimes: { cutShort: 0, overran: 0 }, secondsToSchedule: { max: 2 * HOUR - 2 } },
  });
});

test('a job that waited 50 minutes and ran for 10 holds a Node for 10, and a pass needs no state', async () => {
  await target.startScheduler();
  const file = onOneNode(jobLife('a', [10, 3010, 3610], 'Succeeded'), jobLife('b', [100, 3700, 3760], 'Succeeded'));
  const cwd = tempDir();
  await succeeds(['replay', file, ...SETTLED, '--until', '55m'], { cwd });
  expect(await startsIn()).toEqual({ a: ['Succeeded', 10], b: ['Succeeded', 610] });
  expect(await compare('gone>9', { cwd })).toMatchObject({
    reference: { nodesInUse: 1 },
    candidate: { nodesInUse: 0 },
  });

  await succeeds(['replay', file, ...SETTLED], { cwd });
  expect(await compare('unschedulable>+0')).toMatchObject({
    code: 0,
    reference: { unschedulable: 0, nodesInUse: 0 },
    candidate: { gone: { pods: 2 }, runTimes: { cutShort: 0, overran: 0 } },
  });
  await target.delete(podOfSize('a', '8'));
  expect(await compare('unschedulable>+0,gone>9')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--state'),
  });
});

test('waiting jobs get their turns by age, however often each was tried, and a gated one waits from its release', async () => {
  await target.startScheduler();
  const gated = jobLife('gated', [5, 900, 1000], 'Succeeded', {
    restartPolicy: 'Never',
    schedulingGates: [{ name: 'a/b' }],
  });
  for (const [, , pod] of gated.slice(1)) delete pod.spec.schedulingGates;
  const jobs = [10, 20, 30, 40, 150].map((born, i) => jobLife(`j${i}`, [born, born, born + 100], 'Succeeded'));
  await succeeds(['replay', onOneNode(gated, ...jobs), ...SETTLED]);
  expect(Object.values(await startsIn()).map(([, start]) => start)).toEqual([900, 10, 110, 210, 310, 410]);
});

test('a job that fits nowhere is unschedulable, and does not keep a replay from ending', async () => {
  await target.startScheduler();
  const file = onOneNode(
    jobLife('a', [1, 1, HOUR], 'Delete', { restartPolicy: 'Never', nodeSelector: { no: 'such' } }),
  );
  const { stderr } = await succeeds(['replay', file, ...SETTLED]);
  expect(stderr).toContain('the target never found room for 1 of the Pods that ran in the recording');
  expect(Object.keys(await podsIn(target))).toEqual([]);
  expect(await compare('unschedulable>0')).toMatchObject({ code: 1 });
});

test('a replay that is interrupted gives no pass', async () => {
  await target.startScheduler();
  const file = onOneNode(jobLife('a', [0, 0, 36_000], 'Succeeded'));
  const cli = await startCli(['replay', file, ...into]);
  await nodeOf(target, await soon(() => target.get(podOfSize('a', '8'))));
  cli.kill('SIGINT');
  await cli.exited;
  expect(await compare('unschedulable>0', { cwd: cli.cwd })).toMatchObject({
    code: 2,
    candidate: { behind: 'its replay has not reached the end' },
  });
});
