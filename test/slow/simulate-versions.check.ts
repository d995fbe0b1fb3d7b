import { describe, expect, test } from 'vitest';
import { testSettling } from '../cluster/simulate/settling.ts';
import { storyOf, useStage } from '../cluster/simulate/stage.ts';
import { machine, sized, Trace } from '../cluster/simulate/trace.ts';

// Its backoff lasts 1 to 10 s, and it takes bound and unbound Pods through separate handlers.
describe('Kubernetes 1.31', () => testSettling(useStage('1.31')));

describe('Kubernetes 1.35', () => {
  const run = useStage('1.35');
  testSettling(run);

  test('a gang is placed whole or not at all, and holds no room while it waits', async () => {
    const workload = {
      apiVersion: 'scheduling.k8s.io/v1alpha1',
      kind: 'Workload',
      metadata: { name: 'train', namespace: 'default' },
      spec: { podGroups: [{ name: 'workers', policy: { gang: { minCount: 3 } } }] },
    };
    const blocker = sized('blocker', 4);
    const trace = new Trace(machine('n1', {}, { cpu: '12' }), workload, blocker)
      .add(5, sized('small', 1))
      .delete(6, sized('small', 1));
    for (const index of [1, 2, 3]) {
      trace.job(sized(`w${index}`, 4, { spec: { workloadRef: { name: 'train', podGroup: 'workers' } } }), 'n1', [
        index,
        3,
        13,
      ]);
    }
    expect(storyOf((await run(trace.delete(20, blocker))).ledger)).toEqual({
      ...{ blocker: 'n1 0-20', small: 'n1 5-6' },
      ...{ w1: 'n1 20-30', w2: 'n1 20-30', w3: 'n1 20-30' },
    });
  });
});
