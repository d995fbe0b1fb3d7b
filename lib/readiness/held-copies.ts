import { type KubeObject, keyOf } from '../kube/objects.ts';
import { hasEnded } from '../profiles/standby/finished-jobs.ts';
import { isFinished } from '../profiles/standby/holds.ts';
import { STAGED } from '../profiles/standby/staged.ts';
import type { KindRule } from '../profiles/types.ts';
import { type Inquiry, rbacRemedy } from './inquiry.ts';

/** What one live copy says of itself: that it is not held, or would not start as its source runs. */
export function judgeHeldCopy(
  { sync, checkpoint, findings }: Inquiry,
  resource: string,
  rule: KindRule,
  copy: KubeObject,
): void {
  const about = { resource, key: keyOf(copy.metadata) };
  const broken = rule.brokenHold?.(copy);
  const isParked = (): boolean =>
    checkpoint?.resources[resource]?.parked?.some(({ key }) => key === about.key) ?? false;
  if (broken && !isParked()) {
    const remedy = 'stop what does that, and the sync holds it again';
    findings.add({ severity: 'problem', ...about, cause: `its hold is broken: ${broken}`, remedy });
  }
  if (rule.shelf?.takesNew) {
    // On a delete, an operator tears down what it manages. In a failback's target that is production's old data.
    const remedy = sync.standby.failback
      ? 'keep its operator in the target stopped, and do not delete it'
      : `if that is meant, list ${resource} in standby.live. A delete in the target shelves it, but its operator ` +
        'may then tear down what it manages';
    findings.tally({
      severity: 'note',
      ...about,
      state: 'live in the target instead of shelved, and so not held',
      remedy,
    });
  }
  if (resource === 'jobs.batch' && isFinished(copy) && !hasEnded(copy)) {
    const state = 'finished in the source but suspended in the target, so whatever waits for that would hang';
    const remedy = `${rbacRemedy(sync, 'target')}, and run "kube-syncer resync --sync ${sync.name}"`;
    findings.tally({ severity: 'note', ...about, state, remedy });
  }
  const staged = copy.metadata.annotations?.[STAGED];
  const remedy = 'finish or undo the rollout in the source';
  if (staged === 'included') {
    const cause = 'it has a staged template that not all of its Pods run, but after promotion all would';
    findings.add({ severity: 'problem', ...about, cause, remedy });
  } else if (staged) {
    const cause = 'its partition holds back a staged template, which the standby leaves out';
    findings.add({ severity: 'note', ...about, cause, remedy });
  }
}
