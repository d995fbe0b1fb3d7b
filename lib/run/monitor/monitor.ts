import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import type { SyncEvent } from '../../engine/types.ts';
import type { Store } from '../../state/store.ts';
import type { Report } from '../measures.ts';
import type { Activity } from '../sync.ts';
import { cannotListen, parseListenAddress } from './address.ts';
import { statusReader } from './last-status.ts';
import { Metrics } from './metrics.ts';

/** A replica that waits for the lease is ready, since it would take over at once. */
const UNREADY: Activity[] = ['starting', 'failing', 'stopped', 'removed'];

interface Answer {
  status: number;
  text: string;
  type?: string;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. They show no cause, since a cause can quote an object. */
export class Monitor {
  readonly #metrics: Metrics;
  readonly #activities: Map<string, Activity>;
  readonly #readers: (() => Promise<Report | undefined>)[];
  readonly #server: Server;

  /** `stores` has the store of each sync, by its name. */
  constructor(stores: Map<string, Store>) {
    this.#metrics = new Metrics([...stores.keys()]);
    this.#activities = new Map([...stores.keys()].map((name) => [name, 'starting']));
    this.#readers = [...stores].map(([name, store]) => statusReader(store, name));
    this.#server = createServer(async (request, response) => {
      const { status, text, type = 'text/plain; charset=utf-8' } = await this.#answer(request);
      response.writeHead(status, { 'content-type': type, allow: 'GET, HEAD' }).end(text);
    });
  }

  /** Resolves with the URL that it serves. */
  async listen(where: string): Promise<string> {
    await once(this.#server.listen(parseListenAddress(where)), 'listening').catch((error) => {
      throw cannotListen(where, error);
    });
    const { address, port } = this.#server.address() as AddressInfo;
    return `http://${isIPv6(address) ? `[${address}]` : address}:${port}`;
  }

  event(sync: string, event: SyncEvent): void {
    this.#metrics.observe(sync, event);
  }

  activity(sync: string, activity: Activity): void {
    this.#activities.set(sync, activity);
    this.#metrics.setHoldsLease(sync, activity === 'running');
    if (activity === 'failing') this.#metrics.windowFailed(sync);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer({ method, url = '' }: IncomingMessage): Promise<Answer> {
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, text: 'Nothing can be changed here.\n' };
    switch (url.split('?')[0]) {
      // A restart mends no cluster, so only a process that cannot answer is unhealthy.
      case '/healthz':
        return { status: 200, text: 'ok\n' };
      case '/readyz': {
        const all = [...this.#activities];
        const text = all.map(([sync, activity]) => `${sync}: ${activity}\n`).join('');
        return { status: all.some(([, activity]) => UNREADY.includes(activity)) ? 503 : 200, text };
      }
      case '/metrics': {
        const reports = await Promise.all(this.#readers.map((read) => read()));
        const text = await this.#metrics.render(reports.filter((report) => report !== undefined));
        return { status: 200, text, type: this.#metrics.registry.contentType };
      }
      default:
        return { status: 404, text: 'There are /healthz, /readyz and /metrics.\n' };
    }
  }
}
