import type { Command } from 'commander';
import { systemClock } from '../../base/clock.ts';
import { describeProblem } from '../../base/errors.ts';
import type { SyncConfig } from '../../config/types.ts';
import { requireState } from '../../engine/operations.ts';
import { type StoreOf, withStores } from '../../run/connect.ts';
import { statusOf } from '../../state/status.ts';
import type { Store } from '../../state/store.ts';
import { isBeingRemoved, readControl } from '../../state/sync-state.ts';
import { loadContext } from '../choose-syncs.ts';
import { eachSync, type Failed, isFailed, problemsOf } from '../failure.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { print, printJson } from '../output.ts';
import { isLiveTerminal, Screen, terminalSize } from '../screen.ts';
import { headline, type ShownStatus, statusLines, verdict } from '../status-view.ts';
import { interruption } from '../terminal.ts';

const WATCH_MS = 2000;

type Entry = ShownStatus | Failed;

interface StatusFlags extends SharedFlags {
  watch?: boolean;
  all?: boolean;
}

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Shows, for each sync and resource, its phase and staleness, parked objects with their causes, and held ' +
      'deletes. It reads nothing but the state.',
    examples: [
      ['Every sync', 'status'],
      ['A live view of a deployed sync', 'status --watch --state dynamodb://kube-syncer --sync prod-to-dr'],
      ['As a health check', `status --json | jq -e 'all(.syncs[]; .inStep and .stalenessSeconds < 300)'`],
    ],
    footer: 'Exit codes:\n  0  the status was read, whatever it says\n  2  a sync has no state, or an error',
  })
    .option('--watch', 'keep it up to date until stopped')
    .option('--all', 'list every parked and held object, not the first 20')
    .action(status);
}

async function status(flags: StatusFlags): Promise<void> {
  const { state, syncs } = await loadContext(flags, { sides: [], check: 'schema' });
  await withStores(state, async (storeOf) => {
    if (flags.watch) return watch(storeOf, syncs, flags);
    const entries = await eachSync(syncs, (sync) => readStatusOf(storeOf(sync), sync.name));
    if (flags.json) printJson({ syncs: entries });
    else print(...paragraphs(entries.flatMap((entry) => (isFailed(entry) ? [] : [statusLines(entry, flags)]))));
  });
}

async function readStatusOf(store: Store, name: string): Promise<ShownStatus> {
  const [checkpoint, control] = await Promise.all([requireState(store, name), readControl(store, name)]);
  const removing = control.paused && isBeingRemoved(checkpoint);
  return { ...statusOf(name, checkpoint, control, Date.now()), ...(removing && { removing }) };
}

function paragraphs(blocks: string[][]): string[] {
  return blocks.flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

/** A sync that has not started yet, or a store that is down, is shown as such and looked at again. */
async function watch(storeOf: StoreOf, syncs: SyncConfig[], flags: StatusFlags): Promise<void> {
  const signal = interruption({ endless: true });
  const screen = isLiveTerminal() && !flags.json ? new Screen() : undefined;
  const linesOf = (entry: Entry): string[] =>
    isFailed(entry) ? entry.problems.map(describeProblem) : statusLines(entry, flags);
  let last = '';
  let owesGap = false;
  while (!signal.aborted) {
    const entries: Entry[] = await Promise.all(
      syncs.map((sync) =>
        readStatusOf(storeOf(sync), sync.name).catch((error) => ({ sync: sync.name, problems: problemsOf(error) })),
      ),
    );
    const time = new Date().toISOString();
    const blocks = entries.map(linesOf);
    if (flags.json) printJson({ time, syncs: entries }, { line: true });
    else if (screen) {
      const overflows = entries.length > 1 && paragraphs(blocks).length >= terminalSize().rows;
      const overview = entries.flatMap((entry) => (isFailed(entry) ? linesOf(entry) : [headline(entry)]));
      screen.draw(paragraphs(overflows ? [overview, ...blocks] : blocks));
    } else {
      const now = JSON.stringify(entries.map(gist));
      // Only a write shows that a reader such as `head` has left, so the gap after a report comes a round later.
      if (owesGap) print('');
      owesGap = now !== last;
      if (owesGap) print(`--- ${time}`, ...paragraphs(blocks));
      last = now;
    }
    await systemClock.sleep(WATCH_MS, signal);
  }
}

/** What is worth another report in a pipe: ages alone are not. */
function gist(entry: Entry): unknown {
  return isFailed(entry) ? entry : [entry.phase, verdict(entry), entry.cause, entry.heldDigest];
}
