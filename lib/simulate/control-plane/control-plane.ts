import type { ClusterAccess } from '../../kube/credentials/access.ts';
import type { Key } from '../../kube/objects.ts';
import { ApiServer } from './api-server.ts';
import type { Daemon } from './process.ts';
import { type Candidate, type SchedulerOptions, startScheduler } from './scheduler.ts';
import { Site } from './site.ts';

export interface PlaneOptions {
  /** For a simulation: no Events, and no admission that recorded objects have already passed. */
  isLean?: boolean;
  onProgress?: (text: string) => void;
  signal?: AbortSignal;
}

/** A real etcd, kube-apiserver and kube-scheduler on loopback, for this user alone. Call one method at a time. */
export class ControlPlane {
  readonly #site: Site;
  readonly #options: PlaneOptions;
  #server: ApiServer | undefined;
  #scheduler: Daemon | undefined;
  readonly #died = new AbortController();

  /** An empty cluster of the candidate's version. It has no scheduler until `startScheduler`. */
  static async start(candidate: Candidate, options: PlaneOptions = {}): Promise<ControlPlane> {
    const plane = new ControlPlane(await Site.create(), options);
    try {
      await plane.reset(candidate);
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  private constructor(site: Site, options: PlaneOptions) {
    this.#site = site;
    this.#options = options;
  }

  /** An administrator's. The address changes when `reset` changes the Kubernetes version. */
  get access(): ClusterAccess {
    return this.#site.access(this.#url);
  }

  get kubeconfig(): object {
    return this.#site.kubeconfig(this.#url);
  }

  /** Aborts, with a `SyncError` that gives the cause from its log, when one of the three servers ends by itself. */
  get died(): AbortSignal {
    return this.#died.signal;
  }

  /** Stops the scheduler and empties the cluster. The API server is replaced only if the candidate needs another. */
  async reset({ binaries }: Candidate): Promise<void> {
    const { isLean = false, onProgress } = this.#options;
    await this.stopScheduler();
    if (this.#server?.program === binaries.apiServer) return this.#server.empty(this.#cancelled);
    await this.#server?.stop();
    onProgress?.('Starting etcd and kube-apiserver');
    this.#server = await ApiServer.start(binaries, this.#site, isLean, this.#cancelled);
    for (const { died } of this.#server.daemons) this.#watch(died);
  }

  /** Replaces any that runs. Resolves once the scheduler has read the cluster. */
  async startScheduler(candidate: Candidate, options: Omit<SchedulerOptions, 'signal'> = {}): Promise<void> {
    await this.stopScheduler();
    this.#scheduler = await startScheduler(candidate, this.#site, this.#url, { ...options, signal: this.#cancelled });
    this.#watch(this.#scheduler.died);
  }

  async stopScheduler(): Promise<void> {
    await this.#scheduler?.stop();
    this.#scheduler = undefined;
  }

  /** Deletes a Pod in etcd itself. The API server would first read it, and then write it once more as terminating. */
  erasePod(key: Key): Promise<void> {
    return (this.#server as ApiServer).erase(`pods/${key}`);
  }

  /** Leaves no process or file. */
  async stop(): Promise<void> {
    await Promise.all([this.stopScheduler(), this.#server?.stop()]);
    this.#site.remove();
  }

  get #url(): string {
    return (this.#server as ApiServer).url;
  }

  get #cancelled(): AbortSignal {
    const { signal } = this.#options;
    return signal ? AbortSignal.any([signal, this.died]) : this.died;
  }

  #watch(died: AbortSignal): void {
    died.addEventListener('abort', () => this.#died.abort(died.reason));
  }
}
