import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { unwritable } from '../../base/files.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

// After a SIGKILL only another process can clean up. It waits a moment for the tethers to end the folder's writers.
const JANITOR = 'trap "" INT TERM HUP QUIT; read _; sleep 1; rm -rf -- "$1"';

/** A temporary folder that only this user can open, and that does not outlive this process. */
export class PrivateFolder {
  static readonly #open = new Set<PrivateFolder>();

  readonly #path: string;
  readonly #janitor;

  constructor() {
    try {
      this.#path = mkdtempSync(resolve(tmpdir(), 'kube-syncer-'));
    } catch (error) {
      throw unwritable(`the temporary folder ${tmpdir()}`, error);
    }
    this.#janitor = spawn('/bin/sh', ['-c', JANITOR, 'sh', this.#path], { stdio: ['pipe', 'ignore', 'ignore'] });
    this.#janitor.unref();
    if (PrivateFolder.#open.add(this).size === 1) PrivateFolder.#listen('on');
  }

  path(name: string): string {
    return join(this.#path, name);
  }

  /** Returns the file's path. */
  write(name: string, text: string): string {
    writeFileSync(this.path(name), text, { mode: 0o600 });
    return this.path(name);
  }

  remove(): void {
    rmSync(this.#path, { recursive: true, force: true, maxRetries: 3 });
    this.#janitor.kill('SIGKILL');
    if (PrivateFolder.#open.delete(this) && PrivateFolder.#open.size === 0) PrivateFolder.#listen('off');
  }

  static #listen(how: 'on' | 'off'): void {
    process[how]('exit', PrivateFolder.#removeAll);
    for (const signal of SIGNALS) process[how](signal, exitUnlessHandled);
  }

  static #removeAll(): void {
    for (const folder of PrivateFolder.#open) folder.remove();
  }
}

/** A signal that nobody handles would end the process without its `exit` listeners. */
function exitUnlessHandled(signal: (typeof SIGNALS)[number]): void {
  if (process.listenerCount(signal) === 1) process.exit(128 + constants.signals[signal]);
}
