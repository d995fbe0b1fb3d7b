import { randomUUID } from 'node:crypto';
import { messageOf, SyncError } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { KubeClient } from '../kube/client.ts';
import { diagnoseCopies } from '../plan/diagnose.ts';
import { Halt } from '../plan/halt.ts';
import { checkStart, type Start, standingStop } from '../plan/start.ts';
import { boundsAtAudit } from '../readiness/at-audit.ts';
import { isProblem, SYNC } from '../readiness/findings.ts';
import { recordingShortfalls } from '../record/shortfalls.ts';
import { startPlugin } from '../rules/start-plugin.ts';
import { errorOf, under } from '../rules/validate.ts';
import { connectLambda, openSegments, withOpened, withStore } from '../run/connect.ts';
import { readinessOf } from '../run/readiness.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Store } from '../state/store.ts';
import { emptyCheckpoint, emptyControl, isBeingRemoved, readState } from '../state/sync-state.ts';
import { describePermissions, missingPermissions } from './access.ts';
import { neededPermissions, type Setup, type Side } from './permissions.ts';
import { type Attempt, closeBoth, PATIENCE_MS, planSetup, reachBoth } from './survey.ts';

export interface Finding {
  sync: string;
  check: string;
  result: 'ok' | 'note' | 'problem';
  detail: string;
  remedy?: string;
}

type Result = Omit<Finding, 'sync' | 'check'>;
type State = Pick<Start, 'saved' | 'control'>;
type Sides = Record<Side, Attempt>;

/** The check whose notes say that a standby would not take over. */
export const READINESS = 'readiness';
const MOST_FINDINGS = 10;

const ok = (detail: string): Result => ({ result: 'ok', detail });
const note = (detail: string, remedy?: string): Result => ({ result: 'note', detail, remedy });
const problem = (detail: string, remedy: string): Result => ({ result: 'problem', detail, remedy });

export function problemOf(error: unknown, sync: string): Result {
  if (error instanceof Halt) return { result: 'problem', detail: error.message };
  if (!(error instanceof SyncError)) return problem(messageOf(error), 'bring it back, and check again');
  const { object, cause, remedy } = error.problem;
  const subject = object === `sync ${sync}` ? '' : `${object.replace(`sync ${sync}, `, '')}: `;
  return { result: 'problem', detail: subject + cause, remedy };
}

/** Every check of one sync. A check that fails stops only the checks that depend on it. `asWorker`: in Lambda. */
export async function examine(
  sync: SyncConfig,
  state: string,
  { asWorker = false, scheduleMs = 0 } = {},
): Promise<Finding[]> {
  const findings: Finding[] = [];
  const check = async (name: string, work: () => Promise<Result[]>): Promise<void> => {
    const results = await work().catch((error: unknown) => [problemOf(error, sync.name)]);
    findings.push(...results.map((result) => ({ sync: sync.name, check: name, ...result })));
  };
  const reaching = reachBoth(sync);
  let found: State = { saved: emptyCheckpoint(), control: emptyControl() };
  await check('state', async () => {
    const { results, ...read } = await withStore(state, sync, (store) => checkState(sync, store, asWorker));
    found = read;
    return results;
  });
  const { saved } = found;
  for (const index of sync.plugins.keys()) await check('plugins', () => checkPlugin(sync, index));
  const { record } = sync;
  if (asWorker && record?.s3) await check('record', () => checkBucket(record.s3 as string));
  if (sync.profile === 'standby') await check('restore', async () => checkRestore(sync));
  const sides = await reaching;
  try {
    const versions: string[] = [];
    for (const side of ['source', 'target'] as const) await check(side, () => checkReach(sides[side], versions));
    await check('versions', async () => checkSkew(versions));
    await check('resources', () => checkResources(sync, sides, saved));
    const setup = await planWhatCanBe(sync, sides, saved);
    if (!setup) return findings;
    for (const side of ['source', 'target'] as const) {
      const subject = asWorker && 'eks' in sync[side] ? `--group kube-syncer-${side}` : '--user NAME';
      await check(`${side} access`, () => checkAccess(setup, side, sides[side], state, subject));
    }
    await check('safety', () => checkSafety(setup, sides, found));
    await check('copies', () => checkCopies(setup, sides.target));
    if (setup.profile.isPromotable && !findings.some(({ result }) => result === 'problem'))
      await check(READINESS, () => checkTakeover(sync, { state, scheduleMs }, saved));
    return findings;
  } finally {
    closeBoth(sides);
  }
}

