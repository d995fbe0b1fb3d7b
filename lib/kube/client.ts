import type { Gate } from '../base/conditions.ts';
import { isJsonObject, type JsonObject, stringifyJson } from '../base/json.ts';
import {
  type Cluster,
  type DeleteOptions,
  type Discovery,
  FIELD_MANAGER,
  hasCode,
  type LazyItems,
  type ListOptions,
  type Page,
  type Position,
  type PositionOptions,
  type RequestOptions,
  type WatchEvent,
  type WatchOptions,
  type WriteOptions,
} from './api.ts';
import type { ClusterAccess } from './credentials/access.ts';
import { discover } from './discovery.ts';
import { splitList } from './json-bytes.ts';
import { LIGHT_LANE } from './limiter.ts';
import { MAX_EVENT_BYTES, MAX_REPLY_BYTES, TooLarge } from './limits.ts';
import { apiVersionOf, type KubeObject, type ObjectName, type Resource } from './objects.ts';
import { collectionPath, objectPath, withQuery } from './paths.ts';
import { isStatus, notKubernetes, parseObject, type Reply, warningsOf } from './replies.ts';
import { type Request, Transport, type TransportOptions } from './transport.ts';
import { parseWatchStream } from './watch-stream.ts';

const JSON_TYPE = 'application/json';
const METADATA = `${JSON_TYPE};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,${JSON_TYPE}`;
const METADATA_LIST = `${JSON_TYPE};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,${JSON_TYPE}`;
/** With a name and a namespace, the server reads one key instead of scanning the resource. */
const NOTHING = 'kube-syncer-no-such-object';

/** A Kubernetes API server, spoken to in raw, lossless JSON. */
export class KubeClient implements Cluster {
  readonly endpoint: string;
  readonly ifRefused?: string;
  readonly #transport: Transport;
  readonly #aReply: string;
  /** For resources whose objects are so large that a full page was over the limit. */
  readonly #pageSizes = new Map<string, number>();

  constructor(access: ClusterAccess, options: TransportOptions) {
    this.#transport = new Transport(access, options);
    this.endpoint = this.#transport.endpoint;
    this.ifRefused = access.ifRefused;
    this.#aReply = `a reply from ${this.#transport.label}`;
  }

  get concurrency(): number {
    return this.#transport.concurrency;
  }

  async identity({ signal }: RequestOptions = {}): Promise<string | undefined> {
    const path = '/api/v1/namespaces/kube-system';
    try {
      const reply = await this.#read({ path, headers: { accept: METADATA }, lane: LIGHT_LANE, signal });
      return this.#metadataOf(parseObject(reply.body, this.#aReply)).uid as string | undefined;
    } catch (error) {
      if (hasCode(error, 403) || isMissing(error, 'kube-system')) return undefined;
      throw error;
    }
  }

