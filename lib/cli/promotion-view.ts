import { formatDuration } from '../config/duration.ts';
import type { PromotionReport } from '../failover/report.ts';
import type { Failure } from '../failover/survey.ts';
import { count, formatTable } from './output.ts';

const inSeconds = (seconds: number): string => formatDuration(Math.ceil(seconds) * 1000);

const lineOf =
  (prefix: string) =>
  ({ resource, key, cause }: Failure): string =>
    `${prefix}: ${resource}${key ? ` ${key}` : ''}: ${cause}`;

/** What a promotion did, or would do. */
export function promotionLines(report: PromotionReport, verb: string): string[] {
  const { sync, promoted, restored, namespaces, stages, leftOut, failures, notReady, recoverySeconds, notes } = report;
  const rows = restored.map(({ resource, key, changes }) => [resource, key, changes.join(', ')]);
  const order = stages.map(
    ({ name, promoted, seconds }) =>
      `${name} (${count(promoted, 'object')}${seconds ? `, ${inSeconds(seconds)}` : ''})`,
  );
  const part = namespaces ? ` in ${namespaces.join(', ')}. The rest stays a standby` : '';
  return [
    ...(rows.length > 0 ? [...formatTable(['RESOURCE', 'OBJECT', 'RESTORES'], rows), ''] : []),
    `${verb} ${count(promoted, 'object')} of sync ${sync}${part}.`,
    ...(order.length > 1 && promoted > 0 ? [`In this order: ${order.join(', ')}.`] : []),
    ...(recoverySeconds === null
      ? []
      : [`Time to recover: ${inSeconds(recoverySeconds)}, until the last stage was ready.`]),
    ...freshnessLines(report),
    ...notes.map((note) => `note: ${note}`),
    ...leftOut.map(lineOf('left out')),
    ...(leftOut.some(({ reason }) => reason === 'deleted')
      ? ['To start what the source has deleted, pass --include-deleted.']
      : []),
    ...notReady.map(lineOf('not ready')),
    ...failures.map(lineOf('not promoted')),
    ...(failures.length > 0 ? ['Mend these, and run promote again.'] : []),
    ...(notReady.length > 0
      ? ['Run promote again: with --wait to go on waiting, or without to start the rest now.']
      : []),
  ];
}

function freshnessLines(report: PromotionReport): string[] {
  const { currentAt, stalenessSeconds, lastWriteAt, parkedCount, heldCount } = report;
  const unknown = parkedCount === null ? 'without the state' : 'because its first copy was not complete';
  const lastWrite = lastWriteAt ? ` The sync last wrote to it at ${lastWriteAt}.` : '';
  const lines = [
    stalenessSeconds === null
      ? `How stale the target was is unknown ${unknown}.${lastWrite}`
      : `The target was at most ${inSeconds(stalenessSeconds)} stale: it was current at ${currentAt}.`,
  ];
  if (parkedCount || heldCount) {
    const counts = `${count(parkedCount ?? 0, 'parked object')} and ${count(heldCount ?? 0, 'held delete')}`;
    lines.push(`It was not in step: ${counts}, which "kube-syncer status" lists.`);
  }
  return lines;
}
