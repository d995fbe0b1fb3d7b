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
import { statusOf } from '../state/status.ts';
import { type Finding, Findings, isProblem, SYNC } from './findings.ts';
import { type Inquiry, OverLimit } from './inquiry.ts';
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
    const opening = this.patiently(() => this.options.openTarget());
    const reachSource = (lender: Cluster) =>
      this.reach(
        'source',
        this.patiently(() => this.options.openSource(lender)),
      );
    const [checkpoint, target, source] = await Promise.all([
      this.judgeState(),
      this.reach('target', opening),
      opening.then(reachSource, () => undefined),
    ]);
    if (!target || checkpoint === 'promoted') return;
    if (!this.isKnown('target', target, checkpoint?.targetId)) return;
    const knownSource = source && this.isKnown('source', source, checkpoint?.sourceId) ? source : undefined;
    await judgeStandby(this.inquiry(target, checkpoint), {
      ...this.options,
      source: knownSource,
      discovery: target.discovery,
    });
  }

  private isKnown(side: string, { cluster, uid }: Reached<Source>, known: string | undefined): boolean {
    if (!known || identityOf(cluster, uid, known, side) === known) return true;
    this.problem(`the ${side} ${cluster.endpoint} is not the cluster that the sync knows`, `check the ${side}`);
    return false;
  }

  private async judgeState(): Promise<Checkpoint | 'promoted' | undefined> {
    const { sync, scheduleMs } = this.options;
    try {
      const [checkpoint, control] = await this.patiently(() => this.options.readState());
      const status = checkpoint && statusOf(sync.name, checkpoint, control, this.askedAt, this.options.isOwn);
      this.isRunning = status?.phase === 'running';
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
    this.findings.add({ severity: 'problem', resource: SYNC, key: this.options.sync.name, cause, remedy });
  }

  private failed(consequence: string, error: unknown): void {
    const known = error instanceof SyncError ? error.problem : undefined;
    const cause = known ? `${known.object}: ${known.cause}` : causeOf(error);
    this.problem(
      `${consequence} (${cause})`,
      known?.remedy ?? `see "kube-syncer doctor --sync ${this.options.sync.name}"`,
    );
  }
}

interface Reached<T> {
  cluster: T;
  discovery: Discovery;
  uid: string | undefined;
}
