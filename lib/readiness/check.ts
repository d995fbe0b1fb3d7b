import { causeOf } from '../apply/failures.ts';
import { systemClock } from '../base/clock.ts';
import { inParallel } from '../base/collections.ts';
import { SyncError } from '../base/errors.ts';
import { stringifyJson } from '../base/json.ts';
import { formatDuration } from '../config/duration.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Cluster, Discovery, Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { distinctResources } from '../kube/well-known.ts';
import { identityOf } from '../plan/identity.ts';
import { resolveName } from '../plan/layout.ts';
import { idOfRef } from '../plan/needs.ts';
import { definitionCheck, planResources } from '../plan/resources.ts';
import { profileFor } from '../profiles/index.ts';
import { recordingShortfalls } from '../record/shortfalls.ts';
import type { PipelineFactory } from '../rules/types.ts';
import type { Checkpoint, Control } from '../state/records.ts';
import { statusOf } from '../state/status.ts';
import { findDangling, judgeClaims, reportDangling } from './dangling.ts';
import { dryRunPromotion } from './dry-runs.ts';
import { type Finding, Findings, isProblem, SEVERAL, SYNC } from './findings.ts';
import type { Scheduler } from './fit-simulated.ts';
import { Holdings } from './holdings.ts';
import { type Inquiry, OverLimit } from './inquiry.ts';
import { surveySource } from './lacks.ts';
import { judgeLeftOut } from './left-out.ts';
import { judgePods } from './pods.ts';
import type { SourceView } from './source-view.ts';
import { judgeSyncHealth, maxStalenessOf } from './sync-health.ts';
import { uncopiedResources } from './uncopied.ts';
import { judgeWhatStarts, liveSource } from './what-starts.ts';

export interface CheckOptions {
  sync: SyncConfig;
  // Each of these may fail, which is a finding. The caller closes what it has opened.
  openTarget(): Promise<Cluster>;
  openSource(target: Cluster): Promise<Source>;
  readState(): Promise<[Checkpoint | undefined, Control]>;
  pipeline: PipelineFactory;
  /** The config's `schedule`. */
  scheduleMs?: number;
  /** Judges the fit in place of sums. */
  scheduler?: Scheduler;
  /** A promotion is about to begin, of these namespaces or of all. The source should have stopped by now. */
  promoting?: { namespaces?: string[] };
  /** What is beyond a bound is reported as not judged. */
  bounds?: Partial<Bounds>;
  /** Abandons the check, which then throws. */
  signal?: AbortSignal;
}

export interface Bounds {
  /** For a cluster's or the state's first answer. */
  patienceMs: number;
  totalMs: number;
  /** Roughly how much may be remembered. Default: anything. */
  bytes?: number;
  requestsAtOnce: number;
}

export interface Readiness {
  sync: string;
  ready: boolean;
  findings: Finding[];
  /** How many findings the config has silenced. */
  accepted: number;
}

const DEFAULT_BOUNDS: Bounds = { patienceMs: 10_000, totalMs: 2 ** 31 - 1, requestsAtOnce: 32 };

const ENTRY_BYTES = 300;

const CANNOT_KNOW =
  'what it has that the standby lacks, what has changed since the last sync, what its operators would start, ' +
  'and whether it still runs are unknown';

/** Whether a standby would take over now. Its only writes are dry runs. Whatever it cannot judge is a problem. */
export async function checkReadiness(options: CheckOptions): Promise<Readiness> {
  const check = new Check(options);
  await check.run();
  const findings = check.findings.list();
  return { sync: options.sync.name, ready: !findings.some(isProblem), findings, accepted: check.findings.accepted };
}

class Check {
  readonly findings: Findings;
  private readonly bounds: Bounds;
  private readonly signal: AbortSignal;
  private readonly deadline: AbortSignal;
  private readonly askedAt = Date.now();

  constructor(private readonly options: CheckOptions) {
    this.findings = new Findings(options.sync.readiness?.accept ?? []);
    this.bounds = { ...DEFAULT_BOUNDS, ...options.bounds };
    this.deadline = AbortSignal.timeout(this.bounds.totalMs);
    this.signal = AbortSignal.any([this.deadline, ...(options.signal ? [options.signal] : [])]);
  }

