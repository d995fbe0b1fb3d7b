import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Binaries } from '../../lib/simulate/control-plane/binaries.ts';
import { Unavailable } from '../../lib/simulate/control-plane/cache.ts';
import type { KeyPair } from '../../lib/simulate/control-plane/certificates.ts';
import { Api, type Json } from './api.ts';
import { Etcd } from './etcd.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { type Daemon, startDaemon, tempDir } from './process.ts';
import { parseRequestCounts, type RequestCount } from './request-counts.ts';
import { eventually } from './wait.ts';
import { WriteLog } from './write-log.ts';

/** Users that can sign in and have no rights until a test binds some. Each is in the group `NAME-group`. */
export const USERS = ['alice', 'bob', 'carol'] as const;

export const DEFAULT_CONTROLLERS = ['deployment', 'replicaset', 'serviceaccount', 'garbagecollector'];

/** All that another process needs to use a running control plane. */
export interface PlaneInfo {
  url: string;
  ca: string;
  token: string;
  etcdUrl: string;
  dir: string;
  kubeconfig: string;
  clientCertificate: KeyPair;
  binaries: Binaries;
}

/** An administrator's client for a real control plane, with what tests do to one. */
export class Plane extends Api {
  readonly info: PlaneInfo;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly etcd: Etcd;
  readonly #writeLog: WriteLog;
  readonly #components: Daemon[] = [];

  constructor(info: PlaneInfo) {
    super(info);
    this.info = info;
    this.kubeconfig = info.kubeconfig;
    this.etcd = new Etcd(info.etcdUrl);
    this.#writeLog = new WriteLog(info.dir);
  }

  user(name: (typeof USERS)[number]) {
    const endpoint = { url: this.url, ca: this.ca, token: `${name}-${this.token}` };
    return { name, group: `${name}-group`, ...endpoint, kubeconfig: writeKubeconfig(endpoint), api: new Api(endpoint) };
  }

  /** Stops the scheduler and controllers, and puts back the objects of a fresh cluster. UIDs of those stay. */
  async reset() {
    await this.stopComponents();
    this.disconnect();
    const fresh = JSON.parse(readFileSync(join(this.info.dir, 'fresh.json'), 'utf8'));
    await eventually(
      async () => {
        // The API server reacts to some of these writes with its own, so go on until nothing is left to revert.
        if ((await this.etcd.revertTo(fresh.contents)).length > 0) return false;
        return String(await this.groupVersions()) === String(fresh.groupVersions);
      },
      { everyMs: 10 },
    );
  }

  async groupVersions(): Promise<string[]> {
    const { groups } = await this.get('/apis');
    return groups.flatMap((group: Json) => group.versions.map((each: Json) => each.groupVersion)).sort();
  }

  /** Creates a Node without the not-ready taint, which admission adds and only a controller would lift. */
  async createNode(node: Json) {
    return this.patch(await this.create(node), { spec: { taints: node.spec?.taints ?? null } });
  }

  /** Creates a CustomResourceDefinition, and waits until discovery has it. */
  async createCrd(crd: Json) {
    const created = await this.create(crd);
    const { group, versions, names } = crd.spec;
    const groupVersion = `${group}/${versions[0].name}`;
    await eventually(async () => {
      await this.get(`/apis/${groupVersion}/${names.plural}`);
      await this.collectionOf({ apiVersion: groupVersion, kind: names.kind, metadata: {} });
      return (await this.groupVersions()).includes(groupVersion);
    });
    return created;
  }

  /** From `apiserver_request_total`, so the test's own requests count, and the server's too. */
  async requests(filter: Partial<RequestCount> = {}) {
    return parseRequestCounts((await this.raw('GET', '/metrics')).text)
      .filter((row) => Object.entries(filter).every(([name, value]) => row[name as keyof RequestCount] === value))
      .reduce((sum, { count }) => sum + count, 0);
  }

  /** The writes of every client so far, the test included. */
  async writes({ resource }: { resource?: string } = {}) {
    return this.#writeLog.count(resource);
  }

  /** `config` is merged into a KubeSchedulerConfiguration. It runs until `stop()` or the next `reset()`. */
  async startScheduler(config: Json = {}) {
    const file = join(tempDir('scheduler'), 'config.json');
    const base = {
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: this.kubeconfig, qps: 500, burst: 1000 },
      leaderElection: { leaderElect: false },
    };
    writeFileSync(file, JSON.stringify({ ...base, ...config }));
    return this.#startComponent('scheduler', [`--config=${file}`], /Starting Kubernetes Scheduler/);
  }

  /** Runs until `stop()` or the next `reset()`. */
  async startControllers(controllers = DEFAULT_CONTROLLERS, flags: string[] = []) {
    const args = [
      `--kubeconfig=${this.kubeconfig}`,
      `--controllers=${controllers.join(',')}`,
      `--root-ca-file=${join(this.info.dir, 'ca.crt')}`,
      `--service-account-private-key-file=${join(this.info.dir, 'ca.key')}`,
      '--leader-elect=false',
      '--kube-api-qps=500',
      '--kube-api-burst=1000',
    ];
    return this.#startComponent('controllerManager', [...args, ...flags], /"Starting"|Started controller/);
  }

  async #startComponent(name: 'scheduler' | 'controllerManager', args: string[], started: RegExp) {
    const program = this.info.binaries[name];
    if (!program)
      throw new Unavailable(`there is no ${name} beside ${this.info.binaries.apiServer} (see docs/development.md)`);
    const daemon = startDaemon(program, ['--secure-port=0', ...args], join(tempDir(name), 'log'));
    this.#components.push(daemon);
    await daemon.ready(() => started.test(daemon.log()));
    return daemon;
  }

  async stopComponents() {
    await Promise.all(this.#components.splice(0).map((daemon) => daemon.stop()));
  }
}
