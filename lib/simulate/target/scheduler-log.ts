import type { Key } from '../../kube/objects.ts';

// A scheduler takes in bound Pods, unbound Pods and Nodes through separate handlers, so a new Pod can overtake the delete
// that made room for it. The API shows nothing of that, but each handler logs the events that it takes.

/** The level at which each file of kube-scheduler logs the lines below. */
export const LOG_FLAGS = ['--vmodule=eventhandlers=4,default_binder=3'];
/** It makes the scheduler slower, so it is only for runs with gangs. */
export const GANG_LOG_FLAGS = ['--vmodule=eventhandlers=4,default_binder=3,framework=4'];

export type Heard =
  | 'added'
  | 'updated'
  | 'removed'
  | 'unqueued'
  /** It has its Node, and its binding is being written. */
  | 'binds'
  /** A plugin holds it on a Node until the rest of its gang has come. */
  | 'waits'
  /** It was deleted while it waited so, and its room is free again. */
  | 'forgotten'
  | 'node-added'
  | 'node-removed';

const MESSAGES = new Map<string, Heard>([
  ['Add event for scheduled pod', 'added'],
  ['Update event for scheduled pod', 'updated'],
  ['Delete event for scheduled pod', 'removed'],
  ['Delete event for unscheduled pod', 'unqueued'],
  ['Attempting to bind pod to node', 'binds'],
  ['Pod waiting on permit', 'waits'],
  ["Pod doesn't exist in informer cache", 'forgotten'],
  ['Add event for node', 'node-added'],
  ['Delete event for node', 'node-removed'],
]);

export function parseLogLine(line: string): { heard: Heard; pod?: Key; node?: string } | undefined {
  const heard = MESSAGES.get(/\] "([^"]*)"/.exec(line)?.[1] ?? '');
  return heard && { heard, pod: / pod="([^"]+)"/.exec(line)?.[1], node: / node="([^"]+)"/.exec(line)?.[1] };
}
