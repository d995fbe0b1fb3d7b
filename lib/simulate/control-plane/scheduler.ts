import { SyncError } from '../../base/errors.ts';
import { type JsonObject, stringifyJson } from '../../base/json.ts';
import { unlessCode } from '../../kube/api.ts';
import type { Binaries } from './binaries.ts';
import { serverEnv, servingFlags } from './flags.ts';
import { causeIn, Daemon, despitePortRaces, freePort, runToEnd } from './process.ts';
import { connectedTo } from './scheduler-config.ts';
import type { Site } from './site.ts';
import { featureFlags } from './tuning.ts';

/** A scheduler to try: its config, and the programs to run it with. */
export interface Candidate {
  /** Unique among the candidates, and the same in every run. */
  name: string;
  /** A KubeSchedulerConfiguration. */
  config: JsonObject;
  /** The values of `spec.schedulerName` that it answers for. */
  schedulerNames: string[];
  binaries: Binaries & { scheduler: string };
  /** The scheduler's own, such as `v1.34.3`, if it tells. */
  version?: string;
}

export interface SchedulerOptions {
  /** More flags. `--feature-gates` may be repeated. */
  flags?: string[];
  /** Takes each line of the scheduler's log as it comes. */
  onLog?: (line: string) => void;
  signal?: AbortSignal;
}

/** No server can listen on port 0. */
const NOWHERE = 'https://127.0.0.1:0';

async function commandFor({ binaries, config }: Candidate, site: Site, url: string, signal?: AbortSignal) {
  const kubeconfig = site.write('scheduler-kubeconfig.json', JSON.stringify(site.kubeconfig(url)));
  const file = site.write('scheduler.json', stringifyJson(connectedTo(kubeconfig, config)));
  return {
    args: [`--config=${file}`, ...(await featureFlags(binaries.scheduler, signal))],
    // A plugin with a client of its own looks here.
    env: { ...serverEnv(), KUBECONFIG: kubeconfig },
  };
}

/** Has the scheduler itself judge its config. It builds every plugin, writes the config out and exits. */
export async function checkCandidate(candidate: Candidate, site: Site, signal?: AbortSignal): Promise<void> {
  const { args, env } = await commandFor(candidate, site, NOWHERE, signal);
  const check = [...args, '--secure-port=0', `--write-config-to=${site.path('checked.yaml')}`];
  const { code, output } = await runToEnd(candidate.binaries.scheduler, check, { env, timeoutMs: 30_000, signal });
  // A plugin that needs the API server in order to start can only be judged with one.
  if (code === 0 || code === null || causeIn(output).includes(new URL(NOWHERE).host)) return;
  throw new SyncError({
    object: `the scheduler ${candidate.name}`,
    cause: `it refuses to start: ${causeIn(output) || `exit code ${code}`}`,
    remedy: 'correct its KubeSchedulerConfiguration',
  });
}

export async function versionOf(scheduler: string, signal?: AbortSignal): Promise<string | undefined> {
  const { output } = await runToEnd(scheduler, ['--version'], { env: serverEnv(), timeoutMs: 30_000, signal });
  return /^Kubernetes (v\S+)/m.exec(output)?.[1];
}

/** Resolves once the scheduler has read the cluster at `url`. */
export async function startScheduler(
  candidate: Candidate,
  site: Site,
  url: string,
  { flags = [], onLog, signal }: SchedulerOptions,
): Promise<Daemon> {
  const { args, env } = await commandFor(candidate, site, url, signal);
  const options = { logFile: site.path('scheduler.log'), env, onLog, label: `the scheduler ${candidate.name}` };
  return despitePortRaces(async () => {
    const port = await freePort();
    const serving = servingFlags((name) => site.path(name), port);
    const daemon = new Daemon(candidate.binaries.scheduler, [...args, ...serving, ...flags], options);
    const connection = site.connect('local scheduler', `https://127.0.0.1:${port}`);
    // Before 1.31 there is no /readyz.
    const isReady = async () => (await unlessCode(connection.ask('/readyz'), 404)) ?? connection.ask('/healthz');
    await daemon.ready(isReady, signal).finally(() => connection.close());
    return daemon;
  });
}
