import { spawn } from 'node:child_process';
import { onTestFinished } from 'vitest';
import { tempDir } from './process.ts';
import { askBroker } from './shared.ts';

export interface CliOptions {
  /** A new, empty folder by default. */
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  stdin?: string | Buffer;
}

/** The path of the command line's entry point, built as it ships, once for the run. */
export const cliPath = (): Promise<string> => askBroker('/cli');

/** Starts `kube-syncer ARGS`. `stdout` and `stderr` grow as it runs. It is killed when the test ends. */
export async function startCli(args: string[], { cwd = tempDir('cwd'), env, stdin }: CliOptions = {}) {
  const child = spawn(process.execPath, [await cliPath(), ...args], { cwd, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.on('error', () => {}).end(stdin);
  const exited = new Promise<{ code: number | null; signal: string | null; stdout: string; stderr: string }>(
    (resolve) => {
      child.once('close', (code, signal) => resolve({ code, signal, stdout: cli.stdout, stderr: cli.stderr }));
    },
  );
  const cli = { child, cwd, stdout: '', stderr: '', exited, kill: (signal: NodeJS.Signals) => child.kill(signal) };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      cli[stream] += text;
    });
  }
  return cli;
}

export async function runCli(args: string[], options?: CliOptions) {
  return (await startCli(args, options)).exited;
}
