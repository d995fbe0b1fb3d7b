import { causeOf, isRefusal } from '../apply/failures.ts';
import { type Clock, systemClock } from '../base/clock.ts';
import { inParallel } from '../base/collections.ts';
import { messageOf, SyncError } from '../base/errors.ts';
import { keyOf } from '../kube/objects.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Store } from '../state/store.ts';
import { impatient, type KnownState, readKnownState, stopSync } from './known-state.ts';
import { closePart, markLeftOut, markParts } from './marks.ts';
import { type PlanOptions, type PromotionPlan, planPromotion } from './plan.ts';
import { freshnessOf, type PromotionReport, type Restored, restoredOf } from './report.ts';
import { StageRunner, WRITES_AT_ONCE } from './stages.ts';
import { type Copy, type Failure, idOf, type Survey, survey } from './survey.ts';

export interface PromoteOptions extends Omit<PlanOptions, 'checkpoint' | 'withBodies' | 'signal'> {
  store: Store;
  /** Go on without the state where it cannot be used. */
  force?: boolean;
  /** Which sources' copies to take, as their stamps name them. By default the state says. */
  sourceIds?: string[];
  dryRun?: boolean;
  /** Begin each stage only once the one before it is ready. */
  wait?: boolean;
  /** How long a stage is waited for. */
  timeoutMs?: number;
  /** Shown what would happen, before anything is changed. It throws to cancel. */
  confirm(plan: PromotionReport): Promise<void>;
  onProgress?(text: string): void;
  clock?: Clock;
}

const FORCE_PATIENCE_MS = 3000;
/** For a worker that could not be told to stop: time to see a mark, and for its last writes to land. */
const SETTLE_MS = 1000;
const MOST_PASSES = 6;
const STAGE_TIMEOUT_MS = 600_000;
/** Without a wait, only the backends of webhooks are waited for. */
const BACKEND_TIMEOUT_MS = 120_000;

/** Makes a standby, or a part of it, take over. It never reads the source, and it may be run any number of times. */
export function promote(options: PromoteOptions): Promise<PromotionReport> {
  return new Promotion(options).run();
}

class Promotion {
  private readonly clock: Clock;
  private readonly store: Store;
  private readonly notes: string[] = [];
  private state: KnownState | undefined;
  private sourceIds: string[] = [];

  constructor(private readonly options: PromoteOptions) {
    this.clock = options.clock ?? systemClock;
    this.store = options.force ? impatient(options.store, this.clock, FORCE_PATIENCE_MS) : options.store;
  }

  async run(): Promise<PromotionReport> {
    const { sync, target, dryRun = false } = this.options;
    const { clock } = this;
    this.state = await this.unlessForced(readKnownState(this.store, sync.name, target));
    const found = await survey({ ...this.options, checkpoint: this.state?.checkpoint, withBodies: !dryRun });
    this.sourceIds = this.chooseSources(found);
    const ours = found.copies.filter(({ sourceId }) => sourceId && this.sourceIds.includes(sourceId));
    if (ours.length === 0 && !found.copies.some(({ state }) => state === 'started')) this.explainEmptiness(found);
    const plan = await planPromotion({ ...this.options, sourceIds: this.sourceIds }, found);
    this.notes.push(...plan.notes);
    const lastWrite = ours.reduce((latest, { writtenAt }) => Math.max(latest, writtenAt), 0);
    const due = unpromoted(plan);
    const rehearsal: PromotionReport = {
      sync: sync.name,
      dryRun,
      promoted: due.length,
      restored: due.flatMap((copy) => restoredOf(copy, copy.restores)),
      namespaces: plan.namespaces ?? null,
      stages: plan.stages.map((stage) => ({
        name: stage.name,
        promoted: unpromoted({ stages: [stage] }).length,
        seconds: null,
      })),
      leftOut: plan.leftOut,
      failures: plan.failures,
      notReady: [],
      recoverySeconds: null,
      ...freshnessOf(sync.name, this.state?.checkpoint, this.state?.promotedAt ?? clock.now()),
      lastWriteAt: lastWrite ? new Date(lastWrite).toISOString() : null,
      notes: this.notes,
    };
    if (dryRun) return rehearsal;
    await this.options.confirm(rehearsal);

    const began = clock.now();
    const onWait = (): void => this.options.onProgress?.('Waiting for the worker to stop.');
    const where = { targetId: this.state?.checkpoint.targetId, namespaces: plan.namespaces };
    const stopping = this.state && stopSync(this.store, sync.name, where, { clock, onWait });
    const stopped = stopping && (await this.unlessForced(stopping));
    const checkpoint = stopped?.checkpoint ?? this.state?.checkpoint;
    const freshness = freshnessOf(sync.name, checkpoint, stopped?.promotedAt ?? clock.now());
    try {
      // With no worker since the state was read, there is no new copy that a second survey could find.
      const hadWorker = !stopped || checkpoint?.lease || checkpoint?.savedAt !== this.state?.checkpoint.savedAt;
      const isCurrent = !hadWorker && !plan.namespaces;
      const done = await this.promoteAll(plan.namespaces, checkpoint, !!stopped, isCurrent ? found : undefined);
      const isRecovered = this.options.wait && done.failures.length + done.notReady.length === 0;
      const recoverySeconds = isRecovered ? Math.round((clock.now() - began) / 100) / 10 : null;
      return { ...rehearsal, ...freshness, ...done, recoverySeconds };
    } catch (error) {
      throw new SyncError({
        object: `sync ${sync.name}`,
        cause: `the promotion was cut short: ${error instanceof SyncError ? error.problem.cause : causeOf(error)}`,
        remedy: 'run it again, and it goes on with what is left',
      });
    }
  }

