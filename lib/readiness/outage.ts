import { formatDuration } from '../config/duration.ts';
import type { ReadinessSummary } from '../state/records.ts';
import { type Finding, SYNC } from './findings.ts';

// What a check says while the source is down, which is when its answer matters most.

/** Whether a finding is of something that the standby lacks, or may lack, and that only the source can show. */
export const isLack = ({ cause }: Finding): boolean =>
  /not in the standby|lacks the source's|not judged, because the source/.test(cause);

export function outageFinding(sync: string, error: string, stalenessSeconds: number | null | undefined): Finding {
  const stale =
    typeof stalenessSeconds === 'number' ? ` The standby is ${formatDuration(stalenessSeconds * 1000)} stale.` : '';
  return {
    severity: 'problem',
    resource: SYNC,
    key: sync,
    cause:
      'the source cannot be reached, so what it has that the standby lacks, what has changed since the last sync, ' +
      `what its operators would start, and whether it still runs are unknown.${stale} The error: ${error}`,
    remedy:
      `see "kube-syncer doctor --sync ${sync}". If the source is lost, make sure that it serves nothing, and run ` +
      `"kube-syncer promote --sync ${sync}", which no finding blocks`,
  };
}

/** What the standby lacked at the last check that reached the source. */
export function earlierLacks(sync: string, lacks: NonNullable<ReadinessSummary['lacks']>, now: number): Finding {
  const { at, problems, first } = lacks;
  const about = { resource: SYNC, key: sync };
  const ago = formatDuration(Math.max(1, Math.round((now - at) / 1000)) * 1000);
  const when = `the last check with the source up, ${ago} ago,`;
  if (problems === 0) {
    const remedy = 'supply in the target what was deployed since and is not copied, if anything was';
    return { severity: 'note', ...about, cause: `${when} found nothing lacking`, remedy };
  }
  const more = problems > first.length ? `; and ${problems - first.length} more` : '';
  const cause = `${when} found this lacking: ${first.join('; ')}${more}`;
  return { severity: 'problem', ...about, cause, remedy: 'supply that in the target' };
}
