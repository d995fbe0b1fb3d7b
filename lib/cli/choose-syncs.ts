import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { SyncError } from '../base/errors.ts';
import { isGzip, isPipe, readUpTo, STDIN } from '../base/files.ts';
import { decodeText, printable } from '../base/text.ts';
import { configError, faultsOf, type Locate, wordIssue } from '../config/problems.ts';
import { parseConfig, resolveState } from '../config/schema.ts';
import { stateSchema } from '../config/shapes.ts';
import { stateNamespace } from '../config/state-place.ts';
import type { Config, SyncConfig } from '../config/types.ts';
import { findContexts } from '../inspect/contexts.ts';
import { defaultKubeconfig, readKubeconfig } from '../kube/credentials/kubeconfig-file.ts';
import { checkSelections, readConfigFile } from '../run/load-config.ts';
import { MAX_SNAPSHOT_BYTES } from '../sources/limits.ts';
import { DEFAULT_CONFIG, type SharedFlags } from './flags.ts';

export interface Needs {
  /**
   * The clusters that flags must name where there is no config file. Default: both. The other side of such a sync
   * is a placeholder that cannot be opened.
   */
  sides?: ('source' | 'target')[];
  /** How far selectors and transforms are checked: `plugins` (the default) also loads and asks each plugin. */
  check?: 'schema' | 'expressions' | 'plugins';
}

export interface Context extends Config {
  /** Every sync, or the one that `--sync` names. */
  syncs: SyncConfig[];
  /** The config file; undefined where flags describe the sync. */
  file?: string;
}

const SYNC_FLAGS = {
  source: '--source',
  target: '--target',
  sourceContext: '--source-context',
  targetContext: '--target-context',
  profile: '--profile',
} as const;

/** The syncs that the flags choose, from the config file or from the flags themselves. */
export async function loadContext(flags: SharedFlags, needs: Needs = {}): Promise<Context> {
  const { sides = ['source', 'target'], check = 'plugins' } = needs;
  const given = Object.entries(SYNC_FLAGS).find(([key]) => flags[key as keyof SharedFlags] !== undefined)?.[1];
  if (given && flags.config !== undefined) {
    throw new SyncError({
      object: given,
      cause: 'it describes a sync without a config file, and --config names one',
      remedy: 'leave one of them out',
    });
  }
  if (given || (flags.config === undefined && !existsSync(DEFAULT_CONFIG))) {
    const isStateInTarget = flags.state !== undefined && stateNamespace(flags.state) !== undefined;
    await requireSides(flags, isStateInTarget ? [...new Set([...sides, 'target' as const])] : sides, given);
    const config = await configFromFlags(flags);
    return { ...config, state: stateOf(flags, config.state) };
  }
  const path = flags.config ?? DEFAULT_CONFIG;
  const file = await readConfigFile(path);
  const syncs = file.config.syncs.filter(({ name }) => flags.sync === undefined || name === flags.sync);
  if (syncs.length === 0) {
    throw new SyncError({
      object: path,
      cause: `it has no sync named "${flags.sync}"`,
      remedy: `pass --sync with one of ${file.config.syncs.map(({ name }) => name).join(', ')}`,
    });
  }
  if (check !== 'schema') await checkSelections(file, syncs, { plugins: check === 'plugins' });
  return { ...file.config, state: stateOf(flags, file.config.state), syncs, file: path };
}

/** For a command that works on exactly one sync. */
export async function loadSync(flags: SharedFlags, needs: Needs = {}): Promise<Context & { sync: SyncConfig }> {
  const context = await loadContext(flags, needs);
  const [sync, ...others] = context.syncs;
  if (sync && others.length === 0) return { ...context, sync };
  throw new SyncError({
    object: context.file ?? 'the config',
    cause: `it has several syncs (${context.syncs.map(({ name }) => name).join(', ')}), and this command takes one`,
    remedy: 'choose one with --sync NAME',
  });
}

async function requireSides(
  flags: SharedFlags,
  sides: ('source' | 'target')[],
  given: string | undefined,
): Promise<void> {
  const lacking = sides.filter((side) => flags[side] === undefined && flags[`${side}Context`] === undefined);
  if (lacking.length === 0) return;
  const missing = lacking.map((side) => `--${side} KUBECONFIG`);
  const offer = await offerContexts(lacking);
  if (given) {
    throw new SyncError({
      object: given,
      cause: 'it describes a sync without a config file, and that sync lacks a cluster',
      remedy: `add ${missing.join(' ')}, or leave out ${given} to use ${DEFAULT_CONFIG}${offer}`,
    });
  }
  throw new SyncError({
    object: DEFAULT_CONFIG,
    cause: 'there is no such config file in this folder',
    remedy: `write one with "kube-syncer init", name one with --config FILE, or pass ${missing.join(' ')}${offer}`,
  });
}

export async function configFromFlags(flags: SharedFlags): Promise<Config> {
  if (flags.source === '-') return configFromFlags({ ...flags, source: STDIN });
  const cluster = (side: 'source' | 'target') => {
    const context = flags[`${side}Context`];
    return { kubeconfig: flags[side] ?? (context === undefined ? `(no --${side})` : defaultKubeconfig()), context };
  };
  const isFile = flags.source !== undefined && (await holdsObjects(flags.source));
  const sync = {
    name: flags.sync ?? 'default',
    source: isFile ? { file: flags.source, context: flags.sourceContext } : cluster('source'),
    target: cluster('target'),
    profile: flags.profile,
  };
  const locate: Locate = ([, , key, part]) =>
    key === 'name' ? '--sync' : `--${String(key)}${part === 'context' ? '-context' : ''}`;
  return parseConfig({ syncs: [sync] }, process.cwd(), locate);
}

export function stateOf({ state }: SharedFlags, otherwise: string): string {
  if (state === undefined) return otherwise;
  const { error } = stateSchema.safeParse(state, { error: wordIssue });
  if (error) throw configError(faultsOf(error.issues), () => '--state');
  return resolveState(state, process.cwd());
}

/** Parsing a larger dump, only to find that it is no kubeconfig, would take seconds. */
const MOST_PARSED_BYTES = 1024 * 1024;

/** Whether `--source` names a file, folder or pipe of objects, and not a kubeconfig. */
export async function holdsObjects(path: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats || !(stats.isFile() || isPipe(path, stats))) return stats?.isDirectory() ?? false;
  // What is read of a pipe now is all that its later readers get.
  const bytes = await readUpTo(path, stats.isFile() ? MOST_PARSED_BYTES : MAX_SNAPSHOT_BYTES).catch(() => Buffer.of());
  const head = bytes.subarray(0, MOST_PARSED_BYTES);
  if (!isGzip(head) && !/\b(metadata|items)["']?\s*:/.test(decodeText(head))) return false;
  // Either may quote the other: a ConfigMap can hold a kubeconfig, and a kubeconfig's extensions can hold objects.
  if (bytes.length > MOST_PARSED_BYTES || !decodeText(head).includes('contexts')) return true;
  return readKubeconfig(path).then(
    () => false,
    () => true,
  );
}

/** The end of a remedy, which offers the contexts that kubectl knows. Empty where there are none. */
async function offerContexts(sides: string[]): Promise<string> {
  const names = (await findContexts(undefined).catch(() => [])).map(({ context }) => context);
  const flags = sides.map((side) => `--${side}-context NAME`).join(' ');
  return names.length > 0 ? printable(`. Or pass ${flags}; ${defaultKubeconfig()} has ${names.join(', ')}`) : '';
}
