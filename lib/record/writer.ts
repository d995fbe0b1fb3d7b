import type { Clock } from '../base/clock.ts';
import { stringifyJson } from '../base/json.ts';
import { type Key, type KubeObject, keyOf, nameOf } from '../kube/objects.ts';
import { type KindId, kindIdOf } from '../sources/catalog.ts';
import { Coverage } from './coverage.ts';
import type { Extras, Header, RecordedEvent } from './format.ts';
import { contentHash, type Journal, type Ledger } from './ledger.ts';

const BATCH_LENGTH = 8 * 2 ** 20;

export const UNSELECTED = { unselected: true } as const;

/** Turns "this object is so" and "this one is gone" into the events that lead there, and stores them in batches. */
export class Writer {
  /** Events stored so far by this writer. */
  stored = 0;
  /** Events so far, stored or not. */
  written = 0;
  readonly coverage: Coverage;
  private header?: Header;
  private lines: string[] = [];
  private length = 0;
  /** The batch's last event stays an object until the cursors are added to it. */
  private last?: RecordedEvent;
  private dueAt = Number.POSITIVE_INFINITY;
  private beatAt = 0;
  /** No event is stamped before this: an earlier run has vouched for the time up to it. */
  private readonly floor: number;
  /** The time of the last event that is stored, and the last time that a stored mark vouches for. */
  private storedTo: { event: number; mark: number };

  constructor(
    private readonly journal: Journal,
    readonly ledger: Ledger,
    header: Header,
    private readonly clock: Clock,
    isWindow = false,
  ) {
    this.coverage = new Coverage(ledger.mark, isWindow);
    this.floor = this.coverage.until;
    this.storedTo = { event: ledger.time, mark: this.floor };
    this.coverage.interrupt(this.now);
    if (ledger.header?.settings === header.settings) return;
    this.header = header;
    ledger.cursors = {};
  }

  /** A clock may be set back, but a recording's time never runs backwards. */
  get now(): number {
    return Math.max(this.clock.now(), this.ledger.time, this.floor);
  }

  /** Milliseconds until the batch should be stored. */
  get dueIn(): number {
    return this.length >= BATCH_LENGTH ? 0 : this.dueAt - this.clock.now();
  }

  put(object: KubeObject, extras: Extras): void {
    const [kind, key, hash] = [kindIdOf(object), keyOf(object.metadata), contentHash(object, extras.altered)];
    const [, uid, recordedHash, needs = '', pulled = false] = this.ledger.objectsOf(kind).get(key) ?? [];
    if (hash === recordedHash && needs === (extras.needs?.join('\n') ?? '') && pulled === !!extras.pulled) return;
    const isSame = uid === (object.metadata.uid ?? '');
    if (!isSame) this.remove(kind, key);
    this.add(isSame ? 'Update' : 'Add', object, extras, hash);
  }

  remove(kind: KindId, key: Key, extras?: typeof UNSELECTED): void {
    const [apiVersion] = this.ledger.objectsOf(kind).get(key) ?? [];
    if (!apiVersion) return;
    this.add('Delete', { apiVersion, kind: kind.slice(kind.indexOf('/') + 1), metadata: { ...nameOf(key) } }, extras);
  }

  endSnapshot(): void {
    if (this.ledger.inSnapshot && this.last) this.last.kubeSyncer = { ...this.last.kubeSyncer, endsSnapshot: true };
    this.ledger.inSnapshot = false;
  }

  /** Whether `store` has anything to do yet. */
  get isDue(): boolean {
    if (this.last) return this.dueIn <= 0;
    const { flushMs, heartbeatMs = Number.POSITIVE_INFINITY } = this.journal;
    // Events that no mark covers yet cannot be restored, so they do not wait for the next heartbeat.
    const pause = this.storedTo.mark < this.storedTo.event ? flushMs : heartbeatMs;
    return this.clock.now() >= this.beatAt + pause && this.coverage.until !== this.storedTo.mark;
  }

  /** Stores the batch, or else a heartbeat. `cursors` must lie before every change that has not reached this writer. */
  async store(cursors: Record<string, string>, ended = false): Promise<void> {
    const { last, coverage } = this;
    if (last) coverage.settle(this.storedTo.event);
    const [mark, moved] = [coverage.mark(ended), this.moved(cursors)];
    [this.beatAt, this.storedTo] = [this.clock.now(), { event: this.ledger.time, mark: coverage.until }];
    // Cursors under settings that no line has announced yet would spare the next run a list that it owes.
    if (!last) return this.journal.heartbeat?.(mark, this.header ? {} : cursors);
    const lines = [...this.lines, stringifyJson({ ...last, kubeSyncer: { ...last.kubeSyncer, cursors: moved, mark } })];
    [this.lines, this.last, this.length, this.dueAt] = [[], undefined, 0, Number.POSITIVE_INFINITY];
    await this.journal.append(`${lines.join('\n')}\n`);
    Object.assign(this.ledger.cursors, moved);
    this.stored += lines.length;
  }

  private moved(cursors: Record<string, string>): Record<string, string> {
    return Object.fromEntries(Object.entries(cursors).filter(([name, at]) => at !== (this.ledger.cursors[name] ?? '')));
  }

  private add(event: RecordedEvent['event'], resource: KubeObject, given?: Extras, hash?: string): void {
    if (this.last) {
      const line = stringifyJson(this.last);
      this.lines.push(line);
      this.length += line.length;
    }
    const now = this.clock.now();
    const extras: Extras = {
      ...given,
      ...(this.header && { header: this.header }),
      ...(this.ledger.inSnapshot && { snapshot: true }),
    };
    this.header = undefined;
    this.written++;
    const time = new Date(this.now).toISOString();
    this.last = { time, event, resource, ...(Object.keys(extras).length > 0 && { kubeSyncer: extras }) };
    this.dueAt = Math.min(this.dueAt, now + this.journal.flushMs);
    this.ledger.enter(this.last, hash);
  }
}
