import { lstatSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { SyncError } from '../../base/errors.ts';
import { unreadablePath, unwritable } from '../../base/files.ts';
import { isFreePort } from './process.ts';

const HEADER = '# Written by "kube-syncer sandbox", which removes it when it stops.\n';

/** The kubeconfig that a sandbox hands out. It never replaces or removes a file of anyone else's. */
export class SandboxFile {
  #text: string | undefined;

  constructor(private readonly path: string) {}

  /** Fails where `write` would. */
  async check(): Promise<void> {
    await this.#refuseOthers();
    rmSync(this.#draft(''));
  }

  /** The file appears whole, so a script can wait for it. */
  async write(kubeconfig: object): Promise<void> {
    await this.#refuseOthers();
    this.#text = HEADER + stringify(kubeconfig);
    renameSync(this.#draft(this.#text), this.path);
    process.once('exit', () => this.remove());
  }

  /** A file that has been edited may hold other clusters by now, and stays. */
  remove(): void {
    if (this.#text !== undefined && this.#read() === this.#text) rmSync(this.path);
  }

  #draft(text: string): string {
    const draft = `${this.path}.${process.pid}.draft`;
    try {
      writeFileSync(draft, text, { mode: 0o600, flag: 'wx' });
      return draft;
    } catch (error) {
      throw unwritable(this.path, error);
    }
  }

  /** Empty where there is no file; undefined for a folder, a link or a device. */
  #read(): string | undefined {
    try {
      const stats = lstatSync(this.path, { throwIfNoEntry: false });
      if (!stats) return '';
      return stats.isFile() ? readFileSync(this.path, 'utf8') : undefined;
    } catch (error) {
      throw unreadablePath(this.path, error);
    }
  }

  async #refuseOthers(): Promise<void> {
    const text = this.#read();
    if (text === '') return;
    // A sandbox that was killed leaves its file behind.
    const [server, ...others] = text?.startsWith(HEADER)
      ? text.matchAll(/\bserver: (?:https:\/\/127\.0\.0\.1:(\d+))?/g)
      : [];
    const port = others.length === 0 ? server?.[1] : undefined;
    if (port && (await isFreePort(Number(port)))) return;
    throw new SyncError({
      object: this.path,
      cause: port
        ? 'another sandbox is running with this kubeconfig'
        : 'it exists, and a sandbox never overwrites a file',
      remedy: 'name a new file',
    });
  }
}
