import { accessSync, constants, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { causeIn, runToEnd } from './process.ts';

export const INSTALL_LIMIT_MS = 30 * 60_000;

export interface InstallOptions {
  env?: NodeJS.ProcessEnv;
  /** Told of each long step. */
  onProgress?: (text: string) => void;
  signal?: AbortSignal;
}

/** A program cannot be had on this machine. */
export class Unavailable extends Error {
  override name = 'Unavailable';
}

export function cacheDir(env = process.env): string {
  return resolve(env.KUBE_SYNCER_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'kube-syncer'));
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function pathDirs(env = process.env): string[] {
  return (env.PATH ?? '').split(delimiter).filter(Boolean);
}

export function findIn(dirs: string[], program: string): string | undefined {
  return dirs.map((dir) => resolve(dir, program)).find(isExecutable);
}

export function isInstalled(dir: string): boolean {
  return existsSync(join(dir, '.installed'));
}

/** Fills `dir` once, however many processes ask. What an interrupted install left behind is discarded. */
export async function installOnce(dir: string, install: () => Promise<void>, options: InstallOptions = {}) {
  if (isInstalled(dir)) return;
  const lock = `${dir}.lock`;
  mkdirSync(dirname(dir), { recursive: true });
  for (let waits = 0; !tryLock(lock); waits++) {
    if (waits === 1) options.onProgress?.(`Waiting for another process to install into ${dir}`);
    await sleep(250);
    options.signal?.throwIfAborted();
  }
  try {
    if (isInstalled(dir)) return;
    rmSync(dir, { recursive: true, force: true });
    await install();
    writeFileSync(join(dir, '.installed'), '');
  } catch (error) {
    rmSync(dir, { recursive: true, force: true });
    throw error;
  } finally {
    rmSync(lock, { force: true });
  }
}

function tryLock(lock: string): boolean {
  try {
    writeFileSync(lock, String(process.pid), { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    if (isAbandoned(lock)) rmSync(lock, { force: true });
    return false;
  }
}

function isAbandoned(lock: string): boolean {
  try {
    if (Date.now() - statSync(lock).mtimeMs > INSTALL_LIMIT_MS) return true;
    process.kill(Number(readFileSync(lock, 'utf8')) || process.pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

export function condaDir(packages: string[], env = process.env): string {
  return join(cacheDir(env), packages.join('+').replace(/[^\w.+]+/g, '-'));
}

/** Installs conda-forge packages, such as `['etcd']`, into the per-user cache, and returns their `bin` folder. */
export async function installFromConda(packages: string[], options: InstallOptions = {}): Promise<string> {
  const { env = process.env, onProgress, signal } = options;
  const dir = condaDir(packages, env);
  const names = packages.join(' ');
  const install = async (): Promise<void> => {
    const micromamba = findIn(pathDirs(env), 'micromamba');
    if (!micromamba) throw new Unavailable(`micromamba is not on PATH to install ${names}`);
    onProgress?.(`Installing ${names} from conda-forge into ${dir}`);
    const args = ['create', '--yes', '--prefix', dir, '--override-channels', '-c', 'conda-forge'];
    const run = { env, timeoutMs: INSTALL_LIMIT_MS, signal };
    const { code, output } = await runToEnd(micromamba, [...args, ...packages], run);
    if (code === 0) return;
    const cause = /does not exist/.test(output) ? 'conda-forge has no such version' : causeIn(output).trim();
    throw new Unavailable(`micromamba could not install ${names} (${cause})`);
  };
  await installOnce(dir, install, options);
  return join(dir, 'bin');
}
