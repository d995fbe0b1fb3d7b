import { Waiters } from '../apply/dependencies.ts';
import { causeOf } from '../apply/failures.ts';
import { Guard } from '../apply/guard.ts';
import { type Identities, watchIdentities } from '../apply/identity.ts';
import { Needed } from '../apply/needed.ts';
import { Ownership } from '../apply/ownership.ts';
import { PromotedParts } from '../apply/parts.ts';
import { Queue } from '../apply/queue.ts';
import { runJob } from '../apply/run-job.ts';
import { TargetWriter } from '../apply/target-writer.ts';
import { WORK_RULES, type WorkQueue } from '../apply/work.ts';
import { Conditions } from '../base/conditions.ts';
import { Halt } from '../plan/halt.ts';
import { askedParts } from '../plan/promotion.ts';
import type { Pipeline } from '../rules/types.ts';
import type { Lease } from '../state/lease.ts';
import type { Checkpoint, Control } from '../state/records.ts';
import { type SyncStatus, statusOf } from '../state/status.ts';
import { Audits } from './audits.ts';
import { ChannelRunner } from './channel-runner.ts';
import { ChannelSet } from './channel-set.ts';
import type { Connection } from './connect.ts';
import { Ending } from './ending.ts';
import { type Mode, slotsFor } from './mode.ts';
import { Rediscovery } from './rediscovery.ts';
import { renewalGate } from './renewal.ts';
import { Reporter } from './reporter.ts';
import { snapshot } from './snapshot.ts';

const BODY_BUDGET = 16 * 1024 * 1024;

/**
 * Puts together the parts of one window, from taking the lease to giving it up. Each part keeps its own state and is
 * handed only the parts that it declares. The checkpoint is made from them here, and nowhere else.
 */
export class Session {
  /** Absent for a rehearsal. */
  readonly lease: Lease | undefined;
  readonly conditions = new Conditions();
  readonly rediscovery = new Rediscovery(this.conditions);
  readonly ending: Ending;
  readonly reporter: Reporter;
  readonly channels: ChannelSet;
  readonly runner: ChannelRunner;
  readonly queue: WorkQueue;
  readonly target: TargetWriter;
  readonly identities: Identities;
  readonly guard: Guard;
  readonly audits: Audits;
  readonly pipeline: Pipeline;
  diagnosis: string | undefined;
  readiness: Checkpoint['readiness'];
  readonly parts: PromotedParts;
  #control: Control;
  /** The last checkpoint that was saved, or the one that the window began with. */
  #last: Readonly<Checkpoint>;

  constructor(
    readonly mode: Mode,
    connection: Connection,
    state: { checkpoint: Checkpoint; control: Control; lease?: Lease; parts?: string[] },
  ) {
    const { sync, profile, source, clock, timing, keepsInStep, describeChanges } = mode;
    const { pipeline, layout } = connection;
    const { checkpoint, lease } = state;
    this.lease = lease;
    this.pipeline = pipeline;
    this.diagnosis = checkpoint.diagnosis;
    this.readiness = checkpoint.readiness;
    this.#control = state.control;
    this.#last = checkpoint;
    this.ending = new Ending(clock);
    this.reporter = new Reporter(mode, this.ending, checkpoint.notes);
    this.parts = new PromotedParts(this.reporter.note);
    this.parts.add(...(state.parts ?? []), ...askedParts(state.control, checkpoint.targetId));
    const signal = this.ending.requestSignal;
    const makings = { sync: sync.name, profile, pipeline, clock, parkMs: timing.parkMs };
    this.channels = new ChannelSet(makings, layout, checkpoint.resources);
    const needed = new Needed({ source, pipeline, channels: this.channels, pageSize: timing.pageSize, signal });
    this.audits = new Audits(mode, this.channels, needed, checkpoint.auditedAt);
    this.target = new TargetWriter(mode.target, signal, this.#fence, () => clock.now(), this.parts.check);
    this.identities = watchIdentities(sync.name, { source, target: mode.target }, checkpoint, signal);
    this.guard = new Guard(mode.guard, connection.protectedIds, checkpoint.deletes, clock);
    const gate = renewalGate(mode, lease, this.conditions, this.ending.signal);
    for (const cluster of [source, mode.target]) cluster?.waitAt?.(gate);
    this.queue = new Queue({
      gate,
      rules: WORK_RULES,
      clock,
      slots: () => slotsFor(sync, mode.target),
      byteBudget: BODY_BUDGET,
      run: (job) => runJob(tools, job),
      onProgress: (channel) => {
        const left = this.queue.sizeOf(channel);
        const list = channel.lists.state;
        const listCanGoOn = list.is === 'running' && (this.queue.wantsBulk || !list.progress.isPinned);
        // Waking every waiter after every job would cost more than the jobs of a list that is in step.
        if (left < 4 || left % 32 === 0 || listCanGoOn) this.conditions.notify();
      },
    });
    const { channels, queue, conditions, target, identities, guard } = this;
    const tools = {
      ...{ sync, profile, pipeline, source, target, clock, timing, keepsInStep, describeChanges },
      ...{ channels, queue, conditions, identities, guard, needed },
      waiters: new Waiters(),
      ownership: new Ownership(sync, mode.target, checkpoint, this.parts),
      baseline: checkpoint.baseline,
      emit: this.reporter.emit,
      note: this.reporter.note,
      onDone: this.reporter.onDone,
      fail: (error: unknown) => this.ending.fail(error),
      endsWhenCaughtUp: mode.endsWhenCaughtUp,
      endsWindow: this.ending.endsWindow,
      requestAudit: this.audits.request,
      requestDiscovery: this.rediscovery.request,
    };
    this.runner = new ChannelRunner(tools);
  }

  /** The operators' requests, as last read. */
  get control(): Control {
    return this.#control;
  }

  set control(control: Control) {
    this.#control = control;
    this.parts.add(...askedParts(control, this.#last.targetId));
  }

  readonly #fence = (): void => {
    // Once the sync must stop, not even work in hand is finished.
    const { stop } = this.ending;
    if (stop) throw new Halt(stop.reason, stop.cause);
    this.lease?.check();
  };

  /** The checkpoint as it stands. Taking it changes nothing. */
  snapshot(): Checkpoint {
    const { stop, failure } = this.ending;
    return {
      ...this.#last,
      ...snapshot(this.mode.sync.name, this.channels, this.reporter.notes, this.#last),
      stopped: stop,
      error: failure === undefined ? undefined : causeOf(failure),
      diagnosis: this.diagnosis,
      readiness: this.mode.assess ? this.readiness : undefined,
      promotedNamespaces: this.parts.all,
      deletes: this.guard.recentDeletes,
      auditedAt: this.audits.auditedAt,
    };
  }

  status(checkpoint = this.snapshot()): SyncStatus {
    const { sync, clock } = this.mode;
    return statusOf(sync.name, checkpoint, this.control, clock.now(), this.ending.reason === undefined);
  }

  async save(): Promise<void> {
    const checkpoint = this.snapshot();
    this.#last = checkpoint;
    await this.lease?.save(checkpoint);
    this.conditions.notify();
    this.reporter.emit({ type: 'status', status: this.status(checkpoint) });
  }
}
