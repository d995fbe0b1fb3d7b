import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { findBinaries } from '../../../lib/simulate/control-plane/binaries.ts';
import { Unavailable } from '../../../lib/simulate/control-plane/cache.ts';
import { Api, eventually, startCli, tempDir } from '../../local/index.ts';

export async function realScheduler() {
  const { scheduler } = await findBinaries();
  if (!scheduler) throw new Unavailable('there is no scheduler (see docs/development.md)');
  return scheduler;
}

export function script(name: string, text: string) {
  const path = join(tempDir(), name);
  writeFileSync(path, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

/** The processes whose command line names something in `dir`. */
export function processesUsing(dir: string) {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,args='], { encoding: 'utf8' }).split('\n');
  return lines.filter((line) => line.includes(dir)).map((args) => ({ pid: Number.parseInt(args, 10), args }));
}

/** For a command that has ended. Its files are gone by then, but a process that it killed may take a moment more. */
export async function expectNothingLeftIn(temp: string) {
  expect(readdirSync(temp)).toEqual([]);
  await eventually(() => expect(processesUsing(temp)).toEqual([]));
}

/** Starts `sandbox` with a temporary folder of its own. */
export async function launch(args: string[] = [], cwd = tempDir()) {
  await realScheduler();
  const temp = tempDir();
  const cli = await startCli(['sandbox', '--kubeconfig', 'sim.yaml', ...args], { cwd, env: { TMPDIR: temp } });
  return { cli, temp, kubeconfig: join(cwd, 'sim.yaml') };
}

export async function startSandbox(args?: string[], cwd?: string) {
  const { cli, temp, kubeconfig } = await launch(args, cwd);
  await eventually(() => cli.stdout !== '' || cli.child.exitCode !== null, { timeoutMs: 120_000 });
  if (cli.child.exitCode !== null) throw new Error(cli.stderr);
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
  const { server, 'certificate-authority-data': authority } = clusters[0].cluster;
  const api = new Api({ url: server, ca: Buffer.from(authority, 'base64').toString(), token: users[0].user.token });
  return { cli, temp, kubeconfig, api };
}
