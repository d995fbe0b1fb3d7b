// What must hold on every version of Kubernetes.
import { expect, test } from 'vitest';
import { merge } from '../../local/builders.ts';
import { storyOf, type useStage } from './stage.ts';
import { all, bornAt, machine, on, sized, Trace, timeAt, withPriority } from './trace.ts';

export function testSettling(run: ReturnType<typeof useStage>) {
  test('freed room goes to the waiting Pod by priority and then age, before a later rival comes', async () => {
    const polite = { spec: { priority: 5, priorityClassName: 'polite', preemptionPolicy: 'Never' } };
    const [first, older, urgent] = [sized('first', 4, on('n1')), sized('older', 4), sized('urgent', 4, polite)];
    const trace = new Trace(machine('n1'), first)
      .add(1, older)
      .add(2, sized('younger', 3))
      .add(3, urgent)
      .delete(10, first)
      .delete(15, urgent)
      .add(20, sized('rival', 4))
      .add(25, machine('n2'))
      .add(26, merge(machine('n3'), { spec: { unschedulable: true } }))
      .update(30, machine('n3'));
    expect(storyOf((await run(trace)).ledger)).toEqual({
      first: 'n1 0-10',
      urgent: 'n1 10-15',
      older: 'n1 15-',
      younger: 'n2 25-',
      rival: 'n3 30-',
    });
  });

  test('a preemption takes the victim that started last, which comes back and runs its whole time', async () => {
    const started = (minute: number) => all(on('n1'), bornAt(-90), { status: { startTime: timeAt(minute) } });
    const [pushy, huge] = [sized('pushy', 1, withPriority(9)), sized('huge', 4, withPriority(9))];
    const trace = new Trace(
      machine('n1'),
      sized('a', 1, started(-30)),
      sized('b', 1, started(-5)),
      sized('c', 1, started(-20)),
    )
      .job(sized('batch', 1, withPriority(1)), 'n1', [1, 1, 31])
      .add(5, pushy)
      .delete(8, pushy)
      .add(10, huge)
      .delete(20, huge);
    expect(storyOf((await run(trace)).ledger)).toEqual({
      a: 'n1 0-10 preempted, n1 20-',
      b: 'n1 0-5 preempted, n1 8-10 preempted, n1 20-',
      c: 'n1 0-10 preempted, n1 20-',
      batch: 'n1 1-10 preempted, n1 20-50',
      pushy: 'n1 5-8',
      huge: 'n1 10-20',
    });
  });

  test('a Pod never overtakes the delete that makes room for it', async () => {
    const trace = new Trace(machine('n1'));
    const pods = Array.from({ length: 40 }, (_, index) => sized(`p${index}`, 4));
    for (const [index, pod] of pods.entries()) trace.add(index + 1, pod).delete(index + 2, pod);
    const story = storyOf((await run(trace)).ledger);
    expect(Object.values(story)).toEqual(pods.map((_, index) => `n1 ${index + 1}-${index + 2}`));
  });
}
