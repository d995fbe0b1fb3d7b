import { z } from 'zod';

// A sync has two records. The lease's holder alone writes the checkpoint; anyone may write the control record.
// Times are milliseconds since the epoch. Loose objects keep the fields that a later release adds.

export const STATE_FORMAT = 1;

const parkedSchema = z.looseObject({
  key: z.string(),
  reason: z.enum(['refused', 'conflict', 'waiting', 'held']),
  cause: z.string(),
  since: z.number(),
  tries: z.number(),
  retryAt: z.number(),
  /** The copy that a held delete would remove. */
  uid: z.string().optional(),
  /** A delete that the guard has yet to count, one cleared to go ahead, or one held before this other cause arose. */
  delete: z.enum(['uncounted', 'cleared', 'held']).optional(),
  /** The delete makes room for a new copy. */
  recreate: z.boolean().optional(),
  /** The source UID of a copy that was lost in the target: a retry brings it back rather than copying it anew. */
  lostUid: z.string().optional(),
});

const resourceStateSchema = z.looseObject({
  /** The target's resource, where the copies are of another kind. */
  copiedAs: z.string().optional(),
  version: z.string().optional(),
  /** Not read from the source: no longer in the config, or optional and forbidden. Copies may remain. */
  inactive: z.boolean().optional(),
  /** The source's cursor for each watched namespace; `*` is the whole cluster. */
  cursors: z.record(z.string(), z.string()),
  targetCursor: z.string().optional(),
  /** Copies are, or may be, on the target's shelf. The cursor is that of the watch on their entries. */
  shelved: z.boolean().optional(),
  shelfCursor: z.string().optional(),
  /** A list that is owed or under way. */
  list: z
    .looseObject({
      /** Compare the bodies of the copies that changed after this target version; `0` is all of them. */
      verifyAfter: z.string().optional(),
      /** Only the periodic audit asked for it: the copies are not known to be behind. */
      audit: z.boolean().optional(),
      /** It is the first under these settings, so they, not the source, may be why a copy is no longer wanted. */
      newConfig: z.boolean().optional(),
      /** Where an earlier window got to: `scope` past the last one means that only pruning is left. */
      scope: z.number().optional(),
      continue: z.string().optional(),
      /** The creates that were put off have been sent up to this turn. */
      turn: z.number().optional(),
    })
    .optional(),
  /** The first list is in. */
  listed: z.boolean().optional(),
  /** Every change that the source made before this time is applied or parked. */
  currentAt: z.number().optional(),
  /** Why the resource cannot be read or written at present. */
  error: z.string().optional(),
  parked: z.array(parkedSchema).optional(),
  /** Parked and held keys that did not fit in the record. The next window lists to find them again. */
  unlistedParked: z.number().optional(),
  unlistedHeld: z.number().optional(),
  /** Sums over the objects that have left the source, as their rule counts them. */
  tally: z.record(z.string(), z.number()).optional(),
  /** Keys whose copies end by the clock (apply/timing.ts). A list finds the `unlistedTimed` more that did not fit. */
  timed: z.array(z.string()).optional(),
  unlistedTimed: z.number().optional(),
  /** Fields that the target drops. */
  lostFields: z.array(z.string()).optional(),
});

const leaseSchema = z.looseObject({
  holder: z.string(),
  expiresAt: z.number(),
  startedAt: z.number(),
  /** When the holder's window ends at the latest. */
  deadline: z.number(),
  /** Lets a process on the same machine see that the holder has died. */
  process: z.looseObject({ host: z.string(), pid: z.number() }).optional(),
  /** Names the deployed config that the holder runs, so that a newer one can take over. */
  revision: z.string().optional(),
});

const stopSchema = z.looseObject({
  reason: z.enum(['new-source', 'new-target', 'new-profile', 'live-target', 'namesake', 'source-restored', 'promoted']),
  cause: z.string(),
  at: z.number(),
});

const problemsSchema = z.looseObject({
  at: z.number(),
  problems: z.number(),
  /** The first few of them, cut short. */
  first: z.array(z.string()),
});

const readinessSchema = problemsSchema.extend({
  /** A check should have followed by then. */
  expiresAt: z.number(),
  /** A digest of the settings that it holds for. */
  basis: z.string(),
  /** What the standby lacked at the last check that reached the source. */
  lacks: problemsSchema.optional(),
});

export const checkpointSchema = z.looseObject({
  format: z.literal(STATE_FORMAT),
  lease: leaseSchema.optional(),
  savedAt: z.number().optional(),
  sourceId: z.string().optional(),
  targetId: z.string().optional(),
  /** Earlier sources whose copies `resync` has handed to this one. */
  formerSourceIds: z.array(z.string()).optional(),
  profile: z.string().optional(),
  fingerprint: z.string().optional(),
  /** The revision of the profile's rules that last ran. */
  rulesRevision: z.number().optional(),
  /** The tags of the selections that this sync's copies may bear. Any other is a namesake's. */
  selections: z.array(z.string()).optional(),
  /** Resources whose first list has yet to show that the copies which were found without state are this sync's. */
  unproven: z.array(z.string()).optional(),
  baseline: z.looseObject({ version: z.string(), time: z.number() }).optional(),
  /** When the first window began. */
  beganAt: z.number().optional(),
  auditedAt: z.number().optional(),
  /** The last `resync` request that was carried out. */
  resynced: z.string().optional(),
  stopped: stopSchema.optional(),
  /** Why the last window could not start or go on. */
  error: z.string().optional(),
  /** Why the copies cannot serve their purpose, as last seen. */
  diagnosis: z.string().optional(),
  /** What a standby's last check of itself found. */
  readiness: readinessSchema.optional(),
  notes: z.array(z.string()).optional(),
  /** Recent deletes as [time, count], for the guard. */
  deletes: z.array(z.tuple([z.number(), z.number()])).optional(),
  /** The target's namespaces that the holder knows to be promoted, and no longer writes to. */
  promotedNamespaces: z.array(z.string()).optional(),
  /** Names the whole set of held deletes, listed or not. */
  heldDigest: z.string().optional(),
  resources: z.record(z.string(), resourceStateSchema),
});

export const controlSchema = z.looseObject({
  format: z.literal(STATE_FORMAT),
  paused: z.boolean().optional(),
  /** Set by `promote`, for good. */
  promotedAt: z.number().optional(),
  /** Set by `promote --namespace`: the namespaces of that target, and when the first was promoted. */
  promotedParts: z.looseObject({ targetId: z.string(), namespaces: z.array(z.string()), since: z.number() }).optional(),
  /** A new value asks for a resync. */
  resync: z.string().optional(),
  /** Digests of the held deletes that an operator has released. */
  approvals: z.array(z.string()).optional(),
  /** `to` is connected and waits for the lease that `from` holds. */
  handover: z.looseObject({ from: z.string(), to: z.string(), at: z.number() }).optional(),
});

export type Parked = z.infer<typeof parkedSchema>;
export type ListRequest = NonNullable<ResourceState['list']>;
export type ResourceState = z.infer<typeof resourceStateSchema>;
export type LeaseRecord = z.infer<typeof leaseSchema>;
export type ReadinessSummary = z.infer<typeof readinessSchema>;
export type Stop = z.infer<typeof stopSchema>;
export type Checkpoint = z.infer<typeof checkpointSchema>;
export type Control = z.infer<typeof controlSchema>;

/** The keys of the only records that the dispatcher writes begin with this. */
export const ANNOUNCED_PREFIX = 'announced:';
