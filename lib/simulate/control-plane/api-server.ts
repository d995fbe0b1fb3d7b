import { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/objects.ts';
import { collectionPath } from '../../kube/paths.ts';
import type { Binaries } from './binaries.ts';
import { Etcd } from './etcd.ts';
import { apiServerFlags, READY_PATHS, serverEnv } from './flags.ts';
import { Daemon, despitePortRaces, freePort } from './process.ts';
import type { Connection, Site } from './site.ts';
import { apiServerTuning } from './tuning.ts';

const SERVICE_CIDR = '10.96.0.0/12';

/** A kube-apiserver with its etcd. */
export class ApiServer {
  readonly program: string;
  readonly url: string;
  readonly #etcd: Etcd;
  readonly #daemon: Daemon;
  readonly #connection: Connection;
  /** The objects of each collection in a new cluster. */
  readonly #fresh = new Map<string, string>();

  static async start(binaries: Binaries, site: Site, isLean: boolean, signal?: AbortSignal): Promise<ApiServer> {
    const tuning = await apiServerTuning(binaries.apiServer, isLean, signal);
    const etcd = await Etcd.start(binaries.etcd, site, signal);
    try {
      return await despitePortRaces(async () => {
        const server = new ApiServer(binaries.apiServer, site, etcd, await freePort(), tuning);
        await server.#daemon.ready(
          () => server.#mark(site),
          AbortSignal.any([etcd.daemon.died, ...(signal ? [signal] : [])]),
        );
        return server;
      });
    } catch (error) {
      await etcd.stop();
      throw error;
    }
  }

  private constructor(program: string, site: Site, etcd: Etcd, port: number, tuning: string[]) {
    this.program = program;
    this.url = `https://127.0.0.1:${port}`;
    this.#etcd = etcd;
    const args = [
      ...apiServerFlags((name) => site.path(name), this.url, etcd.url, SERVICE_CIDR),
      `--etcd-cafile=${site.path('ca.crt')}`,
      `--etcd-certfile=${site.path('client.crt')}`,
      `--etcd-keyfile=${site.path('client.key')}`,
      '--anonymous-auth=false',
      ...tuning,
    ];
    this.#daemon = new Daemon(program, args, { logFile: site.path('apiserver.log'), env: serverEnv() });
    this.#connection = site.connect('local API server', this.url);
  }

  get daemons(): Daemon[] {
    return [this.#etcd.daemon, this.#daemon];
  }

  /** Leaves only what a new cluster has. Nothing else may be writing. */
  async empty(signal?: AbortSignal): Promise<void> {
    await this.#etcd.revert();
    // A scheduler's first lists come from the watch caches, which follow etcd a little later.
    const stale = new Map(this.#fresh);
    await this.#daemon.ready(async () => {
      for (const [path, fresh] of stale)
        if ((await this.#uidsIn(`${path}?resourceVersion=0`)) === fresh) stale.delete(path);
      return stale.size === 0;
    }, signal);
  }

  erase(path: string): Promise<void> {
    return this.#etcd.erase(path);
  }

  async stop(): Promise<void> {
    this.#connection.close();
    await Promise.all([this.#daemon.stop(), this.#etcd.stop()]);
  }

  /** Fails until the server has started. Then it remembers what a new cluster holds. */
  async #mark(site: Site): Promise<true> {
    for (const path of READY_PATHS) await this.#connection.ask(path);
    await this.#etcd.mark();
    const client = new KubeClient(site.access(this.url), { side: 'local API server' });
    const { resources } = await client.discover().finally(() => client.close());
    const paths = resources.filter(isWatched).map((resource) => collectionPath(resource, undefined));
    await Promise.all(paths.map(async (path) => this.#fresh.set(path, await this.#uidsIn(path))));
    return true;
  }

  async #uidsIn(path: string): Promise<string> {
    const { items } = JSON.parse(await this.#connection.ask(path)) as { items: { metadata: { uid: string } }[] };
    return String(items.map(({ metadata }) => metadata.uid).sort());
  }
}

/** The groups that a scheduler or admission reads. */
const WATCHED_GROUPS = /^(|apps|policy|(storage|resource|scheduling|node)\.k8s\.io)$/;

const isWatched = ({ group, verbs }: Resource): boolean => WATCHED_GROUPS.test(group) && verbs.includes('watch');
