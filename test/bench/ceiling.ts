import https from 'node:https';
import type { Json } from '../local/api.ts';
import type { Plane } from '../local/plane.ts';
import { inParallel } from '../local/wait.ts';

export const CONCURRENCIES = [16, 32, 64, 128];

interface Prepared {
  path: string;
  body: Buffer;
}

/** All that a first copy created. Each stage is needed by the next. */
export interface Bodies {
  stages: Prepared[][];
  pods: Prepared[];
}

/** The copies in a target, as they were before it added its own fields. */
export async function bodiesIn(target: Plane): Promise<Bodies> {
  const copiesOf = async (plural: string) => {
    const copies: Prepared[] = [];
    for (let token = '', first = true; first || token; first = false) {
      const query = new URLSearchParams({ labelSelector: 'kube-syncer/sync', limit: '5000', continue: token });
      const { items, metadata }: Json = await target.get(`/api/v1/${plural}?${query}`);
      for (const item of items) copies.push(prepare(plural, item));
      token = metadata.continue;
    }
    return copies;
  };
  const others = [
    ...(await copiesOf('serviceaccounts')),
    ...(await copiesOf('nodes')),
    ...(await copiesOf('services')),
  ];
  return { stages: [await copiesOf('namespaces'), others], pods: await copiesOf('pods') };
}

function prepare(plural: string, { metadata, status, ...rest }: Json): Prepared {
  const { name, namespace, labels, annotations } = metadata;
  const object = { ...rest, metadata: { name, namespace, labels, annotations }, ...(plural === 'nodes' && { status }) };
  const path = `/api/v1/${namespace ? `namespaces/${namespace}/` : ''}${plural}`;
  return { path, body: Buffer.from(JSON.stringify(object)) };
}

/** A client that only sends: it asks for the shortest reply in JSON, and does not read it. */
function bareClient({ url, ca, token }: Plane, method = 'POST') {
  const agent = new https.Agent({ keepAlive: true, ca });
  const headers = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1',
  };
  const post = ({ path, body }: Prepared) =>
    new Promise((resolve, reject) => {
      const request = https.request(url + path, { method, agent, headers }, (response) => {
        if (response.statusCode !== (method === 'POST' ? 201 : 200))
          reject(new Error(`The bare client's ${method} got ${response.statusCode}`));
        response.resume().once('end', resolve);
      });
      request.once('error', reject).end(body);
    });
  return {
    /** Resolves with the milliseconds that it took. */
    async post(stages: Prepared[][], concurrency: number) {
      const began = performance.now();
      for (const stage of stages) await inParallel(stage, concurrency, post);
      return performance.now() - began;
    },
    close: () => agent.destroy(),
  };
}

/** The milliseconds that these updates take, one stage after the other. */
export function putAll(plane: Plane, stages: Prepared[][], concurrency: number) {
  const client = bareClient(plane, 'PUT');
  return client.post(stages, concurrency).finally(client.close);
}

/** Pods a second. As for a copy, the time includes the objects that they need. */
export async function postRate(plane: Plane, { stages, pods }: Bodies, concurrency: number) {
  const client = bareClient(plane);
  return (pods.length * 1000) / (await client.post([...stages, pods], concurrency).finally(client.close));
}

/**
 * Tries each concurrency four times, in mirrored order, so that none gains from meeting a warmer server. The
 * connections are opened first: in so short a trial their handshakes would count against the higher ones.
 */
export async function bestConcurrency(plane: Plane, { stages, pods }: Bodies) {
  const mirrored = [...CONCURRENCIES, ...CONCURRENCIES.toReversed()];
  const trials = [...mirrored, ...mirrored];
  const length = Math.min(Math.floor(pods.length / (trials.length + 1)), 1000);
  const share = (index: number) => pods.slice(index * length, (index + 1) * length);
  const client = bareClient(plane);
  await client.post([...stages, share(trials.length)], Math.max(...CONCURRENCIES));
  const totals = new Map<number, number>();
  for (const [index, concurrency] of trials.entries()) {
    totals.set(concurrency, (totals.get(concurrency) ?? 0) + (await client.post([share(index)], concurrency)));
  }
  client.close();
  return [...totals].sort(([, a], [, b]) => a - b)[0]?.[0] as number;
}
