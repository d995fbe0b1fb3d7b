import { formatDuration } from '../config/duration.ts';
import type { SyncConfig } from '../config/types.ts';
import type { ResourceStatus, SyncStatus } from '../state/status.ts';
import { type Finding, type Findings, SEVERAL, SYNC } from './findings.ts';
import { rbacRemedy } from './inquiry.ts';

const LEAST_MAX_STALENESS_MS = 300_000;
/** An object that waits a moment for another is parked too, and needs nobody. */
const PASSING_MS = 30_000;
/** The notes of `status` about what the check finds by itself. */
const HAS_OWN_FINDING = /is used as it is, and lacks|forbids writing its status/;

/** As for the alarm on staleness: a sync in catch-up mode may miss two ticks. */
export function maxStalenessOf({ readiness, mode }: SyncConfig, scheduleMs = 0): number {
  return readiness?.maxStaleness ?? Math.max(LEAST_MAX_STALENESS_MS, mode === 'catch-up' ? 3 * scheduleMs : 0);
}

export interface Circumstances {
  maxStaleness: number;
  /** That has a finding of its own, which also gives the staleness. */
  isSourceDown: boolean;
}

/** What the sync's own state says against the standby: staleness, parked objects and held deletes. */
export function judgeSyncHealth(
  sync: SyncConfig,
  status: SyncStatus,
  { maxStaleness, isSourceDown }: Circumstances,
  findings: Findings,
): void {
  const command = (words: string): string => `"kube-syncer ${words} --sync ${sync.name}"`;
  const add = (cause: string, remedy: string, severity: Finding['severity'] = 'problem'): void =>
    findings.add({ severity, resource: SYNC, key: sync.name, cause, remedy });
  const unlessOutage = (error: string | null | undefined): string | undefined =>
    !error || (isSourceDown && error.includes('the source')) ? undefined : error;

  if (status.phase === 'paused') add('it is paused, so changes no longer arrive', `run ${command('resume')}`);
  if (status.phase === 'stopped') add(`it is stopped: ${status.cause}`, `run ${command('doctor')}`);
  else if (unlessOutage(status.cause)) add(`it has failed: ${status.cause}`, `run ${command('doctor')}`);
  const seconds = status.stalenessSeconds;
  if (seconds === null) {
    add('its first copy is not complete', `run ${command('run')} until it is in step`);
  } else if (seconds * 1000 > maxStaleness && !isSourceDown) {
    add(
      `it is stale: it was last current ${formatDuration(seconds * 1000)} ago, and the limit is ${formatDuration(maxStaleness)}`,
      `keep ${command('run')} going, or raise readiness.maxStaleness`,
    );
  }
  for (const note of status.notes) {
    // A misspelt name leaves a whole namespace out.
    if (note.startsWith('select.namespaces names')) add(note, 'correct that name, or take it out');
    else if (!HAS_OWN_FINDING.test(note)) add(note, `see ${command('status')}`, 'note');
  }

  const approve = `restore it in the source, or run ${command(`approve ${status.heldDigest}`)}`;
  const commands = { approve, status: command('status --all'), grant: rbacRemedy(sync, 'target') };
  for (const each of status.resources) judgeResource({ ...each, error: unlessOutage(each.error) }, commands, findings);
  findings.checked.add("the sync's state");
}

function judgeResource(
  { resource, phase, error, parked, held, parkedCount, heldCount }: ResourceStatus,
  commands: { approve: string; status: string; grant: string },
  findings: Findings,
): void {
  const add = (key: string, cause: string, remedy: string): void =>
    findings.add({ severity: 'problem', resource, key, cause, remedy });
  const isRunning = phase === 'watching' || phase === 'listing';
  const mend = 'mend that cause; the sync tries again by itself';
  if (error) add(SEVERAL, `the sync cannot copy them: ${error}`, mend);
  for (const { key, cause, reason, since } of parked) {
    const isPassing = isRunning && reason === 'waiting' && Date.now() - Date.parse(since) < PASSING_MS;
    findings.add({
      severity: isPassing ? 'note' : 'problem',
      resource,
      key,
      cause: `it is parked: ${cause}`,
      remedy: /User ".*" cannot \w+ resource/.test(cause) ? commands.grant : mend,
    });
  }
  for (const { key, cause } of held) add(key, `its delete is held: ${cause}`, commands.approve);
  if (parkedCount > parked.length)
    add(SEVERAL, `${parkedCount - parked.length} more are parked`, `mend those that ${commands.status} lists`);
  if (heldCount > held.length) add(SEVERAL, `${heldCount - held.length} more deletes are held`, commands.approve);
}
