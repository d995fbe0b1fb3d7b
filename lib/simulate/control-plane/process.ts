import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock } from '../../base/clock.ts';
import { messageOf, SyncError } from '../../base/errors.ts';

type Stdio = 'pipe' | 'ipc' | 'ignore' | 'inherit' | number;

const READY_LIMIT_MS = 120_000;
const MOST_PORT_TRIES = 5;
const KEPT_LINES = 1000;

const children = new Set<ChildProcess>();

process.prependOnceListener('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

// The program takes the shell's place. A watcher kills it when our end of its stdin closes, as it does however we die.
// The watcher kills the program's children too, since a scheduler may be a script that starts the real one.
const TETHER = `
end() { set -- "$1" $(pgrep -P "$1"); kill -9 "$1"; shift; for child; do end "$child"; done; }
exec 9<&0
( (trap "" INT TERM HUP; read _ <&9; end $$) >/dev/null 2>&1 & )
exec "$@" 9<&- </dev/null`;

/** Starts a program that cannot outlive this process. `stdio` describes its descriptors from 1 on. */
export function spawnTethered(program: string, args: string[], stdio: Stdio[], options: SpawnOptions = {}) {
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', program, ...args], { ...options, stdio: ['pipe', ...stdio] });
  children.add(child);
  return child.once('exit', () => children.delete(child));
}

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Runs a program to its end, and gives all that it printed. Its `code` is null if it was killed or took too long. */
export async function runToEnd(program: string, args: string[], options: RunOptions = {}) {
  const { env, timeoutMs = READY_LIMIT_MS, signal } = options;
  signal?.throwIfAborted();
  const child = spawnTethered(program, args, ['pipe', 'pipe'], { env });
  const chunks: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => chunks.push(chunk));
  const ended = new AbortController();
  const cancelled = AbortSignal.any([ended.signal, ...(signal ? [signal] : [])]);
  void systemClock.sleep(timeoutMs, cancelled).then(() => child.stdin?.destroy());
  const [code] = await once(child, 'close').finally(() => ended.abort());
  signal?.throwIfAborted();
  return { code: code as number | null, output: Buffer.concat(chunks).toString() };
}

/** The line of a Go program's log that says why it stopped: its panic or fatal error, or else the last. */
export function causeIn(log: string): string {
  const lines = log.split('\n').filter((line) => line.trim() !== '');
  const fatal = lines.findLast((line) => /^(panic|fatal error|Error):|^F\d{4} |"command failed"/.test(line));
  const line = (fatal ?? lines.at(-1) ?? '').replace(/^[IWEF]\d{4} .*?\] /, '');
  const quoted = /^"command failed" err="(.*)"$/.exec(line)?.[1];
  return (quoted?.replace(/\\(["\\])/g, '$1') ?? line).slice(0, 1000);
}

class PortTaken extends SyncError {}

export interface DaemonOptions {
  logFile: string;
  env?: NodeJS.ProcessEnv;
  /** For messages; by default the program's file name. */
  label?: string;
  /** Takes each line of standard error as it comes. Only the last ones are then kept, for the cause of a failure. */
  onLog?: (line: string) => void;
}

/** A server that cannot outlive this process. */
export class Daemon {
  readonly #child: ChildProcess;
  readonly #logFile: string;
  readonly #label: string;
  readonly #exited: Promise<void>;
  readonly #died = new AbortController();
  readonly #lastLines: string[] = [];
  #isStopping = false;

  constructor(program: string, args: string[], { logFile, env, onLog, label = basename(program) }: DaemonOptions) {
    this.#logFile = logFile;
    this.#label = label;
    const log = openSync(logFile, 'w');
    this.#child = spawnTethered(program, args, [log, onLog ? 'pipe' : log], { env });
    closeSync(log);
    const { stderr } = this.#child;
    const lines =
      stderr &&
      createInterface(stderr).on('line', (line) => {
        if (this.#lastLines.push(line) === 2 * KEPT_LINES) this.#lastLines.splice(0, KEPT_LINES);
        onLog?.(line);
      });
    const logEnded = lines && once(lines, 'close');
    this.#exited = once(this.#child, 'exit').then(async ([code, signal]) => {
      // A child of the program's may keep the pipe open.
      if (!this.#isStopping) await Promise.race([logEnded, sleep(1000, undefined, { ref: false })]);
      stderr?.destroy();
      if (this.#isStopping) return;
      const how = signal ? `it was killed by ${signal}` : `it exited with code ${code}`;
      // What a killed program logged last is not why it ended.
      this.#died.abort(signal === 'SIGKILL' ? this.#killed(how) : this.#failure(how));
    });
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  /** Aborts, with the cause, if the program ends other than by `stop`. */
  get died(): AbortSignal {
    return this.#died.signal;
  }

  log(): string {
    return readFileSync(this.#logFile, 'utf8') + this.#lastLines.join('\n');
  }

  /** Asks `isReady` until it gives something true. The program is stopped if that never happens. */
  async ready(isReady: () => unknown, signal?: AbortSignal): Promise<void> {
    const deadline = Date.now() + READY_LIMIT_MS;
    let lastAnswer = '';
    try {
      for (;;) {
        const answer = await (async () => isReady())().catch((error: unknown) => {
          lastAnswer = ` (${messageOf(error)})`;
        });
        signal?.throwIfAborted();
        this.died.throwIfAborted();
        if (answer) return;
        if (Date.now() > deadline) throw this.#failure(`it did not become ready in two minutes${lastAnswer}`);
        await systemClock.sleep(50, signal);
      }
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    // A wrapper's children are found through their parent, so the tether kills them together.
    this.#child.stdin?.destroy();
    await this.#exited;
  }

  #killed(cause: string): SyncError {
    return new SyncError({ object: this.#label, cause, remedy: 'check whether this machine ran out of memory' });
  }

  #failure(what: string): SyncError {
    const logged = causeIn(this.log());
    const problem = { object: this.#label, cause: logged ? `${what}: ${logged}` : what };
    return new (logged.includes('address already in use') ? PortTaken : SyncError)(problem);
  }
}

export function isFreePort(port: number): Promise<boolean> {
  const server = createServer();
  return new Promise((resolve, reject) => {
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(false) : reject(error),
    );
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/** A free port below the range that the kernel gives to outgoing connections, so that it stays free across a restart. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    if (await isFreePort(port)) return port;
  }
}

/** Another program may take a free port before ours binds it. `start` is then called again, to choose another. */
export async function despitePortRaces<T>(start: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await start();
    } catch (error) {
      if (!(error instanceof PortTaken) || tries === MOST_PORT_TRIES) throw error;
    }
  }
}
