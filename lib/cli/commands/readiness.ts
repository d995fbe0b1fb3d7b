import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import type { Scheduler } from '../../readiness/fit-simulated.ts';
import { readinessOf } from '../../run/readiness.ts';
import { loadContext } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { EXIT, exitWith, print, printJson, warn } from '../output.ts';
import { readinessLines } from '../readiness-view.ts';
import { interruption } from '../terminal.ts';

interface ReadinessFlags extends SharedFlags {
  simulate?: boolean;
  all?: boolean;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Says whether a standby would take over now: what it lacks, what would dangle, what its admission and quotas ' +
      'would refuse, whether the Pods would fit, and how stale it is. It sends dry runs, and changes nothing. ' +
      'With the source down, it judges the target and says what it cannot know.',
    examples: [
      ['Every standby in kube-syncer.yaml', 'readiness'],
      [
        "Have the real scheduler place the Pods on a copy of the target's Nodes",
        'readiness --sync east-to-west --simulate',
      ],
      [
        'Only the problems, for a script',
        `readiness --json | jq '.syncs[].findings[] | select(.severity == "problem")'`,
      ],
    ],
    footer:
      'Exit codes:\n  0  ready\n  1  a problem, or something that could not be judged, as with the source down\n  2  a usage or config error',
  })
    .option('--simulate', 'judge the fit with a real scheduler on this machine, not by sums')
    .option('--all', 'list every finding, not the first 30')
    .action(readiness);
}

async function readiness(flags: ReadinessFlags): Promise<void> {
  const namesClusters = [flags.source, flags.target, flags.sourceContext, flags.targetContext].some(Boolean);
  const given = namesClusters ? { profile: 'standby', ...flags } : flags;
  const { state, schedule, syncs, file } = await loadContext(given, { sides: ['target'], check: 'expressions' });
  const standbys = syncs.filter(({ profile }) => profile === 'standby');
  if (standbys.length === 0) {
    const [only] = syncs.length === 1 ? syncs : [];
    throw new SyncError({
      object: only ? `sync ${only.name}` : (file ?? 'the config'),
      cause: only
        ? `its profile is ${only.profile}, and only a standby can take over`
        : 'none of its syncs is a standby',
      remedy: 'choose a sync that has "profile: standby"',
    });
  }
  const scheduler: Scheduler | undefined = flags.simulate
    ? async (trial) =>
        (await import('../../simulate/trial.ts')).scheduleOnCopy({ ...trial, onNote: (text) => warn(`note: ${text}`) })
    : undefined;
  const signal = flags.simulate ? interruption() : undefined;
  const results = await Promise.all(
    standbys.map((sync) => readinessOf(sync, { state, scheduleMs: schedule, scheduler, signal })),
  );
  if (results.some(({ ready }) => !ready)) exitWith(EXIT.notInStep);
  if (flags.json) return printJson({ syncs: results.map(({ sync, ready, findings }) => ({ sync, ready, findings })) });
  print(...results.flatMap((result, index) => [...(index > 0 ? [''] : []), ...readinessLines(result, flags)]));
}
