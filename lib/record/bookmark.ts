import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { SyncError } from '../base/errors.ts';
import type { Store } from '../state/store.ts';

const placeSchema = z.looseObject({
  format: z.literal(1),
  recording: z.string(),
  from: z.number().optional(),
  /** The resourceVersion before the first event. */
  base: z.number(),
  /** No event past this index, and none after this time, has reached the target. */
  index: z.number(),
  time: z.number(),
  /** It has yet to reach the recording's end, or `--until`. */
  unfinished: z.boolean().optional(),
  /**
   * Set while it plays, and for good after a kill. The events up to the place are then applied as one step, and the sums
   * since the last checkpoint are lost, so Pods may have come and gone uncounted.
   */
  inexact: z.boolean().optional(),
  /** The recording's clock, which goes on past the last event while delayed jobs run. */
  now: z.number().optional(),
});

export type Place = z.infer<typeof placeSchema>;

export function anotherReplay(sync: string): SyncError {
  return new SyncError({
    object: `sync ${sync}`,
    cause: 'another replay is playing into this target',
    remedy: 'wait for it, or stop it',
  });
}

/** Where a replay has got to. It is written ahead of the events, so that a resumed replay never takes the target back. */
export class Bookmark {
  private token?: string;

  constructor(
    private readonly store: Store,
    private readonly sync: string,
  ) {}

  async read(): Promise<Place | undefined> {
    const stored = await this.store.get(this.key);
    this.token = stored?.token;
    try {
      return stored && placeSchema.parse(JSON.parse(stored.value));
    } catch {
      // It matches no recording, so only --restart goes on from here.
      return { format: 1, recording: '', base: 0, index: 0, time: 0 };
    }
  }

  async write(place: Place): Promise<void> {
    const token = randomUUID();
    if (!(await this.store.put(this.key, { value: JSON.stringify(place), token }, this.token)))
      throw anotherReplay(this.sync);
    this.token = token;
  }

  private get key(): string {
    return `${this.sync}.place`;
  }
}
