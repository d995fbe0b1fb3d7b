import { join } from 'node:path';
import { expect, test } from 'vitest';
import { condaTool, type Json, node, Plane, runCli, startCli, tempDir, useCluster } from '../../local/index.ts';
import { nodeOf, noteOn, podOfSize, soon } from '../simulator/syncs.ts';
import { podsIn, recordingOf, START, saved, succeeds } from './helpers.ts';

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
    expect(noteOn(pods[2], 'waiting-since') !== undefined).toBe(version === '1.31');
  },
);

test('jobs that the recording ends before they could run do not pass for placed', async () => {
  await target.startScheduler();
  const jobs = ['n1', 'n2', 'n3'].map((nodeName) =>
    podOfSize(`job-${nodeName}`, '8', { nodeName, restartPolicy: 'Never' }),
  );
  const recording = recordingOf([
    [0, 'Add', node('kept')],
    ...jobs.map((job, index) => [1 + index, 'Add', job]),
    [3600, 'Update', { ...jobs[1], status: { phase: 'Succeeded' } }],
    [3600, 'Delete', jobs[2]],
    [3601, 'Update', { ...jobs[0], status: { phase: 'Succeeded' } }],
  ]);
  const [cwd, into] = [tempDir(), ['--target', target.kubeconfig]];
  const { stderr } = await succeeds(['replay', saved(recording), ...into, '--speed', 'max', '--settle'], { cwd });
  expect(stderr).toContain('2 of the Pods that ran in the recording ended before the target found room');
  expect(await runCli(['compare', ...into, '--fail-on', 'unschedulable>0'], { cwd })).toMatchObject({ code: 1 });
});

const into = ['--target', target.kubeconfig];
const SETTLED = [...into, '--speed', 'max', '--settle'];
const timeAt = (seconds: number) => new Date(START + seconds * 1000).toISOString();

/** A Pod that fills a Node, as a recorder sees it: it arrives, is bound, and ends. */
function life(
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

const onOneNode = (...lives: Json[][]) =>
  saved(recordingOf([[0, 'Add', node('kept')], ...lives.flat().sort(([a], [b]) => a - b)]));

/** It runs in a folder of its own, without the replay's state. */
async function compare(limits: string, options?: { cwd: string }) {
  const { code, stdout, stderr } = await runCli(['compare', ...into, '--json', '--fail-on', limits], options);
  return { code, stderr, ...JSON.parse(stdout) };
}

test('jobs that get a Node only just before the recording ends them give no pass, also in a resumed replay', async () => {
  await target.startScheduler();
  const file = onOneNode(
    life('a', [1, 1, 3601], 'Succeeded'),
    life('b', [2, 2, 3602], 'Delete'),
    life('c', [3, 3, 3603], 'Succeeded'),
  );
  const cwd = tempDir();
  await succeeds(['replay', file, ...SETTLED, '--until', '30m'], { cwd });
  const { stderr } = await succeeds(['replay', file, ...SETTLED], { cwd });
  expect(stderr).toContain('2 jobs ran for too short a time');
  for (const result of await Promise.all([compare('unschedulable>+0', { cwd }), compare('unschedulable>+0')])) {
    expect(result).toMatchObject({ code: 2, candidate: { unschedulable: 0, runTimes: { cutShort: 2 } } });
    expect(result.candidate.secondsToSchedule.max).toBeGreaterThanOrEqual(3598);
  }
});

test('jobs that waited in the source and hold their Node too long are named, and a pass needs no state', async () => {
  await target.startScheduler();
  const file = onOneNode(
    life('a', [1, 3001, 3601], 'Succeeded'),
    life('b', [4000, 7000, 7600], 'Delete'),
    life('c', [8000, 8001, 9000], 'Succeeded'),
  );
  expect((await succeeds(['replay', file, ...SETTLED])).stderr).toContain('2 jobs ran for too long');
  expect(await compare('unschedulable>+0')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('2 jobs ran for too long'),
    reference: { unschedulable: 0 },
    candidate: { gone: { pods: 3 }, runTimes: { cutShort: 0 } },
  });

  await target.delete(podOfSize('c', '8'));
  expect(await compare('unschedulable>+0,gone>9')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--state'),
  });
});

test('a replay that is interrupted, or sped up without --settle, gives no pass', async () => {
  await target.startScheduler();
  const file = onOneNode(life('a', [0, 0, 36_000], 'Succeeded'));
  const cli = await startCli(['replay', file, ...into]);
  await nodeOf(target, await soon(() => target.get(podOfSize('a', '8'))));
  cli.kill('SIGINT');
  await cli.exited;
  expect(await compare('unschedulable>0', { cwd: cli.cwd })).toMatchObject({
    code: 2,
    candidate: { behind: 'its replay has not reached the end' },
  });
  await succeeds(['replay', file, ...into, '--speed', 'max'], { cwd: cli.cwd });
  expect(await compare('unschedulable>0')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('without --settle'),
  });
});
