import { withStores } from '../run/connect.ts';
import type { Store } from '../state/store.ts';
import { isBeingRemoved, readCheckpoint, readControl } from '../state/sync-state.ts';
import type { Context, Needs } from './choose-syncs.ts';
import { eachSync, isFailed } from './failure.ts';
import { commandLine, type SharedFlags } from './flags.ts';
import { print, printJson } from './output.ts';

/** These commands must work in an emergency, so they depend on nothing but the state: no plugin or expression. */
export const STATE_ONLY: Needs = { sides: [], check: 'schema' };

/** Does `work` to each sync, and prints the sentence that it returns. */
export async function operate(
  { state, syncs }: Context,
  flags: SharedFlags,
  result: string,
  work: (store: Store, name: string) => Promise<string>,
): Promise<void> {
  const entries = await withStores(state, (storeOf) =>
    eachSync(syncs, async (sync) => ({ sync: sync.name, sentence: await work(storeOf(sync), sync.name) })),
  );
  if (flags.json)
    printJson({ syncs: entries.map((entry) => (isFailed(entry) ? entry : { sync: entry.sync, result })) });
  else print(...entries.flatMap((entry) => (isFailed(entry) ? [] : [`${entry.sync}: ${entry.sentence}`])));
}

export async function whenItHappens(store: Store, name: string, flags: SharedFlags): Promise<string> {
  if (!(await readControl(store, name)).paused)
    return 'A running worker acts on it within seconds; otherwise the next run does.';
  const resume = commandLine('resume', flags, name);
  if (!isBeingRemoved(await readCheckpoint(store, name))) return `It is paused; to go on, run: ${resume}`;
  return `To finish its removal, run: ${commandLine('remove', flags, name)}. To copy everything again instead, run: ${resume}`;
}
