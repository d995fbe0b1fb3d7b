import { spawnSync } from 'node:child_process';
import { findIn, pathDirs, Unavailable } from '../../lib/simulate/control-plane/cache.ts';

/** Runs Prometheus' own checker. conda-forge's package lacks it, so it must be on PATH. */
export function promtool(args: string[], input = '') {
  const program = findIn(pathDirs(), 'promtool');
  if (!program) throw new Unavailable("promtool is not on PATH; Debian's package prometheus has it");
  const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: 'utf8' });
  return { code: status, output: stdout + stderr };
}
