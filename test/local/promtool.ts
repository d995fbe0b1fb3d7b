import { spawnSync } from 'node:child_process';
import { findOnPath, Unavailable } from './tools.mjs';

/** Runs Prometheus' own checker. conda-forge's package lacks it, so it must be on PATH. */
export function promtool(args: string[], input = '') {
  const program = findOnPath('promtool');
  if (!program) throw new Unavailable("promtool is not on PATH; Debian's package prometheus has it");
  const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: 'utf8' });
  return { code: status, output: stdout + stderr };
}