  async run(): Promise<void> {
    const { sync, signal } = this.options;
    try {
      await this.judge();
    } catch (error) {
      signal?.throwIfAborted();
      const whole = `run "kube-syncer readiness --sync ${sync.name}", which has no such limit`;
      if (error instanceof OverLimit) this.problem('not all was judged, because it would take too much memory', whole);
      else if (this.deadline.aborted)
        this.problem(`not all was judged within ${formatDuration(this.bounds.totalMs)}`, whole);
      else this.failed('not all was judged', error);
    }
  }

  private async judge(): Promise<void> {
    const { sync, scheduler, promoting } = this.options;
    const { findings, signal } = this;
    const opening = this.patiently(() => this.options.openTarget());
    const [checkpoint, target, source] = await Promise.all([
      this.judgeState(),
      this.reach('target', opening),
      opening.then(
        (it) =>
          this.reach(
            'source',
            this.patiently(() => this.options.openSource(it)),
          ),
        () => undefined,
      ),
    ]);
    if (!target || checkpoint === 'promoted') return;
    for (const [side, reached] of Object.entries({ source, target })) {
      const known = side === 'source' ? checkpoint?.sourceId : checkpoint?.targetId;
      if (!reached || !known || identityOf(reached.cluster, reached.uid, known, side) === known) continue;
      return this.problem(
        `the ${side} ${reached.cluster.endpoint} is not the cluster that the sync knows`,
        `check the ${side}`,
      );
    }
    if (sync.redact)
      this.problem('"redact" empties its Secrets and environment values', 'take "redact" out of its config');

    for (const { resource, ...shortfall } of sync.record ? recordingShortfalls(sync) : [])
      findings.add({ severity: 'note', resource: resource ?? SYNC, key: resource ? SEVERAL : sync.name, ...shortfall });

    const profile = profileFor(sync);
    const discoveries = { source: source?.discovery ?? target.discovery, target: target.discovery };
    const known = new Set([
      ...Object.keys(checkpoint?.resources ?? {}),
      ...(source ? [] : sync.resources.map((it) => it.toLowerCase())),
    ]);
    const hasDefinition = source && definitionCheck(source.cluster, source.discovery, signal);
    const plan = await planResources({ sync, profile, ...discoveries, hasDefinition, known });
    const copied = [...plan.planned, ...plan.awaiting];
    for (const [resource, cause] of plan.unreachable)
      findings.add({
        severity: 'problem',
        resource,
        key: SEVERAL,
        cause: `not judged, because ${cause}`,
        remedy: 'bring it back, or take it out of "resources"',
      });

    const inquiry = this.inquiry(target, checkpoint);
    const holdings = new Holdings(inquiry, profile, scheduler !== undefined);
    // The target is read first, so that an object which is deleted meanwhile is not taken for a lacking one.
    const earlier = Object.entries(checkpoint?.resources ?? {}).flatMap(([id, { inactive }]) => (inactive ? [] : id));
    await inParallel(
      [...copied.map(({ id }) => id), ...earlier],
      Math.min(inquiry.atOnce, 4),
      async (id) => void (await holdings.read(id)),
    );
    if (copied.some(({ rule }) => rule.shelf)) await holdings.readShelf();
    const dangling = await findDangling(inquiry, holdings);

    let view: SourceView | undefined;
    if (source) {
      const pipeline = await this.options.pipeline((name) => resolveName(sync.name, discoveries, name));
      const uncopied = uncopiedResources({ sync, profile }, source.discovery.resources, copied);
      const side = { source: source.cluster, profile, pipeline, copied, uncopied };
      const wanted = new Set(dangling.map(({ to }) => idOfRef(to)));
      view = await surveySource(inquiry, side, holdings, wanted).finally(() => pipeline.close());
      for (const [group, cause] of source.discovery.unavailable) {
        findings.add({
          severity: 'note',
          resource: `*.${group}`,
          key: SEVERAL,
          cause: `not judged, because the source's API for them is down: ${cause}`,
          remedy: 'bring it back',
        });
      }
      if (promoting) for (const finding of liveSource(inquiry, view, promoting.namespaces)) findings.add(finding);
    }
    reportDangling(inquiry, dangling, view);
    await judgeClaims(inquiry, holdings, view);
    judgeWhatStarts(inquiry, holdings.runners, view);
    if (holdings.shelved.size > 0) await judgeLeftOut(inquiry);
    const tried = await dryRunPromotion(inquiry, holdings);
    await judgePods(inquiry, holdings, { workloads: [...tried, ...(view?.operated ?? [])], dangling, scheduler });
  }

