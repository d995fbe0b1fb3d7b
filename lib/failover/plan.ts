import { inParallel } from '../base/collections.ts';
import { keyOf } from '../kube/objects.ts';
import { isCustom } from '../kube/resource-names.ts';
import { isPolicy } from '../profiles/standby/policies.ts';
import { type LeftOut, whyLeftOut } from './backends.ts';
import { findOperators } from './operators.ts';
import { type Asked, chooseNamespaces, noteUnknownNames, type WaveConfig, waveOf } from './scope.ts';
import { type Copy, type Failure, idOf, namespaceOf, type Survey, type SurveyOptions, survey } from './survey.ts';
import { TargetView } from './target-view.ts';

export const OPERATORS = 'operators';
export const WEBHOOKS = 'webhooks';
const WORKLOADS = 'workloads';
const READS_AT_ONCE = 32;
const NO_MANAGERS =
  'some copies are from an earlier release, which did not note their field managers, so the first deploy will remove no ' +
  'field from them. If the source is up, "kube-syncer run --once" before the promotion mends that';

export interface Stage {
  name: string;
  /** Those in the state `promoted` need no write, but a wait covers them. */
  copies: Copy[];
}

/** What a promotion would do. */
export interface PromotionPlan {
  /** The operators and webhook backends, each wave, the other workloads, the webhooks. None is empty. */
  stages: Stage[];
  /** The part that is promoted. Undefined where that is everything. */
  namespaces: string[] | undefined;
  leftOut: LeftOut[];
  failures: Failure[];
  notes: string[];
}

export interface PlanOptions extends SurveyOptions, Asked {
  sync: SurveyOptions['sync'] & WaveConfig;
  /** Whose copies to take, as their stamps name them. Default: any source's. */
  sourceIds?: string[];
  /** Also start what the source has deleted, where the guard holds that delete. */
  includeDeleted?: boolean;
}

/** Says what promotion would write, in which order, and what it would leave out. It only reads, and only the target. */
export async function planPromotion(options: PlanOptions, surveyed?: Survey): Promise<PromotionPlan> {
  const { sync, target, sourceIds, includeDeleted, signal } = options;
  const found = surveyed ?? (await survey(options));
  const view = new TargetView(target, found.served, signal);
  const copies = found.copies
    .filter(({ sourceId }) => !sourceId || !sourceIds || sourceIds.includes(sourceId))
    .sort((a, b) => (idOf(a) < idOf(b) ? -1 : 1));
  const part = chooseNamespaces(sync, { ...found, copies }, options);
  const asked = copies.filter((copy) => !part || part.has(namespaceOf(copy) ?? ''));

  const leftOut = new Map<Copy, LeftOut>();
  const leave = (copy: Copy, why: Pick<LeftOut, 'reason' | 'cause'>): void => {
    leftOut.set(copy, { resource: copy.resource.id, key: keyOf(copy.name), ...why });
  };
  for (const copy of includeDeleted ? [] : asked) {
    if (!copy.isDeleted) continue;
    if (copy.restores.some((change) => change !== 'finalizers'))
      leave(copy, { reason: 'deleted', cause: 'its delete is held, so it stays stopped' });
    else if (isCustom(copy.resource))
      leave(copy, { reason: 'deleted', cause: 'its delete is held, but it is live, so its operator will act on it' });
  }
  const starting = asked.filter((copy) => !leftOut.has(copy));
  const shelved = starting.filter(({ entry }) => entry);
  await inParallel(shelved, READS_AT_ONCE, async (copy) => {
    const why = await whyLeftOut(view, sync.name, copy, starting);
    if (why) leave(copy, why);
  });

  const operators = await findOperators(view, copies);
  const waves = (sync.standby?.waves ?? []).map(({ name }) => `wave ${name}`);
  const stageOf = (copy: Copy): string => {
    if (isPolicy(copy.resource.id)) return WEBHOOKS;
    if (operators.has(copy)) return OPERATORS;
    const namespace = namespaceOf(copy);
    // Any wave may need what is cluster-wide.
    if (!namespace) return waves[0] ?? WORKLOADS;
    const wave = waveOf(sync, namespace);
    return wave ? `wave ${wave.name}` : WORKLOADS;
  };
  const stages = new Map([OPERATORS, ...waves, WORKLOADS, WEBHOOKS].map((name) => [name, [] as Copy[]]));
  for (const copy of starting) if (!leftOut.has(copy)) stages.get(stageOf(copy))?.push(copy);

  const isInPart = ({ key = '' }: Failure): boolean => !part || !key || part.has(key.split('/')[0] ?? '');
  return {
    stages: [...stages].flatMap(([name, members]) => (members.length > 0 ? [{ name, copies: members }] : [])),
    namespaces: part && [...part].sort(),
    leftOut: asked.flatMap((copy) => leftOut.get(copy) ?? []),
    failures: found.failures.filter(isInPart),
    notes: [
      ...(part ? noteWhatStays(copies, new Set(asked), operators) : noteUnknownNames(sync, found)),
      ...(starting.some(({ lacksManagers }) => lacksManagers) ? [NO_MANAGERS] : []),
    ],
  };
}

/** What a part may need of the rest, which is still a standby. */
function noteWhatStays(copies: Copy[], asked: Set<Copy>, operators: Map<Copy, string[]>): string[] {
  const groups = new Set([...asked].map(({ resource }) => resource.group));
  const notes = [...operators].flatMap(([copy, served]) => {
    const needed = served.find((group) => groups.has(group));
    const isHeld = !asked.has(copy) && copy.restores.length > 0;
    return needed && isHeld ? [`${idOf(copy)}, the operator of ${needed}, stays held: promote its namespace too`] : [];
  });
  const clusterWide = copies.filter((copy) => copy.entry && !namespaceOf(copy)).map(idOf);
  if (clusterWide.length === 0) return notes;
  const more = clusterWide.length > 1 ? ` and ${clusterWide.length - 1} more` : '';
  return [...notes, `what is cluster-wide stays shelved until all is promoted: ${clusterWide[0]}${more}`];
}
