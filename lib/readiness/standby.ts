import { inParallel } from '../base/collections.ts';
import type { Discovery, Source } from '../kube/api.ts';
import { SECRETS } from '../kube/well-known.ts';
import { resolveName } from '../plan/layout.ts';
import { idOfRef } from '../plan/needs.ts';
import { definitionCheck, type PlannedResource, planResources } from '../plan/resources.ts';
import { profileFor } from '../profiles/index.ts';
import type { Profile } from '../profiles/types.ts';
import { recordingShortfalls } from '../record/shortfalls.ts';
import type { PipelineFactory } from '../rules/types.ts';
import { judgeClaims } from './claims.ts';
import { findDangling, reportDangling } from './dangling.ts';
import { dryRunPromotion } from './dry-runs.ts';
import { SEVERAL, SYNC } from './findings.ts';
import type { Scheduler } from './fit-simulated.ts';
import { Holdings } from './holdings.ts';
import { type Inquiry, LISTS_AT_ONCE } from './inquiry.ts';
import { surveySource } from './lacks.ts';
import { judgeLeftOut } from './left-out.ts';
import { judgePods } from './pods.ts';
import type { SourceView } from './source-view.ts';
import { uncopiedResources } from './uncopied.ts';
import { judgeWhatStarts, liveSource } from './what-starts.ts';

export interface Question {
  pipeline: PipelineFactory;
  /** Judges the fit in place of sums. */
  scheduler?: Scheduler;
  /** A promotion is about to begin, of these namespaces or of all. The source should have stopped by now. */
  promoting?: {
    namespaces?: string[];
    /** Nobody will be asked, so no finding can change the decision. */
    isDecided?: boolean;
  };
}

interface Clusters {
  /** Absent where it is down. */
  source?: { cluster: Source; discovery: Discovery };
  /** The target's. */
  discovery: Discovery;
}

/** Dry runs take as long as the promotion itself. For this many workloads that is about a second. */
const MOST_TRIED_ONCE_DECIDED = 100;

/** The steps of a check. The slowest come last, so that one which runs out of time has the most to say. */
export async function judgeStandby(inquiry: Inquiry, asked: Question & Clusters): Promise<void> {
  const { sync, checkpoint, findings } = inquiry;
  const { source, scheduler, promoting } = asked;
  const profile = profileFor(sync);
  const copied = await planCopies(inquiry, profile, asked);
  judgeConfig(inquiry, copied);

  // The target is read first, so that an object which is deleted meanwhile is not taken for a lacking one.
  const holdings = new Holdings(inquiry, profile, scheduler !== undefined);
  const earlier = Object.entries(checkpoint?.resources ?? {}).flatMap(([id, { inactive }]) => (inactive ? [] : id));
  const ids = [...copied.map(({ id }) => id), ...earlier];
  await inParallel(ids, LISTS_AT_ONCE, async (id) => void (await holdings.read(id)));
  if (copied.some(({ rule }) => rule.shelf)) await holdings.readShelf();
  findings.checked.add('holds');
  const dangling = await findDangling(inquiry, holdings);

  let view: SourceView | undefined;
  if (source) {
    const discoveries = { source: source.discovery, target: asked.discovery };
    const pipeline = await asked.pipeline((name) => resolveName(sync.name, discoveries, name));
    const uncopied = uncopiedResources({ sync, profile }, source.discovery.resources, copied);
    const served = new Set(source.discovery.resources.map(({ id }) => id));
    const side = { source: source.cluster, profile, pipeline, copied, uncopied, served };
    const wanted = new Set(dangling.map(({ to }) => idOfRef(to)));
    view = await surveySource(inquiry, side, holdings, wanted).finally(() => pipeline.close());
    findings.checked.add('what the standby lacks');
    if (promoting) for (const finding of liveSource(inquiry, view, promoting.namespaces)) findings.add(finding);
  }
  reportDangling(inquiry, dangling, view);
  await judgeClaims(inquiry, holdings, view);
  findings.checked.add('references');
  judgeWhatStarts(inquiry, holdings, view);
  if (holdings.shelved.size > 0) await judgeLeftOut(inquiry);
  findings.checked.add('webhooks and policies');
  if (promoting?.isDecided && holdings.runners.length > MOST_TRIED_ONCE_DECIDED) {
    const cause = 'admission, quotas and the fit were not judged, because that would delay the promotion';
    const remedy = `run "kube-syncer readiness --sync ${sync.name}" beforehand`;
    return findings.add({ severity: 'note', resource: SYNC, key: sync.name, cause, remedy });
  }
  const tried = await dryRunPromotion(inquiry, holdings);
  await judgePods(inquiry, holdings, { tried, dangling, scheduler, source: view });
}

/** The resources that the sync copies. A source that is down is taken to serve what the target does. */
async function planCopies(inquiry: Inquiry, profile: Profile, clusters: Clusters): Promise<PlannedResource[]> {
  const { sync, checkpoint, findings, signal } = inquiry;
  const { source, discovery: target } = clusters;
  const named = source ? [] : sync.resources.map((name) => name.toLowerCase());
  const known = new Set([...Object.keys(checkpoint?.resources ?? {}), ...named]);
  const hasDefinition = source && definitionCheck(source.cluster, source.discovery, signal);
  const plan = await planResources({
    sync,
    profile,
    source: source?.discovery ?? target,
    target,
    hasDefinition,
    known,
  });
  const unjudged = (resource: string, why: string): void =>
    findings.add({
      severity: 'problem',
      resource,
      key: SEVERAL,
      cause: `not judged, because ${why}`,
      remedy: 'bring that API back',
    });
  for (const [resource, why] of plan.unreachable) unjudged(resource, why);
  for (const [group, why] of source?.discovery.unavailable ?? []) {
    // Metrics are no objects that a standby could lack.
    if (!group.endsWith('metrics.k8s.io')) unjudged(`*.${group}`, `the source's API for them is down: ${why}`);
  }
  return [...plan.planned, ...plan.awaiting];
}

function judgeConfig({ sync, findings }: Inquiry, copied: PlannedResource[]): void {
  const whole = { resource: SYNC, key: sync.name };
  if (sync.redact) {
    const cause = '"redact" empties its Secrets and environment values';
    findings.add({ severity: 'problem', ...whole, cause, remedy: 'take "redact" out of its config' });
  }
  if (!copied.some(({ id }) => id === SECRETS)) {
    const cause = 'they are not copied, so only those that copies refer to were looked for';
    findings.add({ severity: 'note', resource: SECRETS, key: SEVERAL, cause, remedy: 'add secrets to "resources"' });
  }
  for (const { resource, ...shortfall } of sync.record ? recordingShortfalls(sync) : []) {
    findings.add({ severity: 'note', ...(resource ? { resource, key: SEVERAL } : whole), ...shortfall });
  }
}
