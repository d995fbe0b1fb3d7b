import { once, setMaxListeners } from 'node:events';
import { type Command, Option } from 'commander';
import { causeOf } from '../../apply/failures.ts';
import { SyncError } from '../../base/errors.ts';
import type { SyncConfig } from '../../config/types.ts';
import { noCounts } from '../../engine/reporter.ts';
import type { SyncEvent, WindowResult } from '../../engine/types.ts';
import { withStores } from '../../run/connect.ts';
import type { Monitor } from '../../run/monitor/monitor.ts';
import { type Activity, runSync } from '../../run/sync.ts';
import type { Store } from '../../state/store.ts';
import { loadContext } from '../choose-syncs.ts';
import { type Failed, failed, isFailed } from '../failure.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { EXIT, exitWith, print, printJson, warn } from '../output.ts';
import { describeCounts, progressFor } from '../progress.ts';
import { describeHolder, LEASE_WAIT_MS, liveLease } from '../state.ts';
import { obstacles, readinessSummary, verdict } from '../status-view.ts';
import { interruption } from '../terminal.ts';
import { diff } from './diff.ts';

interface RunFlags extends SharedFlags {
  once?: boolean;
  dryRun?: boolean;
  verbose?: boolean;
  wait?: boolean;
  listen?: string;
}

/** What `--wait` says where a plain run would end. */
const SUPERVISED_NOTES: Partial<Record<Activity, string>> = {
  promoted: 'its target has been promoted, so it runs no more. Take it out of the config',
  removed: 'its state is gone, so it is taken to be removed. To copy everything again, restart this process',
};

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Runs every sync until it is stopped, and waits out outages. SIGINT and SIGTERM checkpoint first, ' +
      'and the next run goes on from there.',
    examples: [
      ['Run every sync in kube-syncer.yaml', 'run'],
      ['Catch up and exit, without a config file', 'run --once --source prod.yaml --target sim.yaml'],
      ['Under a supervisor, as one of two replicas', 'run --wait --listen :8080 --state configmap://kube-syncer'],
      ['See what one sync would do', 'run --dry-run --sync prod-to-sim'],
    ],
    footer: `Exit codes:
  0  stopped by a signal; with --wait, also once every sync is promoted;
     with --once, in step; with --dry-run, it would be
  1  with --once or --dry-run, objects are parked or held, or a resource cannot be read
  2  a usage or config error, or a cluster or the state cannot be used`,
  })
    .option('--once', 'catch up, then exit')
    .option('--dry-run', 'show the changes as "diff" does, and write nothing anywhere')
    .addOption(
      new Option(
        '--wait',
        "for supervisors: wait for another replica's lease, and for a cluster that is down at the start",
      ).conflicts(['once', 'dryRun']),
    )
    .addOption(new Option('--listen <host:port>', 'serve /healthz, /readyz and /metrics').conflicts('dryRun'))
    .option('--verbose', 'print a line for each object that is written')
    .action((flags: RunFlags) => (flags.dryRun ? diff(flags) : run(flags)));
}

