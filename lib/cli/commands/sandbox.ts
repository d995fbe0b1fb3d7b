import { once } from 'node:events';
import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import {
  CANDIDATE_SYNTAX,
  type Candidate,
  parseCandidates,
  prepareCandidates,
} from '../../simulate/control-plane/candidates.ts';
import { ControlPlane } from '../../simulate/control-plane/control-plane.ts';
import { SandboxFile } from '../../simulate/control-plane/sandbox-file.ts';
import { collect, shellWord, withHelp } from '../flags.ts';
import { print, printJson, warn } from '../output.ts';
import { interruption } from '../terminal.ts';

interface SandboxFlags {
  kubeconfig: string;
  scheduler?: string[];
  json?: boolean;
}

export function define(command: Command): void {
  withHelp(command, {
    description:
      'Runs a real etcd, kube-apiserver and kube-scheduler on loopback until it is stopped, as a target for "run" and ' +
      '"replay". The kubeconfig appears when the cluster is ready. Nothing is kept afterwards.',
    examples: [
      [
        'Start an empty cluster whose scheduler packs Nodes',
        'sandbox --scheduler most-allocated --kubeconfig sim.yaml',
      ],
      ["In another terminal, copy production's load into it", 'run --source prod.yaml --target sim.yaml'],
    ],
    footer: `${CANDIDATE_SYNTAX}

Exit codes:
  0  stopped by Ctrl-C or SIGTERM
  2  a usage error, a bad scheduler config, or a server that ended by itself`,
  })
    .requiredOption('--kubeconfig <file>', "a new file, for the cluster's kubeconfig")
    .option('--scheduler <scheduler>', 'the scheduler to run (default: default)', collect)
    .action(sandbox);
}

async function sandbox(flags: SandboxFlags): Promise<void> {
  const { scheduler = ['default'] } = flags;
  if (scheduler.length > 1) {
    const remedy = 'start a sandbox for each, or compare them with "kube-syncer simulate"';
    throw new SyncError({ object: '--scheduler', cause: 'a sandbox runs one scheduler', remedy });
  }
  const specs = await parseCandidates(scheduler);
  const file = new SandboxFile(flags.kubeconfig);
  await file.check();
  const signal = interruption();
  const options = { signal, onProgress: warn };
  let plane: ControlPlane | undefined;
  try {
    const [candidate] = (await prepareCandidates(specs, options)) as [Candidate];
    plane = await ControlPlane.start(candidate, options);
    await plane.startScheduler(candidate);
    await file.write(plane.kubeconfig);
    announce(plane.access.endpoint, candidate, flags);
    const ended = AbortSignal.any([signal, plane.died]);
    if (!ended.aborted) await once(ended, 'abort');
    ended.throwIfAborted();
  } catch (error) {
    // A Ctrl-C reaches the servers too, so their end is no failure then.
    if (!signal.aborted) throw error;
  } finally {
    await plane?.stop();
    file.remove();
  }
}

function announce(server: string, { name, version }: Candidate, { kubeconfig, json }: SandboxFlags): void {
  if (json) printJson({ type: 'ready', kubeconfig, server, scheduler: name, version }, { line: true });
  else {
    print(
      `Ready at ${server}, with the scheduler ${name}${version ? ` (${version})` : ''}. Ctrl-C stops it. To fill it:`,
      `  kube-syncer run --source YOUR-KUBECONFIG --target ${shellWord(kubeconfig)}`,
    );
  }
}
