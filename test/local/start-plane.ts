import { randomUUID } from 'node:crypto';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binariesOfVersion, findBinaries } from '../../lib/simulate/control-plane/binaries.ts';
import { certificateFiles, makeCertificates } from '../../lib/simulate/control-plane/certificates.ts';
import { apiServerFlags, etcdFlags, READY_PATHS, serverEnv } from '../../lib/simulate/control-plane/flags.ts';
import { Daemon, despitePortRaces, freePort } from '../../lib/simulate/control-plane/process.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { Plane, type PlaneInfo, USERS } from './plane.ts';
import { tempDir } from './process.ts';
import { SHOW_PROGRESS } from './tools.ts';
import { writeLogFlags } from './write-log.ts';

export const SOURCE_CIDR = '10.96.0.0/16';
export const TARGET_CIDR = '10.112.0.0/16';

export interface PlaneOptions {
  /** More kube-apiserver flags. A later flag overrides an earlier one. */
  flags?: string[];
  etcdFlags?: string[];
  /** Puts something between the API server and etcd: it takes etcd's address, and gives the one to use. */
  etcdVia?: (url: string) => string;
  serviceCidr?: string;
  /** Another Kubernetes version, such as `1.31`. */
  version?: string;
}

/** A control plane that this process started, and so can also stop, restart and restore. */
export class OwnPlane extends Plane {
  readonly #options: PlaneOptions;
  readonly #peerUrl: string;
  #etcd: Daemon | undefined;
  #apiServer: Daemon | undefined;

  constructor(info: PlaneInfo, peerUrl: string, options: PlaneOptions) {
    super(info);
    this.#peerUrl = peerUrl;
    this.#options = options;
  }

  get pids() {
    return [this.#etcd?.pid, this.#apiServer?.pid].filter((pid) => pid !== undefined);
  }

  #path(name: string) {
    return join(this.info.dir, name);
  }

  #start(server: 'etcd' | 'apiServer', args: string[]) {
    return new Daemon(this.info.binaries[server], args, {
      logFile: this.#path(`${server.toLowerCase()}.log`),
      env: serverEnv(),
    });
  }

  async startEtcd() {
    const flags = etcdFlags((name) => this.#path(name), this.info.etcdUrl, this.#peerUrl);
    this.#etcd = this.#start('etcd', [...flags, ...(this.#options.etcdFlags ?? [])]);
    await this.#etcd.ready(() => this.etcd.contents());
  }

  async startApiServer() {
    const { etcdVia = (url) => url, serviceCidr = TARGET_CIDR, flags = [] } = this.#options;
    const usual = apiServerFlags((name) => this.#path(name), this.url, etcdVia(this.info.etcdUrl), serviceCidr);
    this.#apiServer = this.#start('apiServer', [...usual, ...writeLogFlags(this.info.dir), ...flags]);
    await this.#apiServer.ready(async () => {
      for (const path of READY_PATHS) if ((await this.raw('GET', path)).status !== 200) return false;
      return true;
    });
  }

  async stopApiServer() {
    await this.#apiServer?.stop();
    this.disconnect();
  }

  /** On the same port. It ends all watch history, and starts the count of `requests` again. */
  async restart() {
    await this.stopApiServer();
    await this.startApiServer();
  }

  /** Copies etcd's data, for `restore`. */
  snapshot() {
    const copy = mkdtempSync(this.#path('snapshot-'));
    const pid = this.#etcd?.pid as number;
    process.kill(pid, 'SIGSTOP');
    try {
      cpSync(this.#path('etcd'), copy, { recursive: true });
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    return copy;
  }

  /** Goes back to a snapshot, resourceVersions included. */
  async restore(snapshot: string) {
    await this.#stopServers();
    rmSync(this.#path('etcd'), { recursive: true });
    cpSync(snapshot, this.#path('etcd'), { recursive: true });
    await this.startEtcd();
    await this.startApiServer();
  }

  async #stopServers() {
    await this.stopApiServer();
    await this.#etcd?.stop();
    this.etcd.disconnect();
  }

  async stop() {
    await this.stopComponents();
    await this.#stopServers();
    rmSync(this.info.dir, { recursive: true, force: true });
  }
}

/** Starts a real etcd and kube-apiserver on loopback, with default admission and RBAC. */
export function startPlane(options: PlaneOptions = {}) {
  return despitePortRaces(() => startOnFreePorts(options));
}

async function startOnFreePorts(options: PlaneOptions) {
  const binaries = await (options.version
    ? binariesOfVersion(options.version, SHOW_PROGRESS)
    : findBinaries(SHOW_PROGRESS));
  const dir = tempDir('plane');
  const certificates = await makeCertificates();
  const { ca, client } = certificates;
  const token = randomUUID();
  const users = USERS.map((name) => `${name}-${token},${name},${name},${name}-group\n`);
  const tokens = [`${token},admin,admin,system:masters\n`, ...users].join('');
  for (const [name, text] of [...certificateFiles(certificates), ['tokens.csv', tokens]])
    writeFileSync(join(dir, name), text);

  const address = async () => `127.0.0.1:${await freePort()}`;
  const endpoint = { url: `https://${await address()}`, ca: ca.cert, token };
  const kubeconfig = writeKubeconfig(endpoint, {}, join(dir, 'kubeconfig.yaml'));
  const info = {
    ...endpoint,
    etcdUrl: `http://${await address()}`,
    dir,
    kubeconfig,
    clientCertificate: client,
    binaries,
  };
  const plane = new OwnPlane(info, `http://${await address()}`, options);
  try {
    await plane.startEtcd();
    await plane.startApiServer();
    const fresh = { contents: await plane.etcd.contents(), groupVersions: await plane.groupVersions() };
    writeFileSync(join(dir, 'fresh.json'), JSON.stringify(fresh));
  } catch (error) {
    await plane.stop();
    throw error;
  }
  return plane;
}
