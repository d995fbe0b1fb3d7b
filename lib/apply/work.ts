import { mergePins, type Pin } from '../base/watermark.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Channel } from './channel.ts';
import type { Queue, Queued, Turn, WorkRules } from './queue.ts';

export type WorkQueue = Queue<Channel, Work>;

/** One key's turn. Its `group` is the key's channel. */
export type Job = Turn<Channel, Work>;

/** Why a key is in the queue. Repeats fold into one. */
export interface Work extends Queued {
  /** The source object as last seen. Without it, the source is read. */
  body?: KubeObject;
  /** The body may be older than what was applied: it can show that nothing is to do, but is never written. */
  replayed?: boolean;
  /** The version of the source's DELETED event, where that is the latest. */
  deletedAt?: string;
  /** The body in that event, where the rule keeps a tally. */
  lastBody?: KubeObject;
  /** `audit` compares bodies where the profile repairs drift; `copy` reads the copy in any case. */
  verify?: 'audit' | 'copy';
  /** The only news is that the copy reached this version in the target, perhaps by our own write. */
  copyVersion?: string;
  /** The source UID of a copy that was deleted in the target. */
  lostUid?: string;
  /** That copy as it last was, where its rule wants to see it. */
  lostCopy?: KubeObject;
  /** The target UID of a copy that stands on one which has been deleted. */
  strandedUid?: string;
  /** A list asked for it, so a delete is counted with the list's others before it is made. */
  fromList?: boolean;
  /** Its create was put off, and its turn has come. */
  inTurn?: boolean;
  /** Only another object asked for it, so a source that refuses to show it is no fault. */
  onDemand?: boolean;
  /** What to create if the source cannot supply the object. */
  standIn?: () => KubeObject;
  /** Its Namespace is going, so a stand-in goes too. */
  evict?: boolean;
  /** When the oldest source event that it covers arrived. */
  arrivedAt?: number;
  /** They keep the cursor, or a list's position, from moving past this work. */
  pins?: Pin[];
}

export const WORK_RULES: WorkRules<Work> = {
  fold: foldWork,
  lighten(work) {
    work.body = undefined;
    work.lastBody = undefined;
    work.bytes = undefined;
  },
  // A saved body is never retried: the source may have moved on, and the failed write may have landed.
  forRetry: (work) => ({ ...work, body: undefined, bytes: undefined, copyVersion: undefined, verify: 'copy' }),
  onDone({ pins = [] }) {
    for (const pin of pins) pin.release();
  },
};

/** For work that follows from this job, and must keep the cursor back as the job does. */
export const sharedPins = ({ work }: Job): Pin[] | undefined => work.pins?.map((pin) => pin.share());

function foldWork(older: Work, newer: Work): Work {
  const pins = older.pins ?? [];
  mergePins(pins, newer.pins ?? []);
  // News from the target, or another object's request, says nothing new about the source.
  const latest = newer.copyVersion || newer.onDemand ? older : newer;
  return {
    lane: older.lane === 'live' ? 'live' : newer.lane,
    body: latest.body,
    bytes: latest.bytes,
    replayed: latest.replayed,
    deletedAt: latest.deletedAt,
    lastBody: newer.lastBody ?? older.lastBody,
    verify: older.verify === 'copy' ? 'copy' : (newer.verify ?? older.verify),
    copyVersion: older.copyVersion && newer.copyVersion,
    lostUid: newer.lostUid ?? older.lostUid,
    lostCopy: newer.lostCopy ?? older.lostCopy,
    strandedUid: newer.strandedUid ?? older.strandedUid,
    fromList: older.fromList || newer.fromList,
    inTurn: older.inTurn || newer.inTurn,
    onDemand: older.onDemand && newer.onDemand,
    standIn: newer.standIn ?? older.standIn,
    evict: older.evict || newer.evict,
    arrivedAt: older.arrivedAt ?? newer.arrivedAt,
    pins,
  };
}
