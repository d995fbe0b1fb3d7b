import { join } from 'node:path';
import { expect, test } from 'vitest';
import { condaTool, node, Plane, runCli, tempDir, useCluster } from '../../local/index.ts';
import { noteOn, podOfSize } from '../simulator/syncs.ts';
import { podsIn, recordingOf, saved, succeeds } from './helpers.ts';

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
