import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { parseJson, stringifyJson } from '../../base/json.ts';
import type { Gang, Role } from '../../compare/ledger.ts';
import type { KubeObject } from '../../kube/objects.ts';

/** What the whole input tells about one Pod, beyond its body. */
export interface Traits {
  role: Role;
  /** It names its Node itself, and so meets no scheduler. */
  isPinned: boolean;
  /** The only Node that it can run on: that of a DaemonSet's or a pinned Pod. */
  home?: string;
  /** The Node that it had at the start. */
  openingNode?: string;
  /** When it started, if that was before the input's start. A preemption spares the older of two Pods. */
  startTime?: string;
  /** How long it holds a Node, if it runs to completion. Any other Pod lasts until its `ends` step. */
  runMs?: number;
  /** The source preempted this job, so its second try is another Pod of the input. */
  isRetried?: boolean;
  /** Its scheduling gates were never lifted. */
  isGated?: boolean;
  owner?: string;
  gang?: Gang;
  /** What `--load` adds or drops as a whole. */
  workload: string;
}

export interface ObjectStep {
  is: 'put' | 'remove';
  /** A `Resource.id`. Never `pods`. */
  resource: string;
  object: KubeObject;
}

export interface Arrival {
  is: 'arrives';
  /** Tells Pods of one name apart. */
  id: string;
  /** Ready to be created in a target, but for its Node. */
  pod: KubeObject;
  traits: Traits;
}

export type PodStep =
  Arrival | { is: 'changes'; id: string; pod: KubeObject } | { is: 'terminates' | 'ends'; id: string };

/**
 * One change that a scheduler could notice. The opening steps come first: objects, then Pods in the order in which they
 * are placed.
 */
export type Step = (ObjectStep | PodStep) & { at: number; isOpening?: boolean };

const CHUNK_LENGTH = 2 ** 20;

/** Steps that can be read many times. Compressed, each takes tens of bytes, so the input need be read only once. */
export class Tape implements Iterable<Step> {
  length = 0;
  readonly #chunks: Buffer[] = [];
  #text = '';

  add(step: Step): void {
    this.length++;
    this.#text += `${stringifyJson(step)}\n`;
    if (this.#text.length < CHUNK_LENGTH) return;
    this.#chunks.push(deflateRawSync(this.#text, { level: 1 }));
    this.#text = '';
  }

  *[Symbol.iterator](): Iterator<Step> {
    for (const chunk of [...this.#chunks, this.#text]) {
      const text = typeof chunk === 'string' ? chunk : inflateRawSync(chunk).toString();
      for (const line of text.split('\n')) if (line) yield parseJson(line) as Step;
    }
  }
}
