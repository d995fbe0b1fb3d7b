import type { Command } from 'commander';
import { iso } from '../../base/clock.ts';
import { SyncError } from '../../base/errors.ts';
import { keyOf } from '../../kube/objects.ts';
import type { Choice } from '../../restore/choice.ts';
import { exportCopies } from '../../restore/export-copies.ts';
import { exportRecording } from '../../restore/export-recording.ts';
import { listed } from '../../restore/leftovers.ts';
import { type Export, labelOf, type Manifest } from '../../restore/manifests.ts';
import { openCluster, withOpened } from '../../run/connect.ts';
import { exportCommand, parseChoice, timeIn, withArchive } from '../archive.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { MOMENT_HELP, parseMoment } from '../moment.ts';
import { count, EXIT, exitWith, printJson, warn } from '../output.ts';
import { listOf, printDocuments } from '../print-objects.ts';

interface ExportFlags extends SharedFlags {
  at?: string;
  namespace?: string;
  selector?: string;
  copies?: boolean;
  transformed?: boolean;
}

/** `origin` ends a sentence: where and when the objects are from. */
type Result = Export & { origin: string; replaces?: string[] };

const STEP_COMMENT = 'A step in removing what this object has gained since. Its last document is the object as it was.';

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Prints what existed at one time of a recording, or what a standby holds, as manifests for "kubectl apply -f -". ' +
      'The YAML also removes what an object has gained since, where need be in steps. --json has each object once, as it was. ' +
      'It prints all of it or nothing, and writes to no cluster. Only --copies reads a config or a cluster.',
    examples: [
      [
        'Undo a bad change to one object',
        'export s3://backups/prod --at "10m ago" configmap/web -n shop | kubectl apply -f -',
      ],
      ['Bring back a namespace', 'export history/ --at 2026-03-01T09:00:00Z -n shop | kubectl apply -f -'],
      ["Undo a delete that a standby's guard holds", 'export --copies -n shop | kubectl apply -f -'],
    ],
    footer: `${MOMENT_HELP}

Exit codes:
  0  printed
  1  nothing matches
  2  it would be a wrong restore: redacted, anonymised, transformed, incomplete, or a time that the
     recording cannot vouch for. Also a usage error, or the recording or the target cannot be read`,
  })
    .usage('RECORDING [KIND[/NAME]] [options]\n       kube-syncer export --copies [KIND[/NAME]] [options]')
    .option('--at <time>', "the time to go back to (default: the recording's end)")
    .option('-n, --namespace <name>', 'only this namespace, by its name in the source (default: all)')
    .option('-l, --selector <labels>', 'only objects with these labels, as for kubectl')
    .option('--copies', "read a standby's copies and shelf, instead of a recording")
    .option('--transformed', "also print objects that the sync's transforms or plugins changed, as they left them")
    .action(run);
}

async function run(first: string | undefined, second: string | undefined, flags: ExportFlags): Promise<void> {
  if (flags.copies && (second !== undefined || flags.at !== undefined)) {
    const cause = 'the copies are as they are now, so it takes no recording and no --at';
    throw new SyncError({ object: '--copies', cause, remedy: 'leave out one or the other' });
  }
  if (!flags.copies && first === undefined) {
    throw new SyncError({
      object: 'export',
      cause: 'it needs something to read',
      remedy: 'name a recording, or pass --copies',
    });
  }
  const choice = parseChoice(flags.copies ? first : second, flags);
  const {
    manifests,
    leftOut,
    notes,
    origin,
    replaces = [],
  } = await (flags.copies ? fromCopies(choice, flags) : fromRecording(first as string, choice, flags));
  if (manifests.length > 0) {
    if (flags.json) printList(manifests);
    else printWithSteps(manifests);
    notes.push(...notesOnGains(manifests, flags));
    warn(...notes.map((note) => `note: ${note}`), `Exported ${count(manifests.length, 'object')} ${origin}.`);
    if (replaces.length > 0) warn('To undo what an apply cannot, run:', ...replaces);
    return;
  }
  const reasons = leftOut.toSorted((a, b) => Number(b.isNotable ?? false) - Number(a.isNotable ?? false)).slice(0, 5);
  warn(
    `Nothing to export: there is no match for ${choice} ${origin}.`,
    ...reasons.map((each) => `  ${labelOf(each)} is left out: ${each.reason}`),
    ...notes.filter((note) => !leftOut.some((each) => note.startsWith(labelOf(each)))).map((note) => `note: ${note}`),
  );
  exitWith(EXIT.notInStep);
}

function printList(manifests: Manifest[]): void {
  const gained = manifests.flatMap(({ resource, object, gained: paths }) =>
    paths ? { resource: resource.id, key: keyOf(object.metadata), paths } : [],
  );
  printJson({ ...listOf(manifests.map(({ object }) => object)), ...(gained.length > 0 && { gained }) });
}

function printWithSteps(manifests: Manifest[]): void {
  printDocuments(
    manifests.flatMap(({ object, documents = [object] }) =>
      documents.map((each, index) => ({
        object: each,
        comment: index < documents.length - 1 ? STEP_COMMENT : undefined,
      })),
    ),
  );
}

function notesOnGains(manifests: Manifest[], { json }: ExportFlags): string[] {
  const notes = manifests.flatMap((manifest) => {
    const [label, { gained, needsReplace }] = [labelOf(manifest), manifest];
    if (!gained) return [];
    return needsReplace
      ? `${label} has since changed in ${listed(gained)}, which only "kubectl replace" can undo`
      : `${label} has since gained ${listed(gained)}`;
  });
  const most = manifests.reduce((sofar, { documents = [] }) => Math.max(sofar, documents.length), 0);
  if (most === 0) return notes;
  if (json) return [...notes, 'applying this JSON may leave what was gained. The YAML removes it'];
  notes.push('a plain "kubectl apply" of this removes what was gained. For --server-side or a script, use --json');
  if (most > 1) {
    notes.push(
      'that takes steps, which repeat an object and which "kubectl diff" does not show. If the apply is cut short, run it again: a step may pause a rollout',
    );
  }
  return notes;
}

function fromRecording(recording: string, choice: Choice, flags: ExportFlags): Promise<Result> {
  const moment = parseMoment('--at', flags.at);
  return withArchive(recording, async (archive) => {
    const options = { at: await timeIn(archive, moment), transformed: flags.transformed };
    const { at, ...exported } = await exportRecording(archive, choice, options);
    const replaces = exported.manifests
      .filter(({ needsReplace }) => needsReplace)
      .map(({ resource, object }) => {
        const command = exportCommand(recording, iso(at), object.metadata, resource.id);
        return `  ${command}${flags.transformed ? ' --transformed' : ''} | kubectl replace -f -`;
      });
    return { ...exported, replaces, origin: `in ${recording} at ${iso(at)}` };
  });
}

async function fromCopies(choice: Choice, flags: ExportFlags): Promise<Result> {
  const described = flags.target !== undefined || flags.targetContext !== undefined;
  const { sync, file } = await loadSync(
    { ...(described && { profile: 'standby' }), ...flags },
    { sides: ['target'], check: 'schema' },
  );
  return withOpened(async (own) => {
    const target = own(await openCluster(sync.target, { side: 'target', limits: sync.limits.target }));
    const exported = await exportCopies(target, sync, choice, { ...flags, hasConfig: Boolean(file) });
    return { ...exported, origin: `among the copies of sync ${sync.name}` };
  });
}
