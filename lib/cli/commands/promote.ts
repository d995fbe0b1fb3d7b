import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { parseDuration } from '../../config/duration.ts';
import type { SyncConfig } from '../../config/types.ts';
import { promote } from '../../failover/promote.ts';
import type { PromotionReport } from '../../failover/report.ts';
import type { Finding } from '../../readiness/findings.ts';
import { openCluster, openStore, withOpened } from '../../run/connect.ts';
import { findingsBeforePromotion } from '../../run/readiness.ts';
import { loadSync } from '../choose-syncs.ts';
import { collect, type SharedFlags, withSharedFlags } from '../flags.ts';
import { EXIT, exitWith, print, printJson, warn } from '../output.ts';
import { promotionLines } from '../promotion-view.ts';
import { findingLines } from '../readiness-view.ts';
import { confirm } from '../terminal.ts';

interface PromoteFlags extends SharedFlags {
  yes?: boolean;
  dryRun?: boolean;
  force?: boolean;
  sourceId?: string[];
  namespace?: string[];
  wave?: string[];
  wait?: boolean;
  timeout?: string;
  includeDeleted?: boolean;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Stops a standby sync for good, and starts what it holds in the target: operators and webhook backends, then ' +
      'the workloads, then the webhooks. It needs no source, ' +
      'cannot be undone, and can be run again after an interruption. Volume data and traffic are yours to move.',
    examples: [
      ['See what would start, and how stale the target is', 'promote --sync east-to-west --dry-run'],
      ['Take over, and follow each stage until it is ready', 'promote --sync east-to-west --wait'],
      ['Move one namespace, while the rest stays a standby', 'promote --sync east-to-west --namespace shop'],
      ['With nothing but the target', 'promote --force --target west.yaml --sync east-to-west --yes'],
    ],
    footer:
      'Exit codes:\n  0  promoted\n  1  some objects could not be promoted, or were not ready in time\n  2  an error, or cancelled',
  })
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'show what would happen, and change nothing')
    .option('-n, --namespace <name>', 'promote only this namespace; repeat it for more', collect)
    .option('--wave <name>', 'promote only the namespaces of this wave of standby.waves; repeat it for more', collect)
    .option('--wait', 'begin each stage once the last is ready, and report the time to recover')
    .option(
      '--timeout <duration>',
      "the longest wait for a stage (default: 10m; without --wait, 2m for webhooks' backends)",
    )
    .option('--include-deleted', 'also start what the source has deleted, where the guard holds that delete')
    .option('--force', 'go on even if the state is lost or out of reach')
    .option('--source-id <id...>', 'whose copies to promote, where syncs of one name have several sources')
    .action(runPromote);
}

async function runPromote(flags: PromoteFlags): Promise<void> {
  const timeoutMs = flags.timeout === undefined ? undefined : parseDuration(flags.timeout);
  if (flags.timeout !== undefined && !timeoutMs) {
    const cause = `"${flags.timeout}" is not a duration above zero`;
    throw new SyncError({ object: '--timeout', cause, remedy: 'give one such as 90s or 10m' });
  }
  const { sync, state, schedule, file } = await loadSync(flags, { sides: ['target'], check: 'schema' });
  if (sync.profile !== 'standby' && (file || flags.profile)) {
    throw new SyncError({
      object: `sync ${sync.name}`,
      cause: `its profile is ${sync.profile}, and only a standby can be promoted`,
    });
  }
  const ended = new AbortController();
  // Flags that name no profile describe a simulator, with its redaction.
  const standby: SyncConfig = sync.profile === 'standby' ? sync : { ...sync, profile: 'standby', redact: undefined };
  const asked = { state, scheduleMs: schedule, isDecided: flags.yes && !flags.dryRun, signal: ended.signal };
  const check = (namespaces?: string[]): Promise<Finding[]> =>
    findingsBeforePromotion(standby, { ...asked, namespaces });
  // A source that is down takes seconds to give up on, so the check runs beside the survey. A part must be named first.
  const ofWhole = flags.namespace || flags.wave ? undefined : check();
  // It throws only once it is abandoned.
  ofWhole?.catch(() => {});
  const showFindings = async ({ namespaces }: PromotionReport): Promise<void> => {
    const findings = await (ofWhole ?? check(namespaces ?? undefined));
    if (findings.length > 0)
      warn('Readiness finds this, which does not stop the promotion:', ...findingLines(findings), '');
  };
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
      namespaces: flags.namespace,
      waves: flags.wave,
      includeDeleted: flags.includeDeleted,
      wait: flags.wait,
      timeoutMs,
      onProgress: warn,
      async confirm(plan) {
        if (!flags.yes) warn(...promotionLines(plan, 'Would promote'));
        await showFindings(plan);
        const where = plan.namespaces ? ` in ${plan.namespaces.join(', ')}` : '';
        await confirm(`Stop ${sync.name} for good${where}, and start its workloads in ${target.endpoint}?`, flags);
      },
    });
    if (flags.dryRun) await showFindings(report);
    if (flags.json) printJson(report);
    else print(...promotionLines(report, report.dryRun ? 'Would promote' : 'Promoted'));
    if (report.failures.length + report.notReady.length > 0) exitWith(EXIT.notInStep);
  }).finally(() => ended.abort());
}
