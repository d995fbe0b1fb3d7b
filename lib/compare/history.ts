import type { Cluster, Position } from '../kube/api.ts';
import type { Key } from '../kube/objects.ts';
import { identityOf } from '../plan/identity.ts';
import type { Departures } from '../profiles/simulator/departures.ts';
import { Bookmark, type Place } from '../record/bookmark.ts';
import { readSourceNodes, replayStore } from '../record/replay-state.ts';
import type { Checkpoint } from '../state/records.ts';
import type { Store } from '../state/store.ts';
import { readCheckpoint } from '../state/sync-state.ts';
import { type NodeFacts, nodeFacts } from './node-traits.ts';

/** What a target cannot show of its load, from the state of the sync or replay that filled it. */
export interface History {
  /** Pods that could not be written. The state has no room for the names of `unnamed` more. */
  parked: { key: Key; cause: string }[];
  unnamed: number;
  deleted: Departures;
  /** Where the source stood when the sync began. */
  began?: Position;
  /** Why the target may not hold all Pods yet. */
  behind?: string;
  isReplay?: boolean;
  /** Of a replay whose `select` may have left some out. */
  sourceNodes?: Map<string, NodeFacts>;
}

export const NOTHING_MISSED: History = { parked: [], unnamed: 0, deleted: {} };

/** Null where the store knows of no sync of this name into this target. */
export async function readHistory(store: Store, sync: string, target: Cluster): Promise<History | null> {
  const uid = await target.identity();
  const replays = replayStore(store, uid ?? target.endpoint);
  const [live, replayed] = await Promise.all([readCheckpoint(store, sync), readCheckpoint(replays, sync)]);
  const isOurs = live?.targetId === identityOf(target, uid, uid ? live?.targetId : undefined, 'target');
  if (live && isOurs && (live.savedAt ?? 0) >= (replayed?.savedAt ?? 0)) return historyIn(live);
  if (!replayed) return null;
  const nodes = await readSourceNodes(replays, sync);
  const [history, place] = [historyIn(replayed), await new Bookmark(replays, sync).read()];
  return {
    ...history,
    behind: history.behind ?? shortfallOf(place),
    isReplay: true,
    sourceNodes: new Map(nodes.map((it) => [it.metadata.name, nodeFacts(it)])),
  };
}

function shortfallOf(place: Place | undefined): string | undefined {
  if (place?.unfinished) return 'its replay has not reached the end';
  return place?.inexact ? 'its replay was killed on the way, and only "replay --restart" counts every Pod' : undefined;
}

function historyIn({ resources: { pods }, baseline, stopped, error }: Checkpoint): History {
  const isListing = !pods?.listed || (pods.list && !pods.list.audit && !pods.unlistedParked && !pods.unlistedHeld);
  const trouble = stopped?.cause ?? error ?? pods?.error;
  return {
    parked: pods?.parked?.filter(({ reason }) => reason !== 'held') ?? [],
    unnamed: pods?.unlistedParked ?? 0,
    deleted: pods?.tally ?? {},
    began: baseline,
    behind: trouble?.split('. ')[0] ?? (isListing ? 'its sync has not finished listing the Pods' : undefined),
  };
}