  /** Promotes until a survey finds no copy but those that are left out or refused, or a stage runs out of time. */
  private async promoteAll(
    namespaces: string[] | undefined,
    checkpoint: Checkpoint | undefined,
    isStopped: boolean,
    surveyed?: Survey,
  ) {
    const { target, sync, wait = false, onProgress } = this.options;
    const { clock, sourceIds } = this;
    const timeoutMs = this.options.timeoutMs ?? (wait ? STAGE_TIMEOUT_MS : BACKEND_TIMEOUT_MS);
    const ranUntil = checkpoint?.resources['cronjobs.batch']?.currentAt ?? clock.now();
    const tools = { target, sync: sync.name, isPart: !!namespaces, ranUntil, clock, wait, timeoutMs, onProgress };
    const options = { ...this.options, namespaces, waves: undefined, checkpoint, sourceIds, withBodies: true };
    const runner = new StageRunner();
    if (namespaces) await markParts(target, sync.name, namespaces);

    for (let pass = 1; ; pass++) {
      const found = (pass === 1 && surveyed) || (await survey({ ...options, isRecheck: pass > 1 && !namespaces }));
      const plan = await planPromotion(options, found);
      const left = unpromoted(plan);
      const isOver = pass > 1 && (!left.some(runner.isDue) || runner.unready.size > 0 || pass > MOST_PASSES);
      if (isOver) {
        if (!namespaces) await this.close(found, plan, runner.promoted > 0);
        // After a timeout, the later stages were not tried.
        const otherwise = runner.unready.size > 0 ? undefined : 'a worker is still making copies; stop it';
        const refused = left.flatMap((copy) => failureOf(copy, runner.causeOf(copy) ?? otherwise));
        const later = plan.stages.filter(({ name }) => !runner.reports.has(name)).map(({ name }) => name);
        if (later.length > 0 && runner.unready.size > 0) this.notes.push(`stages not begun: ${later.join(', ')}`);
        return {
          promoted: runner.promoted,
          restored: runner.restored.sort(byName),
          stages: [...runner.reports.values()],
          leftOut: plan.leftOut,
          failures: [...plan.failures, ...refused],
          notReady: [...runner.unready].flatMap(([copy, cause]) => failureOf(copy, cause)),
        };
      }
      const renamed = new Map([...Object.entries(sync.namespaceMap ?? {}), ...found.renamed]);
      await runner.run(plan.stages, { ...tools, served: found.served, renamed });
      if (!isStopped) await clock.sleep(SETTLE_MS);
    }
  }

  /** The last marks of a whole promotion. A policy that has just been promoted may refuse one, at every run. */
  private async close({ parts, copies }: Survey, { leftOut }: PromotionPlan, isMarked: boolean): Promise<void> {
    const { target, sync } = this.options;
    const noting = (consequence: string) => (error: unknown) => {
      if (!isRefusal(error)) throw error;
      this.notes.push(`${consequence}: ${causeOf(error)}`);
    };
    const reasons = new Map(leftOut.map(({ resource, key, reason }) => [`${resource} ${key}`, reason]));
    await inParallel(copies, WRITES_AT_ONCE, async (copy) => {
      const reason = copy.state !== 'promoted' && reasons.get(idOf(copy));
      if (reason) await markLeftOut(target, copy, reason).catch(noting(`a failback will wait for ${idOf(copy)}`));
    });
    for (const part of parts) {
      const consequence = `the Namespace ${part} keeps the label of a promoted part`;
      await closePart(target, sync.name, part, isMarked).catch(noting(consequence));
    }
  }

  private chooseSources({ copies }: Survey): string[] {
    const examples = new Map(copies.flatMap((copy) => (copy.sourceId ? [[copy.sourceId, idOf(copy)]] : [])));
    const chosen = this.options.sourceIds ?? this.state?.sourceIds;
    if (chosen) return chosen;
    if (examples.size <= 1) return [...examples.keys()];
    const choices = [...examples].map(([id, example]) => `${id} (${example})`).join(', ');
    throw new SyncError({
      object: `sync ${this.options.sync.name}`,
      cause: `the target has copies under this name from ${examples.size} sources, such as ${choices}`,
      remedy: 'choose with --source-id=ID',
    });
  }

  private explainEmptiness({ hasMarks, failures: [failure], copies }: Survey): void {
    const { sync, target } = this.options;
    if (hasMarks || this.state?.promotedAt) {
      this.notes.push('it was already promoted');
      return;
    }
    const whose = copies.length > 0 ? ' from that source' : '';
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: failure
        ? `the target refused to list ${failure.resource}: ${failure.cause}`
        : `the target ${target.endpoint} has no copies of it${whose}`,
      remedy: failure ? 'grant the access that "kube-syncer rbac --side target" prints' : 'check --sync and the target',
    });
  }

  private async unlessForced<T>(step: Promise<T>): Promise<T | undefined> {
    try {
      return await step;
    } catch (error) {
      if (!this.options.force) throw error;
      const cause = error instanceof SyncError ? error.problem.cause : messageOf(error);
      this.notes.push(`no worker was waited for, because ${cause}`);
      return undefined;
    }
  }
}

function unpromoted({ stages }: Pick<PromotionPlan, 'stages'>): Copy[] {
  return stages.flatMap(({ copies }) => copies.filter(({ state }) => state !== 'promoted'));
}

function failureOf({ resource, name }: Copy, cause: string | undefined): Failure[] {
  return cause ? [{ resource: resource.id, key: keyOf(name), cause }] : [];
}

const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);
const byName = (a: Restored, b: Restored): number => compare(a.resource, b.resource) || compare(a.key, b.key);
