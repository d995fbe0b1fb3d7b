import { rmSync } from 'node:fs';
import { etcdFlags, serverEnv } from './flags.ts';
import { Daemon, despitePortRaces, freePort } from './process.ts';
import type { Connection, Site } from './site.ts';

// etcd is reached through its JSON gateway, where keys are base64.
const encode = (text: string): string => Buffer.from(text).toString('base64');
const [FIRST_KEY, PAST_LAST_KEY] = ['/registry/', '/registry0'];
const EVERYTHING = { key: encode(FIRST_KEY), range_end: encode(PAST_LAST_KEY) };

interface Stored {
  key: string;
  value: string;
}

/** An etcd that lets in only those who hold a certificate of the site's. */
export class Etcd {
  readonly url: string;
  readonly daemon: Daemon;
  readonly #connection: Connection;
  #marked: Stored[] = [];
  #markedAt = 0;

  static start(program: string, site: Site, signal?: AbortSignal): Promise<Etcd> {
    return despitePortRaces(async () => {
      const etcd = new Etcd(program, site, await freePort(), await freePort());
      await etcd.daemon.ready(() => etcd.#call('range', EVERYTHING), signal);
      return etcd;
    });
  }

  private constructor(program: string, site: Site, port: number, peerPort: number) {
    this.url = `https://127.0.0.1:${port}`;
    const tls = ['--', '--peer-'].flatMap((prefix) => [
      `${prefix}cert-file=${site.path('server.crt')}`,
      `${prefix}key-file=${site.path('server.key')}`,
      `${prefix}trusted-ca-file=${site.path('ca.crt')}`,
      `${prefix}client-cert-auth`,
    ]);
    const flags = etcdFlags((name) => site.path(name), this.url, `https://127.0.0.1:${peerPort}`);
    rmSync(site.path('etcd'), { recursive: true, force: true });
    // A snapshot of the log lets etcd forget it, which bounds its memory.
    const args = [...flags, ...tls, '--snapshot-count=10000', '--max-txn-ops=4096'];
    this.daemon = new Daemon(program, args, { logFile: site.path('etcd.log'), env: serverEnv() });
    this.#connection = site.connect('local etcd', this.url);
  }

  /** Remembers what is stored now, for `revert`. */
  async mark(): Promise<void> {
    const { kvs = [], header } = await this.#call('range', EVERYTHING);
    this.#marked = kvs.map(({ key, value }: Stored) => ({ key, value }));
    this.#markedAt = Number(header.revision);
  }

  /** Goes back to the mark, by ordinary writes that the API server's caches see. */
  async revert(): Promise<void> {
    const keys = this.#marked.map(({ key }) => Buffer.from(key, 'base64').toString());
    // All that was added lies in the gaps between the marked keys.
    const deletes = [FIRST_KEY, ...keys.map((key) => `${key}\0`)].map((from, index) => ({
      request_delete_range: { key: encode(from), range_end: encode(keys[index] ?? PAST_LAST_KEY) },
    }));
    await this.#call('txn', { success: deletes });
    const { kvs = [] } = await this.#call('range', {
      ...EVERYTHING,
      max_mod_revision: this.#markedAt,
      keys_only: true,
    });
    const untouched = new Set(kvs.map(({ key }: Stored) => key));
    const puts = this.#marked.filter(({ key }) => !untouched.has(key)).map((stored) => ({ request_put: stored }));
    await this.#call('txn', { success: puts });
  }

  /** `path` is the resource's plural, then the object's key: `pods/shop/web`. */
  async erase(path: string): Promise<void> {
    await this.#call('deleterange', { key: encode(FIRST_KEY + path) });
  }

  async stop(): Promise<void> {
    this.#connection.close();
    await this.daemon.stop();
  }

  async #call(method: 'range' | 'txn' | 'deleterange', body: object) {
    return JSON.parse(await this.#connection.ask(`/v3/kv/${method}`, body));
  }
}
