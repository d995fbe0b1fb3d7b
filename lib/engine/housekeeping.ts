import { queueTimed } from '../apply/timing.ts';
import { shownKey } from '../state/stray-key.ts';
import { updateControl } from '../state/sync-state.ts';
import { type Duty, TICK_MS } from './duties.ts';
import { isFailing } from './health.ts';

type Parts = Duty<'channels' | 'queue' | 'conditions' | 'guard' | 'audits' | 'control' | 'save'>;

/** Starts what time or an operator has made due: audits, counted and approved deletes, timers, retries of parked keys. */
export class Housekeeping {
  private readonly handledApprovals = new Set<string>();
  private readonly cleanups = new Set<Promise<unknown>>();

  constructor(private readonly session: Parts) {}

  async run(): Promise<void> {
    const { mode, conditions, ending } = this.session;
    while (!ending.signal.aborted) {
      this.step();
      conditions.notify();
      await mode.clock.sleep(Math.min(TICK_MS, mode.timing.controlMs), ending.signal);
    }
    await Promise.all(this.cleanups);
  }

  step(): void {
    const { mode, audits, guard, queue, reporter } = this.session;
    const channels = this.session.channels.all();
    audits.startIfDue();
    const isListing = channels.some((channel) => channel.lists.isBusy && !isFailing(channel));
    for (const { resource, entry } of isListing ? [] : guard.countFound(channels)) {
      const { key, cause } = entry;
      reporter.emit({ type: 'outcome', outcome: { resource, key: shownKey(key), result: 'held', cause } });
    }
    this.applyApprovals(isListing);
    for (const channel of channels) {
      const { rule, timers } = channel;
      if (rule.timing) queueTimed(queue, channel, timers.takeDue(rule.timing.now?.() ?? mode.clock.now()));
      if (channel.parking.size === 0) continue;
      for (const { key } of channel.parking.takeDue(mode.clock.now())) {
        queue.add(channel, key, { lane: 'bulk', verify: 'copy' });
      }
    }
  }

  private applyApprovals(isListing: boolean): void {
    const { mode, guard, channels, control } = this.session;
    for (const digest of control.approvals ?? []) {
      if (this.handledApprovals.has(digest)) continue;
      // A list that is under way may still find the rest of the set.
      if (!guard.approve(digest, channels.all()) && isListing) continue;
      this.handledApprovals.add(digest);
      if (!mode.isRehearsal) this.cleanups.add(this.withdraw(digest).catch(() => {}));
    }
    for (const digest of this.handledApprovals) {
      if (!control.approvals?.includes(digest)) this.handledApprovals.delete(digest);
    }
  }

  /** Left in the control record, an approval would release the same set if that were held again. */
  private async withdraw(digest: string): Promise<void> {
    const { store, sync } = this.session.mode;
    await this.session.save();
    await updateControl(store, sync.name, (latest) => {
      latest.approvals = latest.approvals?.filter((other) => other !== digest);
    });
  }
}
