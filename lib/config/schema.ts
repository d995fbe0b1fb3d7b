import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import type { z } from 'zod';
import { configFaults, sizeFault, syncFaults } from './consistency.ts';
import { parseDuration } from './duration.ts';
import { configError, type Fault, faultsOf, formatPath, type Locate, wordIssue } from './problems.ts';
import { resolvePluginPaths } from './selection-schema.ts';
import { configSchema, syncSchema } from './shapes.ts';
import { isStateFolder } from './state-place.ts';
import type { ClusterRef, Config, GuardConfig, RecordConfig, SourceRef, SyncConfig } from './types.ts';

/** A sync as it is written, in a file or in the construct's props. */
export type SyncInput = z.input<typeof syncSchema>;
export type ConfigInput = z.input<typeof configSchema>;

type Checked = z.output<typeof syncSchema>;

const STANDBY_GUARD: GuardConfig = {
  maxDeletes: 50,
  per: 600_000,
  protect: [
    'namespaces',
    'customresourcedefinitions.apiextensions.k8s.io',
    'persistentvolumeclaims',
    'persistentvolumes',
  ],
};

/** Validates a whole config and fills in its defaults. Relative paths start at `baseDir`. */
export function parseConfig(input: unknown, baseDir = process.cwd(), locate: Locate = formatPath): Config {
  const config = check(configSchema, input, configFaults, locate);
  return {
    state: resolveState(config.state, baseDir),
    schedule: milliseconds(config.schedule),
    syncs: config.syncs.map((sync) => completeSync(sync, baseDir)),
  };
}

export function parseSync(input: unknown, baseDir = process.cwd(), locate: Locate = formatPath): SyncConfig {
  return completeSync(check(syncSchema, input, syncFaults, locate), baseDir);
}

export function resolveState(state: string, baseDir: string): string {
  return isStateFolder(state) ? resolvePath(state, baseDir) : state;
}

function check<T>(schema: z.ZodType<T>, input: unknown, moreFaults: (input: unknown) => Fault[], locate: Locate): T {
  const tooLarge = sizeFault(input);
  if (tooLarge) throw configError([tooLarge], locate);
  const result = schema.safeParse(input, { error: wordIssue });
  const faults = [...faultsOf(result.error?.issues ?? []), ...moreFaults(input)];
  if (!result.success || faults.length > 0) throw configError(faults, locate);
  return result.data;
}

function completeSync(sync: Checked, baseDir: string): SyncConfig {
  const { guard: _, readiness, record, ...rest } = sync;
  const guard = completeGuard(sync);
  return {
    ...rest,
    ...(sync.profile === 'simulator' && { redact: sync.redact ?? true }),
    source: completeCluster(sync.source, baseDir),
    target: completeCluster(sync.target, baseDir) as ClusterRef,
    window: milliseconds(sync.window),
    audit: milliseconds(sync.audit),
    placement: sync.placement ?? 'baseline',
    allowLiveTarget: sync.allowLiveTarget ?? false,
    standby: sync.standby ?? { replicas: 'zero' },
    plugins: sync.plugins.map((plugin) => resolvePluginPaths(plugin, baseDir)),
    ...(guard && { guard }),
    ...(readiness && { readiness: { ...readiness, maxStaleness: parseDuration(readiness.maxStaleness ?? '') } }),
    ...(record && { record: completeRecord(record, baseDir) }),
  };
}

function completeRecord(record: NonNullable<Checked['record']>, baseDir: string): RecordConfig {
  const { folder, keep, snapshotEvery, ...rest } = record;
  return {
    ...rest,
    ...(folder && { folder: resolvePath(folder, baseDir) }),
    ...(keep && { keep: milliseconds(keep) }),
    ...(snapshotEvery && { snapshotEvery: milliseconds(snapshotEvery) }),
  };
}

function completeGuard({ guard, profile }: Checked): GuardConfig | undefined {
  const defaults = profile === 'standby' ? structuredClone(STANDBY_GUARD) : undefined;
  if (guard === undefined) return defaults;
  if (guard === false) return undefined;
  const maxDeletes = guard.maxDeletes ?? defaults?.maxDeletes;
  return {
    ...(maxDeletes !== undefined && { maxDeletes }),
    per: milliseconds(guard.per),
    protect: guard.protect ?? defaults?.protect ?? [],
  };
}

/** The consistency rules have left exactly one form. Its readers tell the forms apart by which keys are there. */
function completeCluster(cluster: Checked['source'], baseDir: string): SourceRef {
  const kubeconfig = cluster.kubeconfig && resolveList(cluster.kubeconfig, baseDir);
  const file = cluster.file && resolvePath(cluster.file, baseDir);
  const keys = Object.entries({ ...cluster, kubeconfig, file });
  return Object.fromEntries(keys.filter(([, value]) => value !== undefined)) as SourceRef;
}

/** `a:b` lists files as KUBECONFIG does, unless one file has that name. */
function resolveList(list: string, baseDir: string): string {
  const paths = existsSync(resolvePath(list, baseDir)) ? [list] : list.split(delimiter).filter(Boolean);
  return paths.map((path) => resolvePath(path, baseDir)).join(delimiter);
}

function resolvePath(path: string, baseDir: string): string {
  return /^~[/\\]/.test(path) ? join(homedir(), path.slice(2)) : resolve(baseDir, path);
}

function milliseconds(checked: string): number {
  return parseDuration(checked) as number;
}