async function run(flags: RunFlags): Promise<void> {
  const { state, syncs, schedule } = await loadContext(flags);
  const several = syncs.length > 1;
  const giveUp = new AbortController();
  const signal = AbortSignal.any([interruption({ endless: !flags.once }), giveUp.signal]);
  setMaxListeners(0, signal);
  const progress = progressFor(flags);

  async function runOne(sync: SyncConfig, store: Store, monitor?: Monitor): Promise<WindowResult | Failed | undefined> {
    const onEvent = (event: SyncEvent): void => {
      monitor?.event(sync.name, event);
      progress.event(sync.name, event);
    };
    let lastActivity: Activity | undefined;
    const onActivity = (activity: Activity): void => {
      monitor?.activity(sync.name, activity);
      const text = flags.wait && activity !== lastActivity && SUPERVISED_NOTES[activity];
      if (text) onEvent({ type: 'note', text });
      lastActivity = activity;
    };
    const counts = noCounts();
    const options = {
      state: store,
      signal,
      onEvent,
      onActivity,
      counts,
      waitForLeaseMs: LEASE_WAIT_MS,
      scheduleMs: schedule,
    };
    let result: WindowResult | undefined;
    try {
      await announceWait(sync, store, flags, onEvent);
      if (flags.wait) return await runSync(sync, { ...options, isSupervised: true, isUnattended: true });
      // A sync that is found stopped ends a run of its own. Among others, it waits for its `resync` while they go on.
      result = await runSync(sync, { ...options, task: flags.once ? 'catch-up' : undefined, waitsIfStopped: several });
      if (result.ended === 'stopped') throw refusal(result);
      if (result.ended === 'busy') throw await busy(sync, store);
      if (!flags.once && !signal.aborted) onEvent({ type: 'note', text: 'it has been removed, so it runs no more' });
      return result;
    } catch (error) {
      if (flags.wait) {
        // Only a signal gets it here, and a supervisor's own request to stop is no failure.
        onEvent({ type: 'error', cause: causeOf(error) });
        return undefined;
      }
      // Were the others to go on, nothing would show that this sync is not running. A promoted one is meant not to.
      if (!flags.once && result?.status.phase !== 'promoted') giveUp.abort();
      progress.makeRoom();
      const failure = { ...failed(sync.name, error, several), counts };
      if (!flags.json && describeCounts(counts)) print(`${sync.name}: failed; ${describeCounts(counts)}`);
      if (!flags.once && flags.json)
        printJson({ type: 'failure', time: new Date().toISOString(), ...failure }, { line: true });
      return failure;
    }
  }

  const entries = await withStores(state, async (storeOf) => {
    const stores = new Map(syncs.map((sync) => [sync.name, storeOf(sync)]));
    const monitor = flags.listen === undefined ? undefined : await startMonitor(flags.listen, stores);
    const ended = await Promise.all(syncs.map((sync) => runOne(sync, storeOf(sync), monitor)));
    // Kubernetes restarts a Deployment's container whatever its exit code, and then shows a crash loop.
    if (flags.wait && monitor && !signal.aborted) await once(signal, 'abort');
    monitor?.close();
    return ended.filter((entry) => entry !== undefined);
  }).finally(() => progress.close());
  const results = entries.filter((entry): entry is WindowResult => !isFailed(entry));
  if (flags.once && results.some(({ ended, status }) => ended !== 'caught-up' || !status.inStep))
    exitWith(EXIT.notInStep);
  if (flags.once && flags.json) printJson({ syncs: entries });
  if (!flags.json) for (const result of results) print(...closingLines(result, flags));
}

async function startMonitor(address: string, stores: Map<string, Store>): Promise<Monitor> {
  const { Monitor } = await import('../../run/monitor/monitor.ts');
  const monitor = new Monitor(stores);
  warn(`Serving /healthz, /readyz and /metrics at ${await monitor.listen(address)}`);
  return monitor;
}

async function announceWait(
  { name }: SyncConfig,
  state: Store,
  flags: RunFlags,
  onEvent: (event: SyncEvent) => void,
): Promise<void> {
  // The first window reads the same state, and reports a failure.
  const lease = await liveLease(state, name).catch(() => undefined);
  if (!lease) return;
  const patience = flags.wait ? 'to take over' : `up to ${LEASE_WAIT_MS / 1000} s for it`;
  onEvent({ type: 'note', text: `another worker (${describeHolder(lease)}) holds the lease; waiting ${patience}` });
}

function refusal({ sync, status }: WindowResult): SyncError {
  const object = `sync ${sync}`;
  if (status.phase !== 'promoted') return new SyncError({ object, cause: `it is stopped: ${status.cause}` });
  const remedy = 'take it out of the config. To fail back, sync the other way with "onConflict: adopt"';
  return new SyncError({ object, cause: 'its target has been promoted, so it never runs again', remedy });
}

async function busy({ name }: SyncConfig, store: Store): Promise<SyncError> {
  const lease = await liveLease(store, name);
  return new SyncError({
    object: `sync ${name}`,
    cause: `another worker${lease ? ` (${describeHolder(lease)})` : ''} is running it`,
    remedy: 'stop that worker first, or follow it with "kube-syncer status --watch"',
  });
}

function closingLines({ sync, ended, status, counts }: WindowResult, flags: RunFlags): string[] {
  const writes = describeCounts(counts) || 'nothing written';
  if (!flags.once) return [`${sync}: ended; ${writes}`];
  const outcome = ended === 'caught-up' ? verdict(status) : `did not catch up (${ended})`;
  const unready = status.readiness?.ready === false ? readinessSummary(status, flags) : [];
  return [`${sync}: ${outcome}; ${writes}`, ...obstacles(status, flags), ...unready];
}
