import { messageOf, SyncError } from '../base/errors.ts';
import { parseLabelSelector } from '../kube/label-selector.ts';
import type { ObjectName } from '../kube/objects.ts';
import { isS3, type Moment } from '../record/format.ts';
import { Archive } from '../restore/archive.ts';
import { Choice } from '../restore/choice.ts';
import { openSegments, withOpened } from '../run/connect.ts';
import { shellWord } from './flags.ts';
import { warn } from './output.ts';

// What `history` and `export` share.

export function withArchive<T>(location: string, work: (archive: Archive) => Promise<T>): Promise<T> {
  // A recording may be read twice.
  const said = new Set<string>();
  const onWarning = (text: string): void => {
    if (!said.has(text)) warn(`note: ${text}`);
    said.add(text);
  };
  return withOpened(async (own) =>
    work(await Archive.open(isS3(location) ? own(await openSegments(location)) : location, onWarning)),
  );
}

export async function timeIn(archive: Archive, moment: Moment | undefined): Promise<number | undefined> {
  return moment && ('at' in moment ? moment.at : (await archive.firstTime()) + moment.after);
}

/** The command that prints one object, or with no `resource` a whole namespace, as it was at a time. */
export function exportCommand(
  recording: string,
  at: string,
  { namespace, name }: ObjectName,
  resource?: string,
): string {
  const what = resource ? [`${resource}/${name}`, ...(namespace ? ['-n', namespace] : [])] : ['-n', name];
  return `kube-syncer export ${[recording, '--at', at, ...what].map(shellWord).join(' ')}`;
}

export function parseChoice(what: string | undefined, flags: { namespace?: string; selector?: string }): Choice {
  const [, kinds, name] = /^([^/\s]+)(?:\/([^/]+))?$/.exec(what ?? '') ?? [];
  if (what === 'ago') {
    throw new SyncError({ object: what, cause: 'it is not a kind', remedy: 'put the time in quotes, as in "10m ago"' });
  }
  if (what === 'all') {
    const cause = "kubectl's category would leave out ConfigMaps, Secrets and more";
    throw new SyncError({ object: what, cause, remedy: 'name no kind, which means every kind' });
  }
  if (what !== undefined && !kinds) {
    throw new SyncError({ object: what, cause: 'it is not KIND or KIND/NAME', remedy: 'write it as in configmap/web' });
  }
  // An unset shell variable must not widen the choice to everything.
  for (const flag of ['namespace', 'selector'] as const) {
    if (flags[flag] === '')
      throw new SyncError({ object: `--${flag}`, cause: 'it is empty', remedy: 'give it a value, or leave it out' });
  }
  const { namespace, selector } = flags;
  const criteria = { kinds: kinds?.split(',') ?? [], name, namespace };
  try {
    return new Choice({ ...criteria, labels: selector === undefined ? undefined : parseLabelSelector(selector) });
  } catch (error) {
    throw new SyncError({
      object: `-l ${selector}`,
      cause: messageOf(error),
      remedy: 'write it as for kubectl, such as app=web',
    });
  }
}
