import { causeOf } from '../apply/failures.ts';
import { onAbort } from '../base/abort.ts';
import { systemClock } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import { stringifyJson } from '../base/json.ts';
import { formatDuration } from '../config/duration.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Cluster, Discovery, Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { distinctResources } from '../kube/well-known.ts';
import { identityOf } from '../plan/identity.ts';
import type { Checkpoint, Control } from '../state/records.ts';
import { type SyncStatus, statusOf } from '../state/status.ts';
import { type Finding, Findings, isProblem, type Subject, SYNC } from './findings.ts';
import { type Inquiry, OverLimit } from './inquiry.ts';
import { earlierLacks, outageFinding } from './outage.ts';
import { judgeStandby, type Question } from './standby.ts';
import { judgeSyncHealth, maxStalenessOf } from './sync-health.ts';

export interface CheckOptions extends Question {
  sync: SyncConfig;
  // Each of these may fail, which is a finding. The caller closes what it has opened.
  openTarget(): Promise<Cluster>;
  openSource(target: Cluster): Promise<Source>;
  readState(): Promise<[Checkpoint | undefined, Control]>;
  /** The config's `schedule`. */
  scheduleMs?: number;
  /** The worker that runs the sync is asking. */
  isOwn?: true;
  /** What is beyond a bound is reported as not judged. */
  bounds?: Partial<Bounds>;
  /** Abandons the check, which then throws. */
  signal?: AbortSignal;
}

export interface Bounds {
  /** For the source's or the state's first answer. */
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
  /** The parts of the check that ran to their end. */
  checked: Subject[];
  isSourceDown: boolean;
}

const DEFAULT_BOUNDS: Bounds = { patienceMs: 10_000, totalMs: 2 ** 31 - 1, requestsAtOnce: 32 };

const ENTRY_BYTES = 300;

/** Whether a standby would take over now. Its only writes are dry runs. Whatever it cannot judge is a problem. */
export async function checkReadiness(options: CheckOptions): Promise<Readiness> {
  const check = new Check(options);
  await check.run();
  const findings = check.findings.list();
  const { accepted, checked } = check.findings;
  const ready = !findings.some(isProblem);
  return {
    sync: options.sync.name,
    ready,
    findings,
    accepted,
    checked: [...checked],
    isSourceDown: check.isSourceDown,
  };
}

class Check {
  readonly findings: Findings;
  isSourceDown = false;
  private readonly bounds: Bounds;
  private readonly signal: AbortSignal;
  private readonly deadline: AbortSignal;
  private readonly askedAt = Date.now();
  private isRunning = false;

  constructor(private readonly options: CheckOptions) {
    this.findings = new Findings(options.sync.readiness?.accept ?? []);
    this.bounds = { ...DEFAULT_BOUNDS, ...options.bounds };
    this.deadline = AbortSignal.timeout(this.bounds.totalMs);
    this.signal = AbortSignal.any([this.deadline, ...(options.signal ? [options.signal] : [])]);
  }

