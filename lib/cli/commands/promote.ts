import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { formatDuration } from '../../config/duration.ts';
import { promote } from '../../failover/promote.ts';
import type { PromotionReport } from '../../failover/report.ts';
import { openCluster, openStore, withOpened } from '../../run/connect.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, formatTable, print, printJson, warn } from '../output.ts';
import { confirm } from '../terminal.ts';

interface PromoteFlags extends SharedFlags {
  yes?: boolean;
  dryRun?: boolean;
  force?: boolean;
  sourceId?: string[];
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Stops a standby sync for good, and starts the workloads that it holds in the target. It needs no source, ' +
      'cannot be undone, and can be run again after an interruption. Volume data and traffic are yours to move.',
    examples: [
      ['See what would start, and how stale the target is', 'promote --sync east-to-west --dry-run'],
      ['Take over', 'promote --sync east-to-west'],
      ['With nothing but the target', 'promote --force --target west.yaml --sync east-to-west --yes'],
    ],
    footer: 'Exit codes:\n  0  promoted\n  1  some objects could not be promoted\n  2  an error, or cancelled',
  })
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'show what would happen, and change nothing')
    .option('--force', 'go on even if the state is lost or out of reach')
    .option('--source-id <id...>', 'whose copies to promote, where syncs of one name have several sources')
    .action(runPromote);
}

async function runPromote(flags: PromoteFlags): Promise<void> {
  const { sync, state, file } = await loadSync(flags, { sides: ['target'], check: 'schema' });
  if (sync.profile !== 'standby' && (file || flags.profile)) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `its profile is ${sync.profile}, and only a standby can be promoted`,
    });
  }
  await withOpened(async (own) => {
    // The sync's limits spare a target in normal times. A failover should not wait for them.
    const target = own(await openCluster(sync.target, { side: 'target' }));
    const store = own(await openStore(state, sync));
    const report = await promote({
      sync,
      target,
      store,
      force: flags.force,
      sourceIds: flags.sourceId,
      dryRun: flags.dryRun,
      onProgress: warn,
      async confirm(plan) {
        if (!flags.yes) warn(...describe(plan, 'Would promote'));
        await confirm(`Stop ${sync.name} for good, and start its workloads in ${target.endpoint}?`, flags);
      },
    });
    if (flags.json) printJson(report);
    else print(...describe(report, report.dryRun ? 'Would promote' : 'Promoted'));
    if (report.failures.length > 0) exitWith(EXIT.notInStep);
  });
}

function describe(report: PromotionReport, verb: string): string[] {
  const { sync, promoted, restored, failures, notes } = report;
  const rows = restored.map(({ resource, key, changes }) => [resource, key, changes.join(', ')]);
  return [
    ...(rows.length > 0 ? [...formatTable(['RESOURCE', 'OBJECT', 'RESTORES'], rows), ''] : []),
    `${verb} ${count(promoted, 'object')} of sync ${sync}.`,
    ...describeFreshness(report),
    ...notes.map((note) => `note: ${note}`),
    ...failures.map(({ resource, key, cause }) => `not promoted: ${resource}${key ? ` ${key}` : ''}: ${cause}`),
    ...(failures.length > 0 ? ['Mend these, and run promote again.'] : []),
  ];
}

function describeFreshness(report: PromotionReport): string[] {
  const { currentAt, stalenessSeconds, lastWriteAt, parkedCount, heldCount } = report;
  const unknown = parkedCount === null ? 'without the state' : 'because its first copy was not complete';
  const lastWrite = lastWriteAt ? ` The sync last wrote to it at ${lastWriteAt}.` : '';
  const lines = [
    stalenessSeconds === null
      ? `How stale the target was is unknown ${unknown}.${lastWrite}`
      : `The target was at most ${formatDuration(Math.ceil(stalenessSeconds) * 1000)} stale: it was current at ${currentAt}.`,
  ];
  if (parkedCount || heldCount) {
    const counts = `${count(parkedCount ?? 0, 'parked object')} and ${count(heldCount ?? 0, 'held delete')}`;
    lines.push(`It was not in step: ${counts}, which "kube-syncer status" lists.`);
  }
  return lines;
}
