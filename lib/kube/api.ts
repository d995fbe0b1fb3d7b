import type { V1Status } from '@kubernetes/client-node/dist/gen/models/V1Status.js';
import type { V1StatusCause } from '@kubernetes/client-node/dist/gen/models/V1StatusCause.js';
import type { Gate } from '../base/conditions.ts';
import type { KubeObject, ObjectName, Resource, Wire } from './objects.ts';

export const FIELD_MANAGER = 'kube-syncer';

export interface Discovery {
  /** Every served version of every resource. Within one id, the server's preferred version comes first. */
  resources: Resource[];
  /** Groups that are registered but did not answer, with the cause. Their objects are unknown, not gone. */
  unavailable: Map<string, string>;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** Ask for metadata alone. `apiVersion` and `kind` are still the resource's. */
  metadataOnly?: boolean;
}

/** The part of a resource that is read. */
export interface Scope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface ListOptions extends RequestOptions, Scope {
  limit?: number;
  continue?: string;
  /** Read the objects as they were at this version, which the server may have compacted away. */
  at?: string;
  /** Read the server's watch cache, which may be a moment behind, instead of etcd. */
  ofCache?: boolean;
}

export interface PositionOptions extends RequestOptions, Scope {
  /** How far the watch cache has got, instead of etcd. */
  ofCache?: boolean;
}

/** Objects that are parsed only as they are iterated, which can be done once. A broken one throws `Outage` then. */
export type LazyItems = Iterable<KubeObject>;

export interface Page<Items = KubeObject[]> {
  /** With `apiVersion` and `kind` filled in. They belong to the caller, who may change them. */
  items: Items;
  version: string;
  continue?: string;
}

export interface WatchOptions extends RequestOptions, Scope {
  version: string;
  timeoutSeconds: number;
}

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: KubeObject;
  /** The event's size on the wire, for the memory budget. */
  bytes: number;
}

/** Where a resource's history stands now, by the cluster's own counter and clock. */
export interface Position {
  version: string;
  time: number;
}

/**
 * The read-only half of a cluster; a file or a recording can play it too.
 * A call fails with `ApiError` where the server answered, `Outage` where it did not, or the signal's reason.
 */
export interface Source {
  /** The address, without credentials: for messages, and the identity of last resort. */
  readonly endpoint: string;
  /** The remedy for a 401, where renewing the credentials is not it. */
  readonly ifRefused?: string;
  /** The UID of `kube-system`; undefined where reading it is forbidden or there is none. */
  identity(options?: RequestOptions): Promise<string | undefined>;
  discover(options?: RequestOptions): Promise<Discovery>;
  /** A consistent read that returns no object. It needs the permission to list. */
  position(resource: Resource, options?: PositionOptions): Promise<Position>;
  list(resource: Resource, options?: ListOptions): Promise<Page>;
  /** A page of parsed objects takes several times the memory of its text, and the collector has to move it all. */
  listLazily?(resource: Resource, options?: ListOptions): Promise<Page<LazyItems>>;
  /**
   * Resolves once the server has accepted the watch. The stream ends normally only where the server ended it
   * cleanly. An ERROR event is thrown as `ApiError`; a cut, or silence past the timeout, as `Outage`.
   */
  watch(resource: Resource, options: WatchOptions): Promise<AsyncIterable<WatchEvent>>;
  /** Undefined only where the server says that this object is missing. A 404 for the whole resource throws. */
  get(resource: Resource, name: ObjectName, options?: RequestOptions): Promise<KubeObject | undefined>;
  /** From now on, each request waits at this gate before it is sent. */
  waitAt?(gate: Gate): void;
  /** Only a dump has this. True where it holds no object of the resource. */
  lacks?(resource: Resource): boolean;
  close(): void;
}

export interface WriteOptions extends RequestOptions {
  subresource?: string;
  /** The server admits and validates the write, answers as it would, and stores nothing. */
  dryRun?: boolean;
  /** Called just before each try is sent, after any wait. It throws to stop the write: this is the lease's fence. */
  beforeSend?: () => void;
  /** Receives each of the server's Warning headers, such as `unknown field "spec.x"`. */
  onWarning?: (text: string) => void;
}

export interface DeleteOptions extends Omit<WriteOptions, 'dryRun'> {
  preconditions: { uid?: string; resourceVersion?: string };
  gracePeriodSeconds?: number;
}

/** A write is sent again only after a 401, a 429 or a redirect, which prove that it was not applied. */
export interface Cluster extends Source {
  /** How many requests the server is given at once, for now. */
  readonly concurrency?: number;
  /** POST. With a subresource, it goes to the object that the body's metadata names. */
  create(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  /** PUT. */
  replace(resource: Resource, body: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  /** A JSON merge patch. */
  patch(resource: Resource, name: ObjectName, patch: object, options?: WriteOptions): Promise<KubeObject>;
  /** Deletes with background propagation. Returns the server's last view of the object, if it sent one. */
  delete(resource: Resource, name: ObjectName, options: DeleteOptions): Promise<KubeObject | undefined>;
}

export type StatusCause = Wire<V1StatusCause>;

/** For an expired continue token, `metadata.continue` is one that goes on, inconsistently. */
export interface Status extends Wire<V1Status> {
  code: number;
}

/** The server's answer to a request that it did not carry out. The message may quote an object's values. */
export class ApiError extends Error {
  override name = 'ApiError';

  constructor(readonly status: Status) {
    super(`${status.message ?? 'the request failed'} (${[status.code, status.reason].filter(Boolean).join(' ')})`);
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.status.code);
}

/** The request's result, or undefined where the server answers with one of `codes`. */
export function unlessCode<T>(request: Promise<T>, ...codes: number[]): Promise<T | undefined> {
  return request.catch((error: unknown) => (hasCode(error, ...codes) ? undefined : Promise.reject(error)));
}
