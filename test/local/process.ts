import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Daemon } from '../../lib/simulate/control-plane/process.ts';

export { freePort, spawnTethered } from '../../lib/simulate/control-plane/process.ts';
export type { Daemon };

const scratchDirs: string[] = [];

process.once('exit', () => {
  for (const dir of scratchDirs) rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
});

/** Starts a server that cannot outlive this process. `env` is added to this process's. */
export function startDaemon(program: string, args: string[], logFile: string, env: NodeJS.ProcessEnv = {}) {
  return new Daemon(program, args, { logFile, env: { ...process.env, ...env } });
}

/** A new folder, removed when the test run (or else this process) ends. */
export function tempDir(name = 'tmp') {
  const runDir = process.env.KUBE_SYNCER_TEST_DIR;
  const dir = mkdtempSync(runDir ? join(runDir, `${name}-`) : join(tmpdir(), `kube-syncer-${name}-`));
  if (!runDir) scratchDirs.push(dir);
  return dir;
}
