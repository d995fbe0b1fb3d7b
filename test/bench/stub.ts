// Stands in for an API server at sizes and rates that a real one cannot reach here. It validates and defaults nothing.
import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { makeCertificates } from '../../lib/simulate/control-plane/certificates.ts';
import type { Api, Json } from '../local/api.ts';
import { namespace as makeNamespace, merge } from '../local/builders.ts';
import { sendJson, serve } from '../local/http.ts';

const PATH =
  /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/(?!status$|finalize$)))?\/([^/]+)(?:\/([^/]+))?/;

/** One version of an object. Its body is made on demand, so that a large cluster takes little room. */
interface Version {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  version: number;
  body(): Json;
}

class Collection {
  readonly objects = new Map<string, Version>();
  readonly history: Version[] = [];
  readonly watchers = new Set<(change: Version) => void>();
}

export type Stub = Awaited<ReturnType<typeof startStub>>;

/** Discovery is answered by `real`. Of selectors it knows only `key=value` for labels, in lists. */
export async function startStub(real: Api) {
  const collections = new Map<string, Collection>();
  let clock = 1;
  let stalled: ServerResponse[] | undefined;

  function collection(plural: string) {
    if (!collections.has(plural)) collections.set(plural, new Collection());
    return collections.get(plural) as Collection;
  }

  function record(plural: string, key: string, body: () => Json, deleted = false) {
    const { objects, history, watchers } = collection(plural);
    const change: Version = {
      type: deleted ? 'DELETED' : objects.has(key) ? 'MODIFIED' : 'ADDED',
      version: ++clock,
      body,
    };
    if (deleted) objects.delete(key);
    else objects.set(key, change);
    history.push(change);
    for (const notify of watchers) notify(change);
    return change;
  }

  function store(plural: string, object: Json) {
    const own = { uid: randomUUID(), creationTimestamp: new Date().toISOString().replace(/\.\d+/, '') };
    const text = JSON.stringify({ ...object, metadata: { ...own, ...object.metadata } });
    return record(plural, `${object.metadata.namespace ?? ''}/${object.metadata.name}`, () => JSON.parse(text));
  }

  function render({ body, version }: Version, { headers }: IncomingMessage) {
    const object = body();
    object.metadata.resourceVersion = String(version);
    if (!headers.accept?.includes('PartialObjectMetadata')) return object;
    return { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata };
  }

  function list({ objects }: Collection, query: URLSearchParams, request: IncomingMessage) {
    const [from = 0, version = clock] = query.get('continue')?.split('@').map(Number) ?? [];
    const all = query.get('fieldSelector')?.startsWith('metadata.name=') ? [] : [...objects.values()];
    const to = from + (Number(query.get('limit')) || all.length);
    const metadata = { resourceVersion: String(version), continue: to < all.length ? `${to}@${version}` : undefined };
    const [label, value] = query.get('labelSelector')?.split('=') ?? [];
    const page = all.slice(from, to).map((each) => render(each, request));
    return { kind: 'List', metadata, items: page.filter((each) => !label || each.metadata.labels?.[label] === value) };
  }

  function watch(
    { history, watchers }: Collection,
    query: URLSearchParams,
    request: IncomingMessage,
    response: ServerResponse,
  ) {
    const send = (change: Version) =>
      response.write(`${JSON.stringify({ type: change.type, object: render(change, request) })}\n`);
    response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
    const after = Number(query.get('resourceVersion'));
    history.slice(history.findLastIndex(({ version }) => version <= after) + 1).forEach(send);
    watchers.add(send);
    const end = () => {
      clearTimeout(timer);
      watchers.delete(send);
      response.end();
    };
    const timer = setTimeout(end, Number(query.get('timeoutSeconds')) * 1000);
    response.once('close', end);
  }

  async function handle(request: IncomingMessage, response: ServerResponse, body: Buffer) {
    const { method, url = '', headers } = request;
    const { pathname, searchParams: query } = new URL(url, 'http://stub');
    const [, namespace = '', plural, name] = PATH.exec(pathname) ?? [];
    if (!plural) {
      const reply = await real.raw('GET', url, undefined, { accept: headers.accept ?? '*/*' });
      return response.writeHead(reply.status, { 'content-type': reply.headers['content-type'] }).end(reply.text);
    }
    if (method === 'GET' && !name) {
      if (query.has('watch')) return watch(collection(plural), query, request, response);
      return sendJson(response, 200, list(collection(plural), query, request));
    }
    if (stalled && method !== 'GET') return stalled.push(response);
    const sent = body.length > 0 ? JSON.parse(body.toString()) : {};
    const key = `${namespace}/${name ?? sent.metadata.name}`;
    const present = collection(plural).objects.get(key);
    const refuse = (code: number, reason: string) =>
      sendJson(response, code, { kind: 'Status', status: 'Failure', code, reason, message: reason, details: { name } });
    if (!name)
      return present ? refuse(409, 'AlreadyExists') : sendJson(response, 201, render(store(plural, sent), request));
    if (!present) return refuse(404, 'NotFound');
    if (method === 'GET') return sendJson(response, 200, render(present, request));
    if (method === 'DELETE') return sendJson(response, 200, render(record(plural, key, present.body, true), request));
    if (method === 'POST') return refuse(405, 'MethodNotAllowed');
    sendJson(response, 200, render(store(plural, method === 'PUT' ? sent : merge(present.body(), sent)), request));
  }

  const certificates = await makeCertificates();
  const { url, stop } = await serve(handle, 0, certificates.server);
  store('namespaces', makeNamespace('kube-system'));
  return {
    url,
    ca: certificates.ca.cert,
    token: 'stub',
    /** Answers no write until `resume`, which drops those that it holds. */
    stall() {
      stalled = [];
    },
    resume() {
      for (const response of stalled ?? []) response.destroy();
      stalled = undefined;
    },
    find: (plural: string, key: string) => collection(plural).objects.get(key)?.body(),
    store,
    record,
    count: (plural: string) => collection(plural).objects.size,
    stop,
  };
}
