import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { nameOf } from '../../kube/objects.ts';
import { NAMESPACES } from '../../kube/well-known.ts';
import { NO_END_MARK } from '../../record/format.ts';
import { type Action, type Change, type History, historyOf } from '../../restore/history.ts';
import { exportCommand, parseChoice, timeIn, withArchive } from '../archive.ts';
import { fieldLine } from '../diff-view.ts';
import { withHelp } from '../flags.ts';
import { MOMENT_HELP, parseMoment } from '../moment.ts';
import { count, EXIT, exitWith, print, printJson, warn } from '../output.ts';

interface HistoryFlags {
  namespace?: string;
  since?: string;
  until?: string;
  status?: boolean;
  json?: boolean;
}

const SIGNS: Record<Action, string> = { create: '+', update: '~', delete: '-', gone: '-', enter: '>', leave: '<' };

export function define(command: Command): void {
  withHelp(command, {
    description:
      'Lists what changed in a recording and when, field by field, with the field manager where that is known. ' +
      "Secrets' values are hidden. The recording is a file, a folder or s3://BUCKET/PREFIX; no cluster is read.",
    examples: [
      ['What happened in a namespace in the last hour?', 'history s3://backups/prod -n shop --since "1h ago"'],
      ['Every change to one object', 'history prod.jsonl.gz configmap/web -n shop'],
    ],
    footer: `${MOMENT_HELP}

Exit codes:
  0  listed, even if nothing changed
  1  the recording has no such object
  2  a usage error, or the recording cannot be read`,
  })
    .option('-n, --namespace <name>', 'only this namespace (default: all)')
    .option('--since <time>', 'leave out earlier changes')
    .option('--until <time>', 'leave out later changes')
    .option('--status', 'show changes of status too')
    .action(history);
}

async function history(recording: string, what: string | undefined, flags: HistoryFlags): Promise<void> {
  const choice = parseChoice(what, flags);
  const moments = [parseMoment('--since', flags.since), parseMoment('--until', flags.until)];
  const { matches, undoable, ...result } = await withArchive(recording, async (archive) => {
    const since = (await timeIn(archive, moments[0])) ?? Number.NEGATIVE_INFINITY;
    const until = (await timeIn(archive, moments[1])) ?? Number.POSITIVE_INFINITY;
    if (until < since) throw new SyncError({ object: '--until', cause: 'it is before --since' });
    return historyOf(archive, choice, { since, until, withStatus: flags.status });
  });
  if (flags.json) printJson({ recording, ...result });
  else for (const change of result.changes) print(headline(change), ...(change.fields ?? []).map(fieldLine));
  if (!matches) {
    warn(`${recording} has no ${choice}${flags.since || flags.until ? ' in that time' : ''}.`);
    return exitWith(EXIT.notInStep);
  }
  if (flags.json) return;
  print(...summary(recording, { ...result, undoable }));
  if (!result.ended && flags.until === undefined) warn(`note: ${recording}: ${NO_END_MARK}`);
}

function headline({ time, action, resource, key, manager, late, before }: Change): string {
  const when = late ? ` (seen late${before ? `: made after ${before}` : ''})` : '';
  return `${time} ${SIGNS[action]} ${action} ${resource} ${key}${manager ? ` by ${manager}` : ''}${when}`;
}

function summary(
  recording: string,
  { changes, undoable, from, until, gaps, nearest = [], lacks }: Omit<History, 'matches'>,
): string[] {
  const down = gaps.length > 0 ? `, with ${count(gaps.length, 'gap')} in which the recorder was down or behind` : '';
  const extent = from ? `The recording covers ${from} to ${until}${down}` : 'The recording covers none of that time';
  const lines = [`${changes.length > 0 ? count(changes.length, 'change') : 'No changes'}. ${extent}.`];
  if (nearest.length > 0) lines.push(`The nearest that it can vouch for: ${nearest.join(' and ')}.`);
  if (lacks.length > 0) lines.push(`For some of it, the recorder could not record ${lacks.join(', ')}.`);
  // All that follows the delete of a Namespace comes of it.
  const last = undoable.at(-1);
  const { namespace, name } = nameOf(last?.key ?? '');
  const whole = undoable.findLast(
    ({ action, resource, key }) => action === 'delete' && resource === NAMESPACES && key === (namespace ?? name),
  );
  const isBack = changes.some(
    ({ action, resource, key, time }) =>
      whole && action === 'create' && resource === NAMESPACES && key === whole.key && time > whole.time,
  );
  const cause = whole && !isBack ? whole : last;
  if (cause?.before) {
    const resource = cause === whole ? undefined : cause.resource;
    lines.push(
      `As it was before the last ${cause.action}: ${exportCommand(recording, cause.before, nameOf(cause.key), resource)}`,
    );
  }
  return changes.length > 0 ? ['', ...lines] : lines;
}
