import type { ObjectMeta } from '../kube/objects.ts';

/**
 * The grace period of a delete that the sync makes only so that a copy terminates as its source does: a year.
 * Anyone else's delete shortens it, which tells the two apart.
 */
export const LINGERING_SECONDS = 365 * 24 * 3600;

export const isLingering = (metadata: ObjectMeta): boolean => metadata.deletionGracePeriodSeconds === LINGERING_SECONDS;

/** True for a copy that is being deleted in earnest. */
export const isGoing = (metadata: ObjectMeta): boolean =>
  metadata.deletionTimestamp !== undefined && !isLingering(metadata);
