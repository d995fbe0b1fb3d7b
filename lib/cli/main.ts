#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { unwritable } from '../base/files.ts';
import { problemsOf, reportFailure } from './failure.ts';
import { EXIT, exitWith, printJson } from './output.ts';

/** In the order of --help. Only the command that is named is loaded, so a start pays for no other's imports. */
const COMMANDS: [usage: string, summary: string, load: () => Promise<{ define(command: Command): void }>][] = [
  ['init', 'Write a commented config from your kubeconfig', () => import('./commands/init.ts')],
  ['rbac', 'Print the least RBAC for a config', () => import('./commands/rbac.ts')],
  ['manifests', 'Print what runs a config in a cluster', () => import('./commands/manifests.ts')],
  ['doctor', 'Check a set-up, and report every problem', () => import('./commands/doctor.ts')],
  ['diff', 'Show what a run would change', () => import('./commands/diff.ts')],
  [
    'explain <kind/name>',
    'Say whether and why an object is copied, and what each rule changes',
    () => import('./commands/explain.ts'),
  ],
  ['run', 'Sync until stopped, or once', () => import('./commands/run.ts')],
  ['status', 'Show staleness, parked objects and held deletes', () => import('./commands/status.ts')],
  ['pause', 'Stop writing until resumed', () => import('./commands/pause.ts')],
  ['resume', 'Go on after a pause', () => import('./commands/resume.ts')],
  ['resync', 'List everything again, and accept a new source or target', () => import('./commands/resync.ts')],
  ['approve <digest>', 'Release deletes that the guard holds', () => import('./commands/approve.ts')],
  ['readiness', 'Say whether a standby would take over now', () => import('./commands/readiness.ts')],
  ['promote', 'Make a standby take over', () => import('./commands/promote.ts')],
  [
    'failback',
    'Print the config of the sync that goes back to the old cluster',
    () => import('./commands/failback.ts'),
  ],
  ['remove', "Delete a sync's copies and its state", () => import('./commands/remove.ts')],
  [
    'simulate <input>',
    'Try schedulers or Nodes on a recording, a dump or a cluster',
    () => import('./commands/simulate.ts'),
  ],
  ['sandbox', 'Run a local cluster with a scheduler, as a target', () => import('./commands/sandbox.ts')],
  ['record <file>', 'Journal the source, for replay', () => import('./commands/record.ts')],
  ['replay <file>', 'Play a recording into the target', () => import('./commands/replay.ts')],
  [
    'history <recording> [kind/name]',
    'List what changed in a recording, and when',
    () => import('./commands/history.ts'),
  ],
  [
    'export [recording] [kind/name]',
    "Print objects as they were at a time, or from a standby's copies, for kubectl apply",
    () => import('./commands/export.ts'),
  ],
  [
    'compare',
    "Compare the target's placements with the source's, or another target's",
    () => import('./commands/compare.ts'),
  ],
];

const HELP = `
Examples:
  # Copy production's scheduling load into a simulator, and keep it in step
  kube-syncer run --source prod.yaml --target sim.yaml

  # Write a config, check it, and see what it would do
  kube-syncer init && kube-syncer doctor && kube-syncer diff

Run "kube-syncer COMMAND --help" for a command's flags and examples.`;

const json = process.argv.includes('--json');

const program = new Command('kube-syncer')
  .description('Keeps a target Kubernetes cluster in step with a source.')
  .version(manifest.version)
  .showHelpAfterError('Add --help to see the usage.')
  .addHelpText('after', HELP)
  .exitOverride();
const named = process.argv.slice(2).find((word) => !word.startsWith('-') && word !== 'help');
for (const [usage, summary, load] of COMMANDS) {
  const command = program.command(usage).summary(summary).option('--json', 'print JSON');
  if (command.name() === named) (await load()).define(command);
}

// A reader that leaves, such as `head`, is no failure, and a sync that is under way must still checkpoint.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    if (stream === process.stdout) reportFailure(unwritable('standard output', error), false);
    exitWith(EXIT.error);
  });
}

process.on('uncaughtException', (error) => {
  reportFailure(error, json);
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) reportFailure(error, json);
  else if (error.exitCode !== 0) {
    if (json)
      printJson({ type: 'failure', problems: problemsOf(error.message.replace(/^error: /, '')) }, { line: true });
    exitWith(EXIT.error);
  }
}
