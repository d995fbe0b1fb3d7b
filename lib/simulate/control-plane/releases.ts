// Programs from the Kubernetes project's own releases, for a machine that has no micromamba.
import { createHash } from 'node:crypto';
import { createWriteStream, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { cacheDir, INSTALL_LIMIT_MS, type InstallOptions, installOnce } from './cache.ts';
import { causeIn, runToEnd } from './process.ts';

export const PLATFORM = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;

export interface Release {
  name: string;
  url: string;
  /** Where the archive holds the programs. */
  folder: string;
  programs: string[];
  sha512: Record<string, string>;
}

export const RELEASES: Record<'envtest' | 'server', Release> = {
  // The checksums are published in envtest-releases.yaml of kubernetes-sigs/controller-tools.
  envtest: {
    name: 'envtest-v1.34.1',
    url: `https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/envtest-v1.34.1-${PLATFORM}.tar.gz`,
    folder: 'controller-tools/envtest',
    programs: ['etcd', 'kube-apiserver', 'kubectl'],
    sha512: {
      'linux-amd64':
        'c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd',
      'linux-arm64':
        'bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903',
      'darwin-amd64':
        'd9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0',
      'darwin-arm64':
        '43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809',
    },
  },
  // The checksums are published in CHANGELOG/CHANGELOG-1.34.md of kubernetes/kubernetes. There is no build for macOS.
  server: {
    name: 'kubernetes-server-v1.34.3',
    url: `https://dl.k8s.io/v1.34.3/kubernetes-server-${PLATFORM}.tar.gz`,
    folder: 'kubernetes/server/bin',
    programs: ['kube-scheduler', 'kube-controller-manager'],
    sha512: {
      'linux-amd64':
        '6dacc62cf3def4873c680bd308fa88eb0ee857e4ca4e19723921172f7e6d4f7f774ea7742d59fa051807856896affb4fe86e55fc2612e2c3f729e5e10cde3200',
      'linux-arm64':
        '788e89509219b22e08ec436bc4ba39ccf47237b78253bdb26b1d2287c22d2edabacb8f2102d657fd259e3c7d2d2b671ba33ca60383beabd480873bcc30773d7b',
    },
  },
};

const PROGRESS_BYTES = 50 * 2 ** 20;

export const releaseDir = ({ name }: Release, env = process.env): string => join(cacheDir(env), name);

/** Puts a release's programs in the cache. Nothing is unpacked unless the archive has its pinned checksum. */
export async function installRelease(release: Release, options: InstallOptions): Promise<void> {
  const { name, url, folder, programs, sha512 } = release;
  if (!sha512[PLATFORM]) throw new Error(`${name} has no build for ${PLATFORM}`);
  const dir = releaseDir(release, options.env);
  const install = async (): Promise<void> => {
    options.onProgress?.(`Downloading ${url} into ${dir}`);
    mkdirSync(dir);
    const archive = join(dir, 'archive.tar.gz');
    const checksum = await download(url, archive, options).catch((error) => {
      throw new Error(`${url}: ${error.cause?.code ?? error.message}`);
    });
    if (checksum !== sha512[PLATFORM]) throw new Error(`${url} does not match its pinned SHA-512 checksum`);
    const members = programs.map((program) => `${folder}/${program}`);
    const args = ['-xzf', archive, '-C', dir, `--strip-components=${folder.split('/').length}`, ...members];
    const { code, output } = await runToEnd('tar', args, { signal: options.signal });
    if (code !== 0) throw new Error(`${name} could not be unpacked (${causeIn(output)})`);
    rmSync(archive);
  };
  await installOnce(dir, install, options);
}

/** Returns the file's SHA-512. */
async function download(url: string, file: string, { signal, onProgress }: InstallOptions): Promise<string> {
  const limit = AbortSignal.timeout(INSTALL_LIMIT_MS);
  const { ok, status, body } = await fetch(url, { signal: signal ? AbortSignal.any([signal, limit]) : limit });
  if (!ok || !body) throw new Error(`HTTP ${status}`);
  const hash = createHash('sha512');
  let bytes = 0;
  async function* measure(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      bytes += chunk.length;
      if (bytes % PROGRESS_BYTES < chunk.length) onProgress?.(`Downloaded ${Math.floor(bytes / 2 ** 20)} MiB`);
      yield chunk;
    }
  }
  await pipeline(body, measure, createWriteStream(file));
  return hash.digest('hex');
}
