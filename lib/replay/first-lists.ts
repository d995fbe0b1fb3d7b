import type { RecordedEvent } from '../record/format.ts';

/** The longest pause within the first lists. */
const PAUSE_MS = 30_000;
/** A list may hold an object that is newer than the recording's start. What follows it this closely is of the same list. */
const BURST_MS = 1000;

export type SortedEvent = RecordedEvent & { inSnapshot: boolean };

/**
 * The same events, those of the snapshot first. Other tools do not mark their snapshot: it is the first Adds, of objects that
 * were there at the start. kube-scheduler-simulator lists one kind after another, and already records changes to the Nodes
 * while it waits for the Pods. Those changes are held back, so that every first list counts.
 */
export async function* snapshotFirst(events: AsyncIterable<RecordedEvent>): AsyncGenerator<SortedEvent> {
  let first: RecordedEvent | undefined;
  let lastListed = 0;
  /** Undefined once the snapshot is over. */
  let held: SortedEvent[] | undefined = [];
  /** By kind, the time from which nothing more is taken to be of its list. */
  const listEnds = new Map<string, number>();
  for await (const recorded of events) {
    const { time, event, resource, kubeSyncer } = recorded;
    const sorted = { time, event, resource, kubeSyncer, inSnapshot: false };
    first ??= recorded;
    if (held) {
      const [at, began] = [Date.parse(time), Date.parse(first.time)];
      const isLate = at - Math.max(lastListed, began) > PAUSE_MS;
      const listEnd = event === 'Add' ? (listEnds.get(resource.kind) ?? Number.POSITIVE_INFINITY) : 0;
      const born = Date.parse(resource.metadata.creationTimestamp ?? '');
      const isOld: boolean = held.length === 0 ? (born || at) <= began : born <= began && !isLate;
      sorted.inSnapshot = first.kubeSyncer?.header ? kubeSyncer?.snapshot === true : isOld && at < listEnd;
      if (!sorted.inSnapshot || listEnds.has(resource.kind))
        listEnds.set(resource.kind, at < listEnd ? at + BURST_MS : 0);
      if (sorted.inSnapshot) lastListed = at;
      else if (first.kubeSyncer || isLate) {
        yield* held;
        held = undefined;
      } else {
        held.push(sorted);
        continue;
      }
    }
    yield sorted;
  }
  yield* held ?? [];
}