/** Notes, since a standby takes over without a recording. */
function checkRestore(sync: SyncConfig): Result[] {
  const notes = recordingShortfalls(sync).map(({ cause, remedy }) => note(cause, remedy));
  return notes.length > 0 ? notes : [ok('its recording can restore all that it copies')];
}

async function checkState(sync: SyncConfig, store: Store, asWorker: boolean): Promise<State & { results: Result[] }> {
  const { name } = sync;
  const [saved = emptyCheckpoint(), control] = await readState(store, name);
  const probe = { key: `${name}/doctor-${randomUUID()}`, token: randomUUID() };
  // A worker may not delete. A put whose condition fails needs the same permission, and leaves nothing behind.
  await store.put(probe.key, { value: '{}', token: probe.token }, asWorker ? randomUUID() : undefined);
  if (!asWorker) await store.delete(probe.key, probe.token);
  const results = [ok(`${store.location} can be read and written`)];
  const stop = standingStop(sync, saved, control);
  if (stop?.reason === 'promoted') results.push(problem(stop.message, 'take it out of the config'));
  else if (stop) results.push({ result: 'problem', detail: `the sync is stopped: ${stop.message}` });
  else if (control.paused && isBeingRemoved(saved))
    results.push(note('the sync is being removed', 'run "kube-syncer remove" again if that has stopped'));
  else if (control.paused) results.push(note('the sync is paused', 'run "kube-syncer resume"'));
  return { saved, control, results };
}

function checkBucket(location: string): Promise<Result[]> {
  return withOpened(async (own) => {
    await own(await openSegments(location)).segments(Number.MAX_SAFE_INTEGER);
    return [ok(`${location} can be listed`)];
  });
}

async function checkPlugin(sync: SyncConfig, index: number): Promise<Result[]> {
  const config = sync.plugins[index];
  if (!config) return [];
  const started = await startPlugin(config, index, sync, connectLambda);
  if ('problems' in started) throw errorOf(sync, under(['plugins', index], started.problems));
  started.close();
  return [ok(`${started.rule} answers, and accepts its settings`)];
}

async function checkReach(side: Attempt, versions: string[]): Promise<Result[]> {
  if ('error' in side) throw side.error;
  const { cluster, discovery } = side;
  if (!(cluster instanceof KubeClient)) return [ok(`${cluster.endpoint} can be read`)];
  const version = await cluster
    .version({ signal: AbortSignal.timeout(PATIENCE_MS) })
    .catch(() => 'of an unknown version');
  versions.push(version);
  const down = [...discovery.unavailable].map(([group, cause]) =>
    note(`its API group ${group} is down (${cause}); while the target has one that is, no Namespace can be deleted`),
  );
  return [ok(`${cluster.endpoint} accepts the credentials, and is Kubernetes ${version}`), ...down];
}

export function checkSkew(versions: string[]): Result[] {
  const [source, target] = versions.map((version) => Number(version.match(/^v?1\.(\d+)/)?.[1]));
  if (!source || !target) return [];
  if (source === target) return [ok(`both are 1.${source}`)];
  const detail = `the source is 1.${source} and the target 1.${target}`;
  if (target > source)
    return [note(`${detail}; the target may add defaults, and its scheduler may decide differently`)];
  return [
    note(
      `${detail}; fields that the target lacks are dropped, and "status" names them`,
      `use 1.${source} for the target`,
    ),
  ];
}

/** Planning stops at the first bad name, so each name is tried alone. */
async function checkResources(sync: SyncConfig, sides: Sides, saved: Checkpoint | undefined): Promise<Result[]> {
  const problems = new Map<string, Result>();
  for (const name of sync.resources) {
    await planSetup({ ...sync, resources: [name] }, sides, saved).catch((error: unknown) => {
      problems.set(messageOf(error), problemOf(error, sync.name));
    });
  }
  if (problems.size > 0) return [...problems.values()];
  const { plan } = (await planSetup(sync, sides, saved)) ?? {};
  if (!plan || 'error' in sides.source || 'error' in sides.target) return [];
  return [
    ok(`${plan.planned.length + plan.awaiting.length} resources are copied`),
    ...plan.awaiting.map(({ id }) => note(`the target does not serve ${id}, so its definition is copied first`)),
    ...plan.notes.map((text) => note(text)),
    ...[...plan.unreachable].map(([id, cause]) =>
      problem(`${id}: ${cause}`, 'bring it back, or take it out of "resources"'),
    ),
  ];
}

