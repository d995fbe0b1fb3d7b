import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { approve } from '../../engine/operations.ts';
import { withStores } from '../../run/connect.ts';
import { readCheckpoint } from '../../state/sync-state.ts';
import { loadContext } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { STATE_ONLY, whenItHappens } from '../operate.ts';
import { count, print, printJson } from '../output.ts';

export function define(command: Command): void {
  withSharedFlags(command, {
    description: 'Releases exactly the set of held deletes that "status" showed with this digest.',
    examples: [
      ['See what is held, and its digest', 'status --all'],
      ['Release it', 'approve DIGEST'],
    ],
  }).action(approveDeletes);
}

/** The digest tells which sync is meant: every other refuses it, and is left as it was. */
async function approveDeletes(digest: string, flags: SharedFlags): Promise<void> {
  const { state, syncs } = await loadContext(flags, STATE_ONLY);
  await withStores(state, async (storeOf) => {
    const tries = syncs.map(async (sync) => ({ sync, released: await approve(storeOf(sync), sync.name, digest) }));
    const approved = (await Promise.allSettled(tries)).flatMap((each) =>
      each.status === 'fulfilled' ? [each.value] : [],
    );
    if (approved.length === 0) {
      // One sync's own refusal says more, and so does a store that cannot be read.
      await Promise.all(syncs.length === 1 ? tries : syncs.map((sync) => readCheckpoint(storeOf(sync), sync.name)));
      throw new SyncError({
        object: `digest ${digest}`,
        cause: 'no sync holds this set of deletes',
        remedy: 'see the present set and its digest with "kube-syncer status"',
      });
    }
    if (flags.json) return printJson({ syncs: approved.map(({ sync }) => ({ sync: sync.name, result: 'approved' })) });
    for (const { sync, released } of approved) {
      print(
        `${sync.name}: approved ${count(released, 'delete')}. ${await whenItHappens(storeOf(sync), sync.name, flags)}`,
      );
    }
  });
}
