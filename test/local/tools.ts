// Programs that only the tests need. One that cannot be had fails with `Unavailable`, which skips the test by name.
import { join } from 'node:path';
import {
  findIn,
  installFromConda,
  isExecutable,
  pathDirs,
  Unavailable,
} from '../../lib/simulate/control-plane/cache.ts';
import { RELEASES, releaseDir } from '../../lib/simulate/control-plane/releases.ts';

export const SHOW_PROGRESS = { onProgress: (text: string) => console.error(text) };

/** Installs conda-forge packages, such as `['nodejs=24']`, into the per-user cache, and returns their `bin` folder. */
export function condaTool(packages: string[], env = process.env) {
  return installFromConda(packages, { ...SHOW_PROGRESS, env });
}

/** A kubectl of the control plane's minor version or later. One on PATH may be years older, so it is not used. */
export async function findKubectl(env = process.env, releases = RELEASES) {
  const assets = [env.KUBEBUILDER_ASSETS ?? '', releaseDir(releases.envtest, env)].filter(Boolean);
  return findIn(assets, 'kubectl') ?? join(await condaTool(['kubernetes-client'], env), 'kubectl');
}

/** This process's Node if it has that major version, and otherwise conda-forge's. */
export async function findNode(major: number) {
  if (process.versions.node.startsWith(`${major}.`)) return process.execPath;
  return join(await condaTool([`nodejs=${major}`]), 'node');
}

export function findBrowser() {
  const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) => findIn(pathDirs(), name) ?? []);
  const found = [...onPath, '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'].find(isExecutable);
  if (!found) throw new Unavailable('there is no Chromium or Chrome on PATH');
  return found;
}
