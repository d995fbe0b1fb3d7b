import { Refusal, SyncError } from '../base/errors.ts';
import { cloneJson } from '../base/json.ts';
import { HIDDEN } from '../base/secrets.ts';
import type { SyncConfig } from '../config/types.ts';
import { type FieldChange, fieldChanges } from '../copy/changes.ts';
import { readAnyStamp } from '../copy/stamp.ts';
import type { Source } from '../kube/api.ts';
import { type KubeObject, keyOf, type ObjectName, type Ref, type Resource } from '../kube/objects.ts';
import { remedyForUnknown, resolveResourceName } from '../kube/resource-names.ts';
import { SECRETS } from '../kube/well-known.ts';
import { type Judgement, judge } from '../plan/judge.ts';
import { placeOf, plainCopy } from '../plan/place.ts';
import { type PlannedResource, planResources } from '../plan/resources.ts';
import { profileFor } from '../profiles/index.ts';
import { pipelineOf, runChanges } from '../rules/pipeline.ts';
import { bindRules, type Rules } from '../rules/rules.ts';
import { isSelected } from '../rules/steps.ts';
import { connectLambda } from '../run/connect.ts';
import { readShelvedSource } from '../shelf/chain.ts';
import { hasShelf } from '../shelf/view.ts';
import { findDependent, type Search } from './dependents.ts';

export interface Explanation {
  sync: string;
  resource: string;
  key: string;
  result: 'selected' | 'needed' | 'left-out' | 'parked';
  reason: string;
  /** Each selector that was asked, in order. */
  selectors: { rule: string; selected: boolean; reason?: string }[];
  /** Each rule that applies, with what it changed. */
  changes: { rule: string; fields: FieldChange[] }[];
  /** The copy's name in the target. */
  copy?: { resource: string; key: string; shelved?: true };
  notes: string[];
}

type Finding = Pick<Explanation, 'result' | 'reason'>;

/** Takes one source object through a sync's rules. It reads only the source. */
export async function explain(sync: SyncConfig, source: Source, kind: string, name: ObjectName): Promise<Explanation> {
  const discovery = await source.discover();
  const asked = resourceNamed(kind, discovery.resources);
  const { planned } = await planResources({ sync, profile: profileFor(sync), source: discovery });
  const plan = planned.find(({ id }) => id === asked.id);
  const resource = plan?.source ?? asked;
  const place = resource.namespaced ? { ...name, namespace: name.namespace ?? 'default' } : { name: name.name };
  const key = keyOf(place);
  const isChained = plan?.rule.shelf && (await hasShelf(source));
  const object =
    (isChained && (await readShelvedSource(source, resource, place))) || (await source.get(resource, place));
  if (!object) {
    const remedy = resource.namespaced ? 'check the name, and give its namespace with -n' : 'check the name';
    throw new SyncError({ object: `${resource.id} ${key}`, cause: 'the source has no such object', remedy });
  }

  const trace: Omit<Explanation, keyof Finding> = {
    sync: sync.name,
    resource: resource.id,
    key,
    selectors: [],
    changes: [],
    notes: [],
  };
  if (readAnyStamp(resource.id, object.metadata))
    trace.notes.push('it is itself a copy, so it is left out if the target is a cluster that it came from');
  if (!plan) return { ...trace, result: 'left-out', reason: `resources: it does not include ${resource.id}` };

  const resolve = (named: string): Resource[] => {
    const found = resolveResourceName(named, discovery.resources);
    if (found.length === 0) trace.notes.push(`the config names ${named}, which the source does not serve`);
    return found;
  };
  const rules = await bindRules(sync, resolve, connectLambda);
  const search = { source, planned, pipeline: pipelineOf(sync, rules) };
  const traced = pipelineOf(sync, tracing(rules, trace.selectors));
  try {
    const finding = await findingFor(sync, search, await judge(traced, plan, object), { resource: plan.id, ...place });
    if (finding.result === 'left-out') return { ...trace, ...finding };
    const running = (await plan.rule.asRunning?.(object, source)) ?? object;
    const fields = fieldChanges(object, running, false);
    if (fields.length > 0) trace.changes.push({ rule: 'as the source runs it', fields });
    if (plan.rule.lacking && plan.rule.isShared?.(object) && sync.onConflict !== 'adopt')
      trace.notes.push('if the target has its own, that is used as it is, unless "onConflict: adopt" is set');
    const transformed = await traceTransforms(
      rules,
      resource,
      plan.rule.asWritten?.(running) ?? running,
      trace.changes,
    );
    const copy = traceShaping(sync, search, plan, transformed, trace.changes);
    return { ...trace, ...finding, copy };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { ...trace, result: 'parked', reason: error.message };
  } finally {
    await search.pipeline.close();
  }
}

