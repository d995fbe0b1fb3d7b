import type { Clock } from '../base/clock.ts';
import type { JobEvent } from './outcome.ts';
import { Park } from './parking.ts';
import type { Job } from './work.ts';

// Other drift is given up on once something keeps making it. A hold never is: it is put back, and the key is parked
// for as long as that goes on, so that the sync is not said to be in step.

const BROKEN = 'its hold is broken';
const REMEDY =
  'Stop that in the target until promotion: take its resource out of standby.live, or delete its object there';

/** Long enough to notice a scaler that looks every 30 s. */
const RECENT_MS = 90_000;
const BREAKS_TO_PARK = 3;
/** Keeps a fight with a controller that answers at once from flooding the target. */
const PAUSE_MS = 1000;

const recentBreaks = ({ group, key }: Job, clock: Clock): number[] =>
  group.breaks.get(key)?.times.filter((time) => clock.now() - time < RECENT_MS) ?? [];

/** Counts a broken hold that is about to be put back. */
export async function countBreak(
  tools: { clock: Clock; emit(event: JobEvent): void },
  job: Job,
  cause: string,
): Promise<void> {
  const { group, key } = job;
  const { clock } = tools;
  const earlier = recentBreaks(job, clock);
  // An earlier window may have seen the other breaks.
  const isKnown = group.parking.get(key)?.cause.startsWith(BROKEN);
  const times = isKnown ? Array(BREAKS_TO_PARK).fill(clock.now()) : [...earlier, clock.now()];
  group.breaks.set(key, { times, cause });
  if (earlier.length === 0)
    tools.emit({ type: 'note', text: `${group.id} ${key}: ${BROKEN}: ${cause}. It is put back` });
  if (earlier.length >= BREAKS_TO_PARK) await clock.sleep(PAUSE_MS);
}

/** Parks a key that is in step at this moment, if its hold keeps being broken. */
export function checkBreaks({ clock }: { clock: Clock }, job: Job): void {
  const breaks = job.group.breaks.get(job.key);
  if (!breaks) return;
  const { length } = recentBreaks(job, clock);
  if (length === 0) job.group.breaks.delete(job.key);
  if (length >= BREAKS_TO_PARK)
    throw new Park({ reason: 'conflict', cause: `${BROKEN} again and again: ${breaks.cause}. ${REMEDY}` });
}
