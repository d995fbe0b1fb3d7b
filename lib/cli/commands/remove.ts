import type { Command } from 'commander';
import { stateNamespace, stateTable } from '../../config/state-place.ts';
import type { ClusterRef } from '../../config/types.ts';
import { pause, requireState } from '../../engine/operations.ts';
import type { SyncEvent } from '../../engine/types.ts';
import { openCluster, withStore } from '../../run/connect.ts';
import { runSync } from '../../run/sync.ts';
import { ANNOUNCED_PREFIX } from '../../state/records.ts';
import type { Store } from '../../state/store.ts';
import { readCheckpoint } from '../../state/sync-state.ts';
import { loadSync } from '../choose-syncs.ts';
import { commandLine, type SharedFlags, withSharedFlags } from '../flags.ts';
import { count, EXIT, exitWith, print, printJson, warn } from '../output.ts';
import { progressFor } from '../progress.ts';
import { LEASE_WAIT_MS, workerGone } from '../state.ts';
import { obstacles } from '../status-view.ts';
import { confirm, interruption } from '../terminal.ts';

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      "Deletes one sync's copies from the target, and then its state. Adopted objects stay and lose only their " +
      'stamp. Deletes of protected resources wait for "approve". It needs no source. Take a deployed sync out of ' +
      'its stack first, or the next tick copies everything again.',
    examples: [
      ['Ask first', 'remove --sync prod-to-sim'],
      ['In a script, without a config file', 'remove --target sim.yaml --yes'],
    ],
    footer:
      'Exit codes:\n  0  removed\n  1  some copies remain, and the sync stays paused\n  2  an error, or cancelled',
  })
    .option('-y, --yes', 'do not ask')
    .action(remove);
}

async function remove(flags: SharedFlags & { yes?: boolean }): Promise<void> {
  const { state, sync } = await loadSync(flags, { sides: ['target'], check: 'schema' });
  const { name } = sync;
  await withStore(state, sync, async (store) => {
    await requireState(store, name);
    if (stateTable(state))
      warn(`note: if ${name} is still in a deployed stack, its next tick will copy everything again.`);
    if (stateNamespace(state))
      warn(`note: if ${name} is still in a Deployment's config, a replica that restarts will copy everything again.`);
    await confirm(`Delete every copy that sync ${name} made in ${await addressOf(sync.target)}, and its state?`, flags);
    const signal = interruption();
    const progress = progressFor({ ...flags, once: true });
    const onEvent = (event: SyncEvent): void => progress.event(name, event);
    const staysPaused = `${name} stays paused. To finish, run this command again; to keep the sync, run: ${commandLine('resume', flags, name)}`;
    // Paused, it keeps every other worker from putting back what is deleted here.
    await pause(store, name);
    const { counts, status } = await workerGone(store, name, signal)
      .then(() => runSync(sync, { state: store, task: 'remove', signal, onEvent, waitForLeaseMs: LEASE_WAIT_MS }))
      .finally(() => progress.close())
      .catch((error: unknown) => {
        warn(staysPaused);
        throw error;
      });
    const remains = (await readCheckpoint(store, name)) !== undefined;
    if (remains) exitWith(EXIT.notInStep);
    else await forgetAnnouncement(store, name);
    const deleted = count(counts.deleted, 'copy', 'copies');
    if (flags.json) {
      const result = remains ? { result: 'incomplete', status } : { result: 'removed' };
      printJson({ syncs: [{ sync: name, deleted: counts.deleted, ...result }] });
    } else if (remains) {
      print(
        `${name}: ${deleted} deleted, and others remain`,
        ...obstacles({ ...status, phase: 'idle', removing: true }, flags),
        staysPaused,
      );
    } else {
      print(`${name}: removed, with ${deleted}`);
    }
  });
}

/** Deletes the record of the last event sent. It would have a later sync of this name announced as recovered. */
async function forgetAnnouncement(store: Store, name: string): Promise<void> {
  const key = `${ANNOUNCED_PREFIX}${name}`;
  const last = await store.get(key);
  if (last) await store.delete(key, last.token);
}

/** The question names the address, since a kubeconfig's current context may have changed. */
async function addressOf(target: ClusterRef): Promise<string> {
  const cluster = await openCluster(target, { side: 'target' });
  cluster.close();
  return cluster.endpoint;
}