  async discover({ signal }: RequestOptions = {}): Promise<Discovery> {
    const discovery = await discover(async (path, accept) => {
      const headers = { accept, 'accept-encoding': 'gzip' };
      const reply = await this.#read({ path, headers, lane: LIGHT_LANE, signal });
      return parseObject(reply.body, this.#aReply);
    });
    if (!discovery) throw notKubernetes(this.#aReply);
    return discovery;
  }

  /** The server's release, such as `v1.34.3`. */
  async version({ signal }: RequestOptions = {}): Promise<string> {
    const reply = await this.#read({ path: '/version', headers: { accept: JSON_TYPE }, lane: LIGHT_LANE, signal });
    return String(parseObject(reply.body, this.#aReply).gitVersion);
  }

  async position(resource: Resource, { namespace, ofCache, signal }: PositionOptions = {}): Promise<Position> {
    const query = { fieldSelector: `metadata.name=${NOTHING}`, limit: 1, resourceVersion: ofCache ? '0' : undefined };
    const path = withQuery(collectionPath(resource, namespace || NOTHING), query);
    const reply = await this.#read({ path, headers: { accept: METADATA_LIST }, lane: LIGHT_LANE, signal });
    return {
      version: this.#pageOf(reply.body, resource).version,
      time: Date.parse(reply.headers.date ?? '') || Date.now(),
    };
  }

  async list(resource: Resource, options: ListOptions = {}): Promise<Page> {
    return this.#pageOf((await this.#readPage(resource, options)).body, resource);
  }

  async listLazily(resource: Resource, options: ListOptions = {}): Promise<Page<LazyItems>> {
    const { body } = await this.#readPage(resource, options);
    const split = splitList(body);
    const page = this.#pageOf(split?.envelope ?? body, resource);
    return split && page.items.length === 0 ? { ...page, items: this.#parseEach(split.items, resource) } : page;
  }

  async #readPage(resource: Resource, options: ListOptions): Promise<Reply> {
    const { namespace, labelSelector, fieldSelector, metadataOnly, signal } = options;
    const accept = metadataOnly ? METADATA_LIST : JSON_TYPE;
    const lane = `list ${resource.id}${metadataOnly ? ' metadata' : ''}`;
    const limit = Math.min(options.limit ?? 0, this.#pageSizes.get(lane) ?? Number.POSITIVE_INFINITY);
    // A continue token holds its own version.
    const exact = options.at && !options.continue && { resourceVersion: options.at, resourceVersionMatch: 'Exact' };
    const cached = options.ofCache && !options.continue && { resourceVersion: '0' };
    const query = { labelSelector, fieldSelector, limit, continue: options.continue, ...cached, ...exact };
    const path = withQuery(collectionPath(resource, namespace), query);
    const maxBytes = limit > 1 ? MAX_EVENT_BYTES : MAX_REPLY_BYTES;
    try {
      const headers = { accept, 'accept-encoding': 'gzip' };
      return await this.#read({ path, headers, lane, maxBytes, signal });
    } catch (error) {
      if (!(error instanceof TooLarge) || limit <= 1) throw error;
      this.#pageSizes.set(lane, Math.ceil(limit / 8));
      return this.#readPage(resource, options);
    }
  }

  async watch(resource: Resource, options: WatchOptions): Promise<AsyncIterable<WatchEvent>> {
    const { namespace, labelSelector, fieldSelector, version, metadataOnly, signal } = options;
    // The server takes whole seconds, and reads 0 as half an hour or more.
    const timeoutSeconds = Math.max(1, Math.ceil(options.timeoutSeconds));
    const path = withQuery(collectionPath(resource, namespace), {
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion: version,
      timeoutSeconds,
      labelSelector,
      fieldSelector,
    });
    const headers = { accept: metadataOnly ? METADATA : JSON_TYPE };
    const chunks = await this.#transport.stream({ method: 'GET', path, headers, signal }, timeoutSeconds * 1000);
    return parseWatchStream(chunks, { apiVersion: apiVersionOf(resource), kind: resource.kind }, this.#transport.label);
  }

  async get(resource: Resource, name: ObjectName, options: RequestOptions = {}): Promise<KubeObject | undefined> {
    const { metadataOnly, signal } = options;
    const headers = { accept: metadataOnly ? METADATA : JSON_TYPE };
    const path = objectPath(resource, name);
    try {
      const reply = await this.#read({ path, headers, lane: `GET ${resource.id}`, gauge: true, signal });
      return this.#typed(parseObject(reply.body, this.#aReply), resource);
    } catch (error) {
      if (isMissing(error, name.name)) return undefined;
      throw error;
    }
  }

  async create(resource: Resource, body: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = options.subresource
      ? objectPath(resource, body.metadata, options.subresource)
      : collectionPath(resource, body.metadata.namespace);
    return this.#write('POST', resource, path, body, options);
  }

  async replace(resource: Resource, body: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.#write('PUT', resource, objectPath(resource, body.metadata, options.subresource), body, options);
  }

  async patch(resource: Resource, name: ObjectName, patch: object, options: WriteOptions = {}): Promise<KubeObject> {
    return this.#write('PATCH', resource, objectPath(resource, name, options.subresource), patch, options);
  }

  async delete(resource: Resource, name: ObjectName, options: DeleteOptions): Promise<KubeObject | undefined> {
    const { preconditions, gracePeriodSeconds } = options;
    const body = {
      apiVersion: 'v1',
      kind: 'DeleteOptions',
      propagationPolicy: 'Background',
      preconditions,
      gracePeriodSeconds,
    };
    const reply = await this.#write('DELETE', resource, objectPath(resource, name, options.subresource), body, options);
    return isStatus(reply) ? undefined : reply;
  }

  waitAt(gate: Gate): void {
    this.#transport.gate = gate;
  }

  close(): void {
    this.#transport.close();
  }

  #read(request: Omit<Request, 'method'>): Promise<Reply> {
    return this.#transport.fetch({ method: 'GET', ...request });
  }

  async #write(
    method: Request['method'],
    resource: Resource,
    path: string,
    body: object,
    { metadataOnly, subresource, dryRun, signal, beforeSend, onWarning }: WriteOptions,
  ): Promise<KubeObject> {
    const reply = await this.#transport.fetch({
      method,
      path: method === 'DELETE' ? path : `${path}?fieldManager=${FIELD_MANAGER}${dryRun ? '&dryRun=All' : ''}`,
      headers: {
        accept: metadataOnly ? METADATA : JSON_TYPE,
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : JSON_TYPE,
      },
      body: Buffer.from(stringifyJson(body)),
      lane: `${method} ${resource.id}`,
      gauge: true,
      signal,
      beforeSend,
    });
    if (onWarning) for (const warning of warningsOf(reply)) onWarning(warning);
    const object = parseObject(reply.body, this.#aReply);
    // A subresource may answer with a kind of its own, such as Scale.
    const ownKind = isStatus(object) || (subresource && object.kind !== 'PartialObjectMetadata');
    return ownKind ? (object as KubeObject) : this.#typed(object, resource);
  }

  /** Whatever is not plainly a list is refused: taken for an empty one, it would prune every copy. */
  #pageOf(body: Buffer, resource: Resource): Page {
    const list = parseObject(body, this.#aReply);
    const { resourceVersion = '', continue: next } = this.#metadataOf(list);
    const items = list.items === null ? [] : list.items;
    if (!Array.isArray(items)) throw notKubernetes(this.#aReply);
    for (const item of items) this.#typed(item, resource);
    return { items, version: String(resourceVersion), ...(next ? { continue: String(next) } : {}) };
  }

  *#parseEach(items: Buffer[], resource: Resource): LazyItems {
    for (const item of items) yield this.#typed(parseObject(item, this.#aReply), resource);
  }

  #typed(object: JsonObject, resource: Resource): KubeObject {
    this.#metadataOf(object);
    object.apiVersion = apiVersionOf(resource);
    object.kind = resource.kind;
    return object as KubeObject;
  }

  #metadataOf(object: unknown): JsonObject {
    if (isJsonObject(object) && isJsonObject(object.metadata)) return object.metadata;
    throw notKubernetes(this.#aReply);
  }
}

/** A 404 from a gateway, or for a resource that is not served, names no object. */
function isMissing(error: unknown, name: string): boolean {
  return (
    hasCode(error, 404) && error.status.details?.name === name && !/could not find the requested/.test(error.message)
  );
}
