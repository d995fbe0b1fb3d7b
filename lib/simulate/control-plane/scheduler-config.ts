import { SyncError } from '../../base/errors.ts';
import { readUpTo, unreadablePath } from '../../base/files.ts';
import { isJsonObject, type JsonObject } from '../../base/json.ts';
import { decodeText } from '../../base/text.ts';
import { parseDocuments } from '../../sources/documents.ts';
import { Allowance } from '../../sources/limits.ts';

const TYPE = { apiVersion: 'kubescheduler.config.k8s.io/v1', kind: 'KubeSchedulerConfiguration' };
const DEFAULT_NAME = 'default-scheduler';
const MOST_BYTES = 2 ** 20;

const packing = {
  schedulerName: DEFAULT_NAME,
  // It prefers an emptier Node wherever CPU and memory are used unevenly, which undoes the packing.
  plugins: { score: { disabled: [{ name: 'NodeResourcesBalancedAllocation' }] } },
  pluginConfig: [{ name: 'NodeResourcesFit', args: { scoringStrategy: { type: 'MostAllocated' } } }],
};

export const PRESETS = new Map<string, JsonObject>([
  ['default', TYPE],
  ['most-allocated', { ...TYPE, profiles: [packing] }],
]);

const objectsIn = (list: unknown): JsonObject[] => (Array.isArray(list) ? list.filter(isJsonObject) : []);

export async function readSchedulerConfig(path: string): Promise<JsonObject> {
  const bytes = await readUpTo(path, MOST_BYTES).catch((error: unknown) => Promise.reject(unreadablePath(path, error)));
  const documents = bytes.length > MOST_BYTES ? [] : parseDocuments(decodeText(bytes), path, new Allowance(path));
  const configs = objectsIn(documents.map(({ value }) => value)).filter(({ kind }) => kind === TYPE.kind);
  const [config] = configs;
  if (!config || configs.length > 1) {
    throw new SyncError({
      object: path,
      cause: `it holds ${config ? 'more than one' : 'no'} ${TYPE.kind}`,
      remedy: `give a file with one, which starts with "apiVersion: ${TYPE.apiVersion}" and "kind: ${TYPE.kind}"`,
    });
  }
  refuseOtherClusters(config, path);
  return config;
}

/** The scheduler's own connection is replaced, but these two would reach the cluster that the file was written for. */
function refuseOtherClusters(config: JsonObject, object: string): void {
  if (objectsIn(config.extenders).some(({ bindVerb }) => bindVerb)) {
    const cause = 'an extender has a bindVerb, so it would bind Pods in the cluster that it serves';
    throw new SyncError({ object, cause, remedy: 'remove bindVerb' });
  }
  for (const { name, args } of objectsIn(config.profiles).flatMap(({ pluginConfig }) => objectsIn(pluginConfig))) {
    const key =
      isJsonObject(args) &&
      Object.keys(args).find((key) => /^(kubeconfig|kubeMaster|masterOverride)/i.test(key) && args[key]);
    if (key)
      throw new SyncError({
        object,
        cause: `the plugin ${name} would reach another cluster`,
        remedy: `remove its ${key}`,
      });
  }
}

export function schedulerNamesOf({ profiles }: JsonObject): string[] {
  const names = objectsIn(profiles).map(({ schedulerName }) => String(schedulerName ?? DEFAULT_NAME));
  return names.length > 0 ? names : [DEFAULT_NAME];
}

/** The config as it is run: alone, unthrottled, and with no way to any cluster but this one. */
export function connectedTo(kubeconfig: string, config: JsonObject): JsonObject {
  return {
    ...config,
    clientConnection: { kubeconfig, qps: -1 },
    leaderElection: { leaderElect: false },
    enableProfiling: false,
    enableContentionProfiling: false,
  };
}
