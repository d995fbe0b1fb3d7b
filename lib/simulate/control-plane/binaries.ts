import { join } from 'node:path';
import { messageOf, SyncError } from '../../base/errors.ts';
import { condaDir, findIn, type InstallOptions, installFromConda, isInstalled, pathDirs } from './cache.ts';
import { installRelease, RELEASES, releaseDir } from './releases.ts';

const KUBERNETES_VERSION = '1.34.3';

export interface Binaries {
  etcd: string;
  apiServer: string;
  scheduler?: string;
  controllerManager?: string;
}

export interface FindOptions extends InstallOptions {
  /** Fails where there is no scheduler. Otherwise etcd and an API server are enough. */
  needsScheduler?: boolean;
  releases?: typeof RELEASES;
}

const packagesOf = (version: string): string[] => [`kubernetes-server=${version}`, 'etcd'];

function binariesIn(dirs: string[]): Binaries | undefined {
  const [etcd, apiServer] = [findIn(dirs, 'etcd'), findIn(dirs, 'kube-apiserver')];
  if (!etcd || !apiServer) return undefined;
  const [scheduler, controllerManager] = [findIn(dirs, 'kube-scheduler'), findIn(dirs, 'kube-controller-manager')];
  return { etcd, apiServer, scheduler, controllerManager };
}

/** Another Kubernetes version, such as `1.31`, from conda-forge. */
export async function binariesOfVersion(version: string, options: InstallOptions = {}): Promise<Binaries> {
  const dir = await installFromConda(packagesOf(version), options);
  const binaries = binariesIn([dir]);
  if (binaries) return binaries;
  throw new SyncError({ object: dir, cause: 'it lacks etcd or kube-apiserver', remedy: 'delete the folder above it' });
}

/** Looks in KUBEBUILDER_ASSETS, on PATH and in the cache. Then it installs: from conda-forge, or Kubernetes' releases. */
export async function findBinaries(options: FindOptions = {}): Promise<Binaries> {
  const { env = process.env, releases = RELEASES, needsScheduler, signal } = options;
  if (process.platform === 'win32') {
    throw new SyncError({ object: 'Windows', cause: 'Kubernetes has no control plane for it', remedy: 'use WSL' });
  }
  const downloaded = (): string[] =>
    Object.values(releases)
      .map((release) => releaseDir(release, env))
      .filter(isInstalled);
  const conda = condaDir(packagesOf(KUBERNETES_VERSION), env);
  const given = [...(env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : []), ...pathDirs(env)];
  const present = [given, isInstalled(conda) ? [join(conda, 'bin')] : [], downloaded()]
    .map(binariesIn)
    .find((binaries) => (needsScheduler ? binaries?.scheduler : binaries));
  if (present) return present;

  const failures: string[] = [];
  const attempt = <T>(installing: Promise<T>): Promise<T | undefined> =>
    installing.catch((error: unknown) => {
      signal?.throwIfAborted();
      failures.push(messageOf(error).trim());
      return undefined;
    });
  const fromConda = await attempt(binariesOfVersion(KUBERNETES_VERSION, options));
  if (fromConda) return fromConda;
  await attempt(installRelease(releases.envtest, options));
  if (!binariesIn(downloaded())) throw notToBeHad('etcd and kube-apiserver', failures);
  await attempt(installRelease(releases.server, options));
  const binaries = binariesIn(downloaded()) as Binaries;
  if (binaries.scheduler) return binaries;
  if (needsScheduler) throw notToBeHad('kube-scheduler', failures);
  options.onProgress?.(`Going on without a scheduler or controllers: ${failures.join('; ')}`);
  return binaries;
}

function notToBeHad(object: string, failures: string[]): SyncError {
  return new SyncError({
    object,
    cause: `not found in KUBEBUILDER_ASSETS, on PATH or in the cache, and could not be installed (${failures.join('; ')})`,
    remedy:
      'install micromamba (https://mamba.readthedocs.io) and run this again, or put etcd, kube-apiserver and ' +
      'kube-scheduler in one folder and name it in KUBEBUILDER_ASSETS',
  });
}