function resourceNamed(kind: string, resources: Resource[]): Resource {
  const [resource] = resolveResourceName(kind, resources);
  if (resource) return resource;
  const remedy = remedyForUnknown(kind, resources);
  throw new SyncError({ object: `resource ${kind}`, cause: 'the source serves no such resource', remedy });
}

/** The same rules, noting each selector's answer as it is given. */
function tracing(rules: Rules, trace: Explanation['selectors']): Rules {
  const checks: Rules['checks'] = (resource) =>
    rules.checks(resource).map((check) => ({
      ...check,
      async decide(object) {
        const decision = await check.decide(object);
        const reason = typeof decision === 'object' ? decision.reason : undefined;
        trace.push({ rule: check.rule, selected: isSelected(decision), reason });
        return decision;
      },
    }));
  return { ...rules, checks };
}

async function findingFor(sync: SyncConfig, search: Search, judged: Judgement, ref: Ref): Promise<Finding> {
  if (judged.is === 'selected') return { result: 'selected', reason: 'no rule leaves it out' };
  if (judged.is === 'skipped') return { result: 'left-out', reason: `profile ${sync.profile}: ${judged.reason}` };
  if (judged.is === 'left-out') return { result: 'left-out', reason: judged.reason };
  const dependent = await findDependent(search, ref);
  if (dependent) return { result: 'needed', reason: `${dependent} depends on it` };
  return { result: 'left-out', reason: `${judged.reason}, and nothing that is copied depends on it` };
}

async function traceTransforms(
  rules: Rules,
  resource: Resource,
  source: KubeObject,
  trace: Explanation['changes'],
): Promise<KubeObject> {
  // What redaction keeps from the target is kept from the terminal too.
  const shown = (object: KubeObject): KubeObject => rules.redaction.apply(cloneJson(object));
  let object = source;
  for (const change of rules.changes) {
    const before = object;
    object = await runChanges([change], resource, cloneJson(before));
    if (!change.applies(resource, before)) continue;
    const fields =
      change.rule === 'redact'
        ? fieldChanges(before, object, false).map((field) => ({ ...field, from: HIDDEN }))
        : fieldChanges(shown(before), shown(object), resource.id === SECRETS);
    trace.push({ rule: change.rule, fields });
  }
  return object;
}

function traceShaping(
  sync: SyncConfig,
  { pipeline }: Search,
  { id, source: resource, target, rule }: PlannedResource,
  source: KubeObject,
  trace: Explanation['changes'],
): Explanation['copy'] {
  const copy = plainCopy(source);
  const step = (name: string, edit: () => void): void => {
    const before = cloneJson(copy);
    edit();
    // A profile that keeps the status adds it here, which is no change to the object.
    const fields = fieldChanges(before, copy, id === SECRETS).filter(({ path }) => !/^status\b/.test(path));
    if (fields.length > 0) trace.push({ rule: name, fields });
  };
  step(`profile ${sync.profile}`, () => rule.shape?.(copy, source));
  step('namespaceMap', () => pipeline.mapReferences(resource, copy));
  return {
    resource: target.id,
    key: keyOf(placeOf(pipeline, rule, source.metadata)),
    ...(rule.shelf?.takesNew && { shelved: true }),
  };
}