/** The plan without the names that are already reported, so that the other checks still run. */
async function planWhatCanBe(
  sync: SyncConfig,
  sides: Sides,
  saved: Checkpoint | undefined,
): Promise<Setup | undefined> {
  const plan = (resources: string[]) =>
    planSetup(
      { ...sync, resources, keepFields: {}, guard: undefined, standby: { ...sync.standby, live: [], owned: [] } },
      sides,
      saved,
    ).catch(() => undefined);
  const works = await Promise.all(sync.resources.map((name) => plan([name])));
  return plan(sync.resources.filter((_, index) => works[index]));
}

async function checkAccess(
  setup: Setup,
  side: Side,
  attempt: Attempt,
  state: string,
  subject: string,
): Promise<Result[]> {
  if (!('cluster' in attempt && attempt.cluster instanceof KubeClient)) return [];
  const needed = neededPermissions(setup, side, state);
  const missing = await missingPermissions(attempt.cluster, attempt.discovery, needed);
  if (!missing) return [note('the server cannot be asked about permissions')];
  const remedy = `apply what "kube-syncer rbac --sync ${setup.sync.name} --side ${side} ${subject}" prints`;
  const results = [...new Set(missing.map(({ without }) => without))].map((without) => {
    const lack = `it may not ${describePermissions(missing.filter((each) => each.without === without))}`;
    return without ? note(`${lack}: ${without}`, remedy) : problem(lack, remedy);
  });
  return results.length > 0 ? results : [ok(`all ${needed.length} permissions are granted`)];
}

/** A standby that is set up well may still be unable to take over. That verdict is another command's, so these are notes. */
async function checkTakeover(
  sync: SyncConfig,
  config: { state: string; scheduleMs: number },
  saved: Checkpoint,
): Promise<Result[]> {
  const { findings } = await readinessOf(sync, {
    ...config,
    bounds: { ...boundsAtAudit(sync), totalMs: 2 * PATIENCE_MS },
  });
  const hasRun = saved.sourceId !== undefined;
  const problems = findings.filter((finding) => isProblem(finding) && (hasRun || finding.resource !== SYNC));
  if (problems.length === 0) return hasRun ? [ok('it is ready to take over')] : [];
  const shown = problems
    .slice(0, MOST_FINDINGS)
    .map(({ resource, key, cause, remedy }) => note(`${resource} ${key}: ${cause}`, remedy));
  return [...shown, ...(problems.length > shown.length ? [note(`and ${problems.length - shown.length} more`)] : [])];
}

async function checkCopies({ sync, plan }: Setup, target: Attempt): Promise<Result[]> {
  if (!('cluster' in target && target.cluster instanceof KubeClient)) return [];
  // The check of access has reported a list that is refused.
  const detail = await diagnoseCopies(sync.name, target.cluster, plan.planned).catch(() => undefined);
  return detail ? [{ result: 'problem', detail }] : [];
}

async function checkSafety(setup: Setup, { source, target }: Sides, state: State): Promise<Result[]> {
  if (!('cluster' in source && 'cluster' in target && target.cluster instanceof KubeClient)) return [];
  // The check of the state has reported it.
  if (standingStop(setup.sync, state.saved, state.control)) return [];
  const { sync, profile, plan } = setup;
  const [sourceUid, targetUid] = await Promise.all([source.cluster.identity(), target.cluster.identity()]);
  const clusters = { source: source.cluster, target: target.cluster, sourceUid, targetUid };
  const resources = { served: setup.target.resources, copied: plan.planned };
  const { notes, standingNotes } = await checkStart({ sync, profile, ...clusters, ...resources, ...state });
  return [
    ok(`the target is another cluster, and fits the ${profile.name} profile`),
    ...[...standingNotes, ...notes].map((text) => note(text)),
  ];
}
