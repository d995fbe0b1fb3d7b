import type { KubeObject } from '../kube/objects.ts';
import type { Pipeline } from '../rules/types.ts';
import type { PlannedResource } from './resources.ts';

/** What decides the fate of a resource's objects. */
export type Judged = Pick<PlannedResource, 'source' | 'rule' | 'onlyIfNeeded'>;

export type Judgement =
  | { is: 'selected' }
  /** It is copied only while a copied object pulls it in. `unselected`: a selector objects, not only `resources`. */
  | { is: 'if-needed'; reason: string; unselected: boolean }
  /** The selection leaves it out, whatever needs it. */
  | { is: 'left-out'; reason: string }
  /** The profile never copies it. */
  | { is: 'skipped'; reason: string };

const SELECTED: Judgement = { is: 'selected' };

/** Whether an object is copied, and if not, why. It throws `Refusal` where one of the user's selectors fails. */
export async function judge(
  pipeline: Pick<Pipeline, 'select'>,
  { source, rule, onlyIfNeeded }: Judged,
  object: KubeObject,
): Promise<Judgement> {
  const skipped = rule.skip?.(object);
  if (skipped !== undefined) return { is: 'skipped', reason: skipped };
  const verdict = await pipeline.select(source, object);
  if (!verdict.selected) {
    const { reason, ifNeeded } = verdict;
    return ifNeeded && !rule.neverPulled ? { is: 'if-needed', reason, unselected: true } : { is: 'left-out', reason };
  }
  const reason = rule.onlyIfNeeded?.(object);
  if (reason) return { is: 'if-needed', reason, unselected: false };
  if (!onlyIfNeeded) return SELECTED;
  return { is: 'if-needed', reason: `resources: it does not include ${source.id}`, unselected: false };
}
