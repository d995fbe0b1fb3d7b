import type { KubeObject, Ref } from '../kube/objects.ts';

/** When a job ran in the source. */
export interface Run {
  from: number;
  to: number;
  /** When it came before a scheduler. Only a replay knows that. */
  arrival?: number;
}

/** What a replay knows of its recording, and a live sync cannot. Times are on the recording's clock. */
export interface Foresight {
  now(): number;
  /** When the job with this UID runs in the source. Undefined for any other object. */
  runOf(uid: string): Run | undefined;
  /** The clock runs faster than the scheduler's and does not wait for it, so a wait on it may be mere lag. */
  isHurried: boolean;
  /** Nothing more will happen, so a copy that still waits would wait for ever. */
  isOver(): boolean;
}

/** A copy's object in the source, at one time. Neither is set where it was deleted and its last body is not known. */
export interface Moment {
  now: number;
  running?: KubeObject;
  ended?: KubeObject;
}

/** `copy` is the live one with the rule's notes, from which a later window can tell the same. */
export type Schedule =
  /** It follows its object as usual, or stays as it is although that has ended. It needs another turn at `until`. */
  | { is: 'running' | 'outlasting'; copy: KubeObject; until: number }
  /** It follows its object, or `source` in place of one that has yet to end. */
  | { is: 'over'; copy: KubeObject; source?: KubeObject };

/** For a kind whose copies may end earlier or later than their objects do (apply/timing.ts). */
export interface Timing {
  /** By default, the window's clock. */
  now?(): number;
  hasEnded(source: KubeObject): boolean;
  /** True where it matters to this copy how its object ended. */
  mayOutlast(copy: KubeObject): boolean;
  /** True where its copy may have a schedule before the object ends. */
  isForeseen(source: KubeObject): boolean;
  /** True where this state of a copy, which the target brought about, calls for a turn. */
  hasJustStarted(copy: KubeObject): boolean;
  /** Undefined where the copy simply follows its object. */
  schedule(live: KubeObject, moment: Moment): Schedule | undefined;
  /** What an outlasting copy needs. Of these, kinds with `canBeKept` stay for it. */
  keeps(copy: KubeObject): Ref[];
  /** The body that takes the place of an outlasting copy which the target has lost. */
  successorOf(lost: KubeObject): KubeObject;
}
