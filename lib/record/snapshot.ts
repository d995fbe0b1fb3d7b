import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { stringifyJson } from '../base/json.ts';
import { keyOf } from '../kube/objects.ts';
import { kindIdOf } from '../sources/catalog.ts';
import type { Extras, Header, Part, RecordedEvent } from './format.ts';
import { recordedId } from './ledger.ts';
import { readEvents } from './reader.ts';

const MEMBER_LENGTH = 2 ** 20;
/** What other objects live in, or are defined by, comes first. */
const CONTAINERS = ['/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition'];

/** Lines, compressed as they come. */
class Packer {
  readonly #members: Buffer[] = [];
  #text = '';

  async add(event: RecordedEvent): Promise<void> {
    this.#text += `${stringifyJson(event)}\n`;
    if (this.#text.length >= MEMBER_LENGTH) await this.end();
  }

  async end(): Promise<Buffer[]> {
    if (this.#text) this.#members.push(await promisify(gzip)(this.#text));
    this.#text = '';
    return this.#members;
  }
}

/** The lines of a snapshot. The first and the last are held back, to carry what is known only once all is read. */
class Lines {
  readonly #containers = new Packer();
  readonly #others = new Packer();
  /** Two of each are held, since the other sort may turn out to have none. */
  readonly #heldContainers: RecordedEvent[] = [];
  readonly #heldOthers: RecordedEvent[] = [];

  async add(line: RecordedEvent): Promise<void> {
    const isContainer = CONTAINERS.includes(kindIdOf(line.resource));
    const [held, packer] = isContainer ? [this.#heldContainers, this.#containers] : [this.#heldOthers, this.#others];
    if (held.length < 2) held.push(line);
    else await packer.add(line);
  }

  async end(opening: Extras, closing: Extras): Promise<Buffer | undefined> {
    const held = [...this.#heldContainers, ...this.#heldOthers];
    const [first, last] = [held[0], held.at(-1)];
    if (!first || !last) return undefined;
    first.kubeSyncer = { ...first.kubeSyncer, ...opening };
    last.kubeSyncer = { ...last.kubeSyncer, ...closing };
    const [head, tail] = [new Packer(), new Packer()];
    for (const line of held) {
      await (line === first ? head : line === last ? tail : this.#containers).add(line);
    }
    const members = await Promise.all([head, this.#containers, this.#others, tail].map((packer) => packer.end()));
    return Buffer.concat(members.flat());
  }
}

/**
 * Sums up a snapshot and the segments after it as a new snapshot, without a request to the source. It reads from the
 * newest event back, so it holds only names and the compressed result. Undefined where there is nothing to sum up yet.
 */
export async function takeSnapshot(
  base: Part | undefined,
  segments: Part[],
  signal: AbortSignal,
): Promise<{ time: number; bytes: Buffer } | undefined> {
  const [lines, seen] = [new Lines(), new Set<string>()];
  const cursors: Record<string, string> = {};
  const headers: Header[] = [];
  let newest: RecordedEvent | undefined;

  /** A header voids the cursors before it, so those count only until one has been met. */
  async function take(line: RecordedEvent, cursorsCount: boolean): Promise<void> {
    signal.throwIfAborted();
    const { event, resource, kubeSyncer: { header, cursors: moved = {}, needs, pulled, leftOut, altered } = {} } = line;
    if (cursorsCount) for (const [name, at] of Object.entries(moved)) cursors[name] ??= at;
    if (header) headers.push(header);
    const id = recordedId(kindIdOf(resource), keyOf(resource.metadata));
    if (seen.has(id)) return;
    seen.add(id);
    const kubeSyncer: Extras = { needs, pulled, leftOut, altered, snapshot: true };
    if (event !== 'Delete') await lines.add({ time: (newest ?? line).time, event: 'Add', resource, kubeSyncer });
  }

  for (const segment of segments.toReversed()) {
    const events: RecordedEvent[] = [];
    for await (const line of readEvents([segment], { isWhole: true })) events.push(line);
    newest ??= events.at(-1);
    if (newest?.kubeSyncer?.snapshot && !newest.kubeSyncer.endsSnapshot) return undefined;
    for (const line of events.reverse()) await take(line, headers.length === 0);
  }
  const cursorsCount = headers.length === 0;
  for await (const line of readEvents(base ? [base] : [], { isWhole: true })) await take(line, cursorsCount);
  const [header] = headers;
  if (!newest || !header) return undefined;
  const notesNeeds = headers.every((each) => each.notesNeeds) || undefined;
  const closing: Extras = { endsSnapshot: true, cursors, mark: newest.kubeSyncer?.mark };
  const bytes = await lines.end({ header: { ...header, notesNeeds } }, closing);
  return bytes && { time: Date.parse(newest.time), bytes };
}
