import { type KubeObject, keyOf } from '../kube/objects.ts';
import { STAGED } from '../profiles/standby/staged.ts';
import type { KindRule } from '../profiles/types.ts';
import type { Inquiry } from './inquiry.ts';

/** What one live copy says of itself: that it is not held, or would not start as its source runs. */
export function judgeHeldCopy(
  { checkpoint, findings }: Inquiry,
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
    const remedy = `if that is meant, list ${resource} in standby.live; if not, delete it in the target, and it is shelved`;
    findings.tally({
      severity: 'note',
      ...about,
      state: 'live in the target instead of shelved, and so not held',
      remedy,
    });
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