  private async judgeState(): Promise<Checkpoint | 'promoted' | undefined> {
    const { sync, scheduleMs } = this.options;
    try {
      const [checkpoint, control] = await this.patiently(() => this.options.readState());
      const status = checkpoint && statusOf(sync.name, checkpoint, control, this.askedAt);
      if (status?.phase === 'promoted') {
        // A promotion that was interrupted is run again.
        if (!this.options.promoting)
          this.problem(
            'it has been promoted, and is a standby no more',
            'run "kube-syncer failback" for a standby the other way',
          );
        return 'promoted';
      }
      if (status) judgeSyncHealth(sync, status, maxStalenessOf(sync, scheduleMs), this.findings);
      else
        this.problem(
          'it has no state, so it has not run, or its staleness is unknown',
          `run "kube-syncer run --sync ${sync.name}", or point --state at its state`,
        );
      return checkpoint;
    } catch (error) {
      this.failed('its state cannot be read, so staleness, parked objects and held deletes are unknown', error);
      return undefined;
    }
  }

  private async reach<T extends Source>(
    side: 'source' | 'target',
    opening: Promise<T>,
  ): Promise<Reached<T> | undefined> {
    try {
      const cluster = await opening;
      const [discovery, uid] = await this.patiently((signal) =>
        Promise.all([cluster.discover({ signal }), cluster.identity({ signal })]),
      );
      return { cluster, discovery, uid };
    } catch (error) {
      this.failed(
        `the ${side} cannot be reached, so ${side === 'source' ? CANNOT_KNOW : 'nothing in it was judged'}`,
        error,
      );
      return undefined;
    }
  }

  /** A region that is down may accept connections and never answer. */
  private async patiently<T>(step: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { patienceMs } = this.bounds;
    const over = new AbortController();
    const signal = AbortSignal.any([this.signal, over.signal]);
    const late = systemClock
      .sleep(patienceMs, signal)
      .then(() => Promise.reject(new Error(`no answer in ${formatDuration(patienceMs)}`)));
    return Promise.race([step(signal), late]).finally(() => over.abort());
  }

  private inquiry({ cluster, discovery }: Reached<Cluster>, checkpoint: Checkpoint | undefined): Inquiry {
    const { findings, signal, askedAt, bounds } = this;
    let remembered = 0;
    const remember = (body?: KubeObject): void => {
      // A parsed body takes about three times its text.
      remembered += ENTRY_BYTES + (body && bounds.bytes ? 3 * stringifyJson(body).length : 0);
      if (remembered > (bounds.bytes ?? remembered)) throw new OverLimit();
    };
    const served = distinctResources(discovery.resources);
    return {
      sync: this.options.sync,
      target: cluster,
      served,
      checkpoint,
      askedAt,
      findings,
      atOnce: bounds.requestsAtOnce,
      remember,
      signal,
    };
  }

  private problem(cause: string, remedy: string): void {
    this.findings.add({ severity: 'problem', resource: SYNC, key: this.options.sync.name, cause, remedy });
  }

  private failed(consequence: string, error: unknown): void {
    const { cause, remedy } = error instanceof SyncError ? error.problem : { cause: causeOf(error), remedy: undefined };
    this.problem(`${consequence} (${cause})`, remedy ?? `see "kube-syncer doctor --sync ${this.options.sync.name}"`);
  }
}

interface Reached<T> {
  cluster: T;
  discovery: Discovery;
  uid: string | undefined;
}
