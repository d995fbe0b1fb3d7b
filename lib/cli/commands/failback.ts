import type { Command } from 'commander';
import { Document } from 'yaml';
import { systemClock } from '../../base/clock.ts';
import { messageOf, SyncError } from '../../base/errors.ts';
import { type ConfigInput, parseSync } from '../../config/schema.ts';
import type { SyncConfig } from '../../config/types.ts';
import { impatient } from '../../failover/known-state.ts';
import { reverseName, reverseSync } from '../../failover/reverse.ts';
import { openStore, withOpened } from '../../run/connect.ts';
import { readConfigFile } from '../../run/load-config.ts';
import { readControl } from '../../state/sync-state.ts';
import { loadSync } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { print, printJson, warn } from '../output.ts';

interface FailbackFlags extends SharedFlags {
  name?: string;
}

const STATE_PATIENCE_MS = 3000;

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Prints the config of the sync that makes the old cluster a standby of the promoted one: the same resources ' +
      'and selection, with the maps inverted. It names each transform that it cannot invert, and changes nothing.',
    examples: [
      ['Write the reverse sync', 'failback --sync east-to-west > back.yaml'],
      ['Then see what it would stop in the old cluster', 'diff --config back.yaml'],
    ],
  })
    .option('--name <name>', 'the name of the reverse sync (default: west-to-east for east-to-west, or NAME-back)')
    .action(runFailback);
}

async function runFailback(flags: FailbackFlags): Promise<void> {
  const { sync: forward, state, file } = await loadSync(flags, { check: 'schema' });
  const input = file ? ((await readConfigFile(file)).input as ConfigInput) : undefined;
  const { source, target, profile } = forward;
  const written = input?.syncs.find(({ name }) => name === forward.name) ?? { name: '', source, target, profile };
  const name = flags.name ?? reverseName(forward, input?.syncs.map((each) => each.name) ?? []);
  if (name === forward.name)
    throw new SyncError({ object: '--name', cause: 'it is the name of the forward sync', remedy: 'choose another' });
  const { since, notes } = await readPromotion(state, forward);
  const { sync, notInverted } = reverseSync(forward, { written, name, since });
  parseSync(JSON.parse(JSON.stringify(sync)), process.cwd(), (path) =>
    path[0] === 'name' ? '--name' : path.join('.'),
  );

  const config = { state, schedule: input?.schedule, syncs: [sync] };
  if (flags.json) return printJson({ config, notInverted, notes });
  const caveats = [
    ...notInverted.map(({ rule, cause }) => `not inverted: ${rule}: ${cause}`),
    ...notes.map((note) => `note: ${note}`),
  ];
  if (notInverted.length > 0)
    caveats.push("The old cluster gets the new one's values there, unless you add a transform or keepFields.");
  const document = new Document(config, { aliasDuplicateObjects: false });
  document.commentBefore = [
    `The reverse of the sync ${forward.name}. Running it stops the old cluster's workloads, so look at "diff" first.`,
    ...caveats,
  ]
    .map((line) => ` ${line}`)
    .join('\n');
  print(...document.toString().trimEnd().split('\n'));
  if (caveats.length > 0 && !process.stdout.isTTY) warn(...caveats);
}

async function readPromotion(state: string, sync: SyncConfig): Promise<{ since: number; notes: string[] }> {
  // With no time at all, the reverse sync would adopt the old cluster's own operators.
  const unknown = (why: string) => ({
    since: systemClock.now(),
    notes: [`${why}, so standby.failback.since is the present time. Set it to that of the promotion if you know it`],
  });
  try {
    const { promotedAt, promotedParts } = await withOpened(async (own) =>
      readControl(impatient(own(await openStore(state, sync)), systemClock, STATE_PATIENCE_MS), sync.name),
    );
    const firstPartAt = promotedParts?.since;
    if (promotedAt) return { since: firstPartAt ?? promotedAt, notes: [] };
    const notYet = `the state does not show that all of ${sync.name} is promoted`;
    return firstPartAt
      ? { since: firstPartAt, notes: [`${notYet}, and the reverse sync waits for that`] }
      : unknown(notYet);
  } catch (error) {
    const cause = error instanceof SyncError ? error.problem.cause : messageOf(error);
    return unknown(`the state cannot be read (${cause})`);
  }
}