  async run(): Promise<void> {
    const { sync, signal } = this.options;
    try {
      // Not every step heeds a signal: a plugin may be starting.
      const cutOff = new Promise((_, reject) => onAbort(this.signal, () => reject(this.signal.reason)));
      await Promise.race([this.judge(), cutOff]);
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
    const { readState, openTarget, openSource } = this.options;
    // Nothing can be judged without the target, so it is not given up on early.
    const forTarget = Math.max(this.bounds.patienceMs, DEFAULT_BOUNDS.patienceMs);
    const opening = this.patiently(openTarget, forTarget);
    const [state, target, source] = await Promise.allSettled([
      this.patiently(readState),
      this.reach(opening, forTarget),
      opening.then(
        (lender) => this.reach(this.patiently(() => openSource(lender))),
        () => undefined,
      ),
    ]);
    if (state.status === 'rejected')
      this.failed('its state cannot be read, so staleness, parked objects and held deletes are unknown', state.reason);
    const [checkpoint, control] = state.status === 'fulfilled' ? state.value : [];
    const { sync, isOwn } = this.options;
    const status = checkpoint && control && statusOf(sync.name, checkpoint, control, this.askedAt, isOwn);
    this.isRunning = status?.phase === 'running';
    if (status?.phase === 'promoted') return this.reportPromoted();
    if (source.status === 'rejected') this.reportOutage(source.reason, checkpoint, status);
    if (control) this.judgeState(status);
    if (target.status === 'rejected')
      return this.failed('the target cannot be reached, so nothing in it was judged', target.reason);
    if (!this.isKnown('target', target.value, checkpoint?.targetId)) return;
    const reached = source.status === 'fulfilled' ? source.value : undefined;
    await judgeStandby(this.inquiry(target.value, checkpoint), {
      ...this.options,
      source: reached && this.isKnown('source', reached, checkpoint?.sourceId) ? reached : undefined,
      discovery: target.value.discovery,
    });
  }

  private isKnown(side: string, { cluster, uid }: Reached<Source>, known: string | undefined): boolean {
    if (!known || identityOf(cluster, uid, known, side) === known) return true;
    this.problem(`the ${side} ${cluster.endpoint} is not the cluster that the sync knows`, `check the ${side}`);
    return false;
  }

  private reportPromoted(): void {
    // A promotion that was interrupted is run again.
    if (this.options.promoting) return;
    this.problem(
      'it has been promoted, and is a standby no more',
      'run "kube-syncer failback" for a standby the other way',
    );
  }

  private reportOutage(error: unknown, checkpoint: Checkpoint | undefined, status: SyncStatus | undefined): void {
    const { name } = this.options.sync;
    this.isSourceDown = true;
    const { cause, remedy } = explain(error);
    const outage = outageFinding(name, cause, status?.stalenessSeconds);
    this.findings.insist({ ...outage, remedy: remedy ?? outage.remedy });
    const lacks = checkpoint?.readiness?.lacks;
    if (lacks) this.findings.add(earlierLacks(name, lacks, this.askedAt));
  }

  private judgeState(status: SyncStatus | undefined): void {
    const { sync, scheduleMs } = this.options;
    const circumstances = { maxStaleness: maxStalenessOf(sync, scheduleMs), isSourceDown: this.isSourceDown };
    if (status) judgeSyncHealth(sync, status, circumstances, this.findings);
    else
      this.problem(
        'it has no state, so it has not run, or its staleness is unknown',
        `run "kube-syncer run --sync ${sync.name}", or point --state at its state`,
      );
  }

  private async reach<T extends Source>(opening: Promise<T>, patienceMs?: number): Promise<Reached<T>> {
    const cluster = await opening;
    const [discovery, uid] = await this.patiently(
      (signal) => Promise.all([cluster.discover({ signal }), cluster.identity({ signal })]),
      patienceMs,
    );
    return { cluster, discovery, uid };
  }

  /** A region that is down may accept connections and never answer. */
  private async patiently<T>(
    step: (signal: AbortSignal) => Promise<T>,
    patienceMs = this.bounds.patienceMs,
  ): Promise<T> {
    const over = new AbortController();
    const signal = AbortSignal.any([this.signal, over.signal]);
    const late = systemClock
      .sleep(patienceMs, signal)
      .then(() => Promise.reject(new Error(`no answer in ${formatDuration(patienceMs)}`)));
    return Promise.race([step(signal), late]).finally(() => over.abort());
  }

  private inquiry({ cluster, discovery }: Reached<Cluster>, checkpoint: Checkpoint | undefined): Inquiry {
    const { findings, signal, isRunning, bounds } = this;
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
      isRunning,
      findings,
      atOnce: bounds.requestsAtOnce,
      remember,
      signal,
    };
  }

  private problem(cause: string, remedy: string): void {
    this.findings.insist({ severity: 'problem', resource: SYNC, key: this.options.sync.name, cause, remedy });
  }

  private failed(consequence: string, error: unknown): void {
    const { cause, remedy = `see "kube-syncer doctor --sync ${this.options.sync.name}"` } = explain(error);
    this.problem(`${consequence} (${cause})`, remedy);
  }
}

function explain(error: unknown): { cause: string; remedy?: string } {
  if (!(error instanceof SyncError)) return { cause: causeOf(error) };
  const { object, cause, remedy } = error.problem;
  return { cause: `${object}: ${cause}`, remedy };
}

interface Reached<T> {
  cluster: T;
  discovery: Discovery;
  uid: string | undefined;
}
