import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { examine, type Finding, READINESS } from '../../inspect/doctor.ts';
import { loadContext } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, print, printJson } from '../output.ts';

interface DoctorFlags extends SharedFlags {
  deployed?: true | string;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Checks the state store, plugins, reach, credentials, version skew, missing kinds and every needed ' +
      'permission. It reports all problems at once, each with its remedy, and changes no object that is synced.',
    examples: [
      ['Every sync in kube-syncer.yaml', 'doctor'],
      ['As the worker in Lambda, with its role and its network', 'doctor --deployed'],
      ['Without a config file', 'doctor --source prod.yaml --target dr.yaml --profile standby'],
    ],
    footer: 'Exit codes:\n  0  no problem\n  1  at least one problem\n  2  a usage or config error',
  })
    .option(
      '--deployed [function]',
      "have the deployed worker run the checks (default: the one that uses the state's table)",
    )
    .action(doctor);
}

async function examineHere(flags: SharedFlags): Promise<Finding[][]> {
  // Plugins are checked along with everything else, so that a bad one hides no other problem.
  const { state, schedule, syncs } = await loadContext(flags, { check: 'expressions' });
  return Promise.all(syncs.map((sync) => examine(sync, state, { scheduleMs: schedule })));
}

async function examineThere(flags: DoctorFlags): Promise<Finding[][]> {
  if (flags.source ?? flags.target ?? flags.sourceContext ?? flags.targetContext ?? flags.profile) {
    const cause = 'the worker checks the clusters and the profile that it was deployed with';
    throw new SyncError({ object: '--deployed', cause, remedy: 'leave out the flags that describe a sync' });
  }
  const { state, syncs, file } = await loadContext(flags, { sides: [], check: 'schema' });
  const { examineDeployed, workerOf } = await import('../../inspect/deployed.ts');
  const worker = typeof flags.deployed === 'string' ? flags.deployed : await workerOf(state);
  if (!flags.json) print(`Checks by ${worker}`, '');
  const isChosen = flags.sync !== undefined;
  return examineDeployed(worker, file || isChosen ? syncs.map(({ name }) => name) : [], isChosen);
}

async function doctor(flags: DoctorFlags): Promise<void> {
  const bySync = await (flags.deployed === undefined ? examineHere(flags) : examineThere(flags));
  const checks = bySync.flat();
  const problems = checks.filter(({ result }) => result === 'problem').length;
  if (problems > 0) exitWith(EXIT.notInStep);
  if (flags.json) return printJson({ ok: problems === 0, checks });
  for (const findings of bySync) print(`${findings[0]?.sync}:`, ...findings.flatMap(linesOf), '');
  const unready = new Set(
    checks.flatMap(({ sync, check, result }) => (check === READINESS && result === 'note' ? sync : [])),
  );
  if (problems > 0) print(`${count(problems, 'problem')} found.`);
  else if (unready.size === 0) print('No problems found.');
  else {
    const names = `${[...unready].join(', ')} ${unready.size === 1 ? 'is' : 'are'}`;
    print(`The set-up works, but ${names} not ready to take over. "kube-syncer readiness" says why.`);
  }
}

function linesOf({ result, check, detail, remedy }: Finding): string[] {
  const label = result === 'problem' ? 'PROBLEM' : result;
  return [`  ${label.padEnd(7)}  ${check}: ${detail}`, ...(remedy ? [`           To fix it, ${remedy}`] : [])];
}
