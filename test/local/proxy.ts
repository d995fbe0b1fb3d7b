import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeCertificates } from '../../lib/simulate/control-plane/certificates.ts';
import type { Endpoint } from './api.ts';
import { sendJson, serve } from './http.ts';
import { writeKubeconfig } from './kubeconfig.ts';

export interface ProxiedRequest {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: http.IncomingHttpHeaders;
  body: string;
  watch: boolean;
  /** An AWS action, such as `PutItem`. */
  action?: string;
  time: number;
  /** Set once the backend, or a fault in its place, has answered. */
  status?: number;
}

/** Every field given must match. A string `path` matches a part of the path. */
export interface Match {
  method?: string | string[];
  path?: string | RegExp;
  watch?: boolean;
  action?: string;
  when?: (request: ProxiedRequest) => unknown;
  /** How many requests to hit. Default: all. */
  times?: number;
}

export type Fault =
  /** The backend never sees the request. */
  | 'reset'
  | 'silent'
  /** The backend applies it; then the connection is reset, or left silent. */
  | 'lose-reply'
  | 'withhold-reply'
  /** The body is a Kubernetes Status, or with `awsError` an AWS error of that name. */
  | { status: number; retryAfter?: number; awsError?: string; body?: unknown }
  | { delayMs: number }
  /** Holds the request until the promise settles. It is then forwarded even if its client has gone. */
  | { until: Promise<unknown> }
  /** Passes on only so many bytes of the reply's body. */
  | { resetAfterBytes: number }
  | { silentAfterBytes: number };

export type FaultyProxy = Awaited<ReturnType<typeof startProxy>>;

/**
 * A proxy that injects faults, in front of a control plane or the table. A request without credentials gets the
 * backend's. It speaks plain HTTP unless `tls` is set.
 */
export async function startProxy(first: Endpoint, { tls = false } = {}) {
  let backend = connectTo(first);
  const rules = new Set<{ match: Match; fault: Fault; hits: number }>();
  const requests: ProxiedRequest[] = [];
  const open = new Set<ServerResponse>();
  const silenced = new WeakSet<ServerResponse>();

  function faultFor(request: ProxiedRequest) {
    const rule = [...rules].find(({ match, hits }) => hits < (match.times ?? Infinity) && matches(match, request));
    if (rule) rule.hits++;
    return rule?.fault;
  }

  function relay(reply: IncomingMessage, response: ServerResponse, fault: Fault | undefined) {
    if (fault === 'lose-reply' || fault === 'withhold-reply') {
      reply.resume().once('end', () => fault === 'lose-reply' && response.destroy());
      return;
    }
    const { resetAfterBytes, silentAfterBytes } = (fault ?? {}) as Record<string, number | undefined>;
    let room = resetAfterBytes ?? silentAfterBytes ?? Infinity;
    if (!silenced.has(response)) response.writeHead(reply.statusCode as number, reply.headers).flushHeaders();
    reply.on('data', (chunk: Buffer) => {
      if (silenced.has(response)) return;
      const cut = chunk.length > room;
      response.write(chunk.subarray(0, room), () => cut && resetAfterBytes !== undefined && response.destroy());
      room -= chunk.length;
      if (cut) silenced.add(response);
    });
    reply.on('end', () => silenced.has(response) || response.end());
    reply.on('error', () => silenced.has(response) || response.destroy());
  }

  async function handle(incoming: IncomingMessage, response: ServerResponse, body: Buffer) {
    const request = describe(incoming, body);
    requests.push(request);
    open.add(response);
    response.once('close', () => open.delete(response));
    const fault = faultFor(request);
    if (fault === 'reset') return response.destroy();
    if (fault === 'silent') return;
    if (typeof fault === 'object') {
      if ('status' in fault) {
        request.status = fault.status;
        return refuse(response, fault);
      }
      if ('delayMs' in fault) await sleep(fault.delayMs);
      if ('until' in fault) await fault.until;
    }
    const outgoing = backend.request(incoming).end(body);
    outgoing.on('error', () => silenced.has(response) || response.destroy());
    outgoing.once('response', (reply) => {
      request.status = reply.statusCode;
      if (!open.has(response)) return reply.destroy();
      response.once('close', () => reply.complete || reply.destroy());
      relay(reply, response, fault);
    });
  }

  const certificates = tls ? await makeCertificates() : undefined;
  const server = await serve(handle, 0, certificates?.server);
  const endpoint = { url: server.url, ca: certificates?.ca.cert };
  return {
    ...endpoint,
    kubeconfig: writeKubeconfig(endpoint),
    /** Every request so far, faulted or not. */
    requests,
    seen: (match: Match) => requests.filter((request) => matches(match, request)),
    /** The earliest rule that matches a request decides its fault. */
    on(match: Match, fault: Fault) {
      const rule = { match, fault, hits: 0, remove: () => void rules.delete(rule) };
      rules.add(rule);
      return rule;
    },
    clearRules: () => rules.clear(),
    resetConnections: () => server.server.closeAllConnections(),
    /** Replies under way, such as watches, stay open and never send another byte. */
    silenceConnections() {
      for (const response of open) silenced.add(response);
    },
    /** Puts another server behind the same address, and resets every connection. */
    swap(next: Endpoint) {
      backend.close();
      backend = connectTo(next);
      server.server.closeAllConnections();
    },
    async stop() {
      backend.close();
      await server.stop();
    },
  };
}

function connectTo({ url, ca, token }: Endpoint) {
  const transport = url.startsWith('https:') ? https : http;
  const agent = new transport.Agent({ keepAlive: true, ca });
  return {
    request({ url: path, method, headers: { host: _, ...headers } }: IncomingMessage) {
      const credentials = token && { authorization: `Bearer ${token}` };
      return transport.request(url + path, { method, agent, headers: { ...credentials, ...headers } });
    },
    close: () => agent.destroy(),
  };
}

function describe({ url = '', method = '', headers }: IncomingMessage, body: Buffer): ProxiedRequest {
  const { pathname: path, searchParams: query } = new URL(url, 'http://proxy');
  const watch = ['1', 'true'].includes(query.get('watch') ?? '');
  const action = headers['x-amz-target']?.toString().split('.').pop();
  return { method, path, query, headers, body: body.toString(), watch, action, time: Date.now() };
}

function matches({ method, path, watch, action, when }: Match, request: ProxiedRequest) {
  if (method && ![method].flat().includes(request.method)) return false;
  if (path && !(typeof path === 'string' ? request.path.includes(path) : path.test(request.path))) return false;
  if (watch !== undefined && watch !== request.watch) return false;
  if (action && action !== request.action) return false;
  return !when || Boolean(when(request));
}

function refuse(response: ServerResponse, { status, retryAfter, awsError, body }: Extract<Fault, { status: number }>) {
  const message = 'injected by the proxy';
  const reason = http.STATUS_CODES[status]?.replaceAll(' ', '');
  const usual = awsError
    ? { __type: awsError, message }
    : { kind: 'Status', apiVersion: 'v1', status: 'Failure', code: status, reason, message };
  sendJson(response, status, body ?? usual, retryAfter === undefined ? {} : { 'retry-after': retryAfter });
}
