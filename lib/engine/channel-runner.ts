import { setMaxListeners } from 'node:events';
import type { Channel } from '../apply/channel.ts';
import { queueTimed } from '../apply/timing.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import type { Layout } from '../plan/layout.ts';
import type { ChannelSet } from './channel-set.ts';
import { type ListTools, serveLists } from './relist.ts';
import { type WatchTools, watchCopies, watchSource } from './watches.ts';

type RunnerTools = ListTools & WatchTools & { channels: ChannelSet; keepsInStep: boolean; fail(error: unknown): void };

interface Running {
  /** Ends the channel's watches on the source. */
  intake: AbortController;
  /** Ends all its watches and lists. */
  all: AbortController;
}

/** Starts and stops the channels' watches and lists as the layout changes. */
export class ChannelRunner {
  private readonly running = new Map<Channel, Running>();
  private readonly loops = new Set<Promise<unknown>>();
  private isClosed = false;

  constructor(private readonly tools: RunnerTools) {}

  /** `beforeStart` runs when the new channels exist, before any of them reads or writes. */
  async follow(layout: Layout, signal: AbortSignal, beforeStart?: () => Promise<void>): Promise<void> {
    const { channels, conditions, queue } = this.tools;
    if (this.isClosed) return;
    const retired = channels.changeTo(layout);
    for (const channel of retired) this.stop(channel);
    // Two channels must never write one key at once.
    await conditions.until(() => retired.every((channel) => queue.sizeOf(channel) === 0), signal);
    if (this.isClosed || signal.aborted) return;
    // All are made before any starts, because what one watches depends on what the others need.
    const made = channels.fill();
    if (made.length > 0) await beforeStart?.();
    if (this.isClosed) return;
    for (const channel of made) this.start(channel);
    // A definition that is copied only if needed may have been passed over before its resource was planned.
    const definitions = channels.get(DEFINITIONS);
    for (const key of definitions?.lists.hasFirst ? layout.awaiting : []) {
      const isHandled = definitions?.inventory.peek(key)?.uid || definitions?.parking.get(key);
      if (definitions?.spec.onlyIfNeeded && !isHandled) queue.add(definitions, key, { lane: 'live' });
    }
    conditions.notify();
  }

  /** Takes no more changes from the source for this channel, so that a catch-up can end under churn. */
  closeIntake(channel: Channel): void {
    const intake = this.running.get(channel)?.intake;
    // Aborting builds an error each time, and this is called often.
    if (!intake?.signal.aborted) intake?.abort();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const channel of this.running.keys()) this.stop(channel);
    await Promise.all(this.loops);
  }

  private start(channel: Channel): void {
    const tools = this.tools;
    const running = { intake: new AbortController(), all: new AbortController() };
    setMaxListeners(0, running.intake.signal, running.all.signal);
    this.running.set(channel, running);
    queueTimed(tools.queue, channel, channel.timers.keys());
    if (channel.saved.unlistedTimed) channel.lists.request({ verifyAfter: '0', audit: true });
    const loops = [serveLists(tools, channel, running.all.signal)];
    if (channel.spec.source && tools.keepsInStep) {
      loops.push(...watchSource(tools, channel).map((reflector) => reflector.run(running.intake.signal)));
      loops.push(...watchCopies(tools, channel).map((reflector) => reflector.run(running.all.signal)));
    }
    this.loops.add(Promise.all(loops).catch((error: unknown) => tools.endsWindow(error) || tools.fail(error)));
  }

  stop(channel: Channel): void {
    const running = this.running.get(channel);
    running?.intake.abort();
    running?.all.abort();
    this.running.delete(channel);
  }
}
