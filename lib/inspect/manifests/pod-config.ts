import { existsSync } from 'node:fs';
import { basename, delimiter, posix } from 'node:path';
import { stringify } from 'yaml';
import { groupBy } from '../../base/collections.ts';
import { messageOf, SyncError } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { parseUrl } from '../../base/url.ts';
import type { ConfigInput, SyncInput } from '../../config/schema.ts';
import type { PluginConfig } from '../../config/selection-schema.ts';
import type { SourceRef, SyncConfig } from '../../config/types.ts';
import { chooseContext, kubeconfigFiles, readKubeconfig } from '../../kube/credentials/kubeconfig-file.ts';
import { compileModule } from '../../plugins/module.ts';

export const CONFIG_FOLDER = '/etc/kube-syncer';
export const CONFIG_FILE = 'kube-syncer.yaml';
export const SECRET_FOLDER = '/var/run/kube-syncer';

/** A config as a Pod reads it. */
export interface PodConfig {
  /** The config and its plugins' code, by file name. They go into a ConfigMap. */
  files: Record<string, string>;
  /** Files that may hold credentials: each one's path on this machine, by its key in a Secret. They are never printed. */
  secrets: Map<string, string>;
}

const cannotRun = ({ name }: SyncConfig, key: string, cause: string, remedy: string): SyncError =>
  new SyncError({ object: `sync ${name}, ${key}`, cause, remedy });

/** The config as it was written, with each path on this machine turned into one in the Pod. */
export async function podConfig(input: ConfigInput, syncs: SyncConfig[], state: string): Promise<PodConfig> {
  const files: PodConfig['files'] = {};
  const secrets: PodConfig['secrets'] = new Map();

  function inSecret(path: string): string {
    const known = [...secrets].find(([, each]) => each === path)?.[0];
    const key = known ?? unusedKey(basename(path), [...secrets.keys()]);
    secrets.set(key, path);
    return posix.join(SECRET_FOLDER, key);
  }

  function cluster<Ref extends SourceRef>(ref: Ref): Ref {
    if (!('kubeconfig' in ref)) return ref;
    return { ...ref, kubeconfig: kubeconfigFiles(ref.kubeconfig).map(inSecret).join(delimiter) };
  }

  async function plugin(sync: SyncConfig, config: PluginConfig): Promise<PluginConfig> {
    const { module, tls, name } = config;
    if (typeof tls === 'object') {
      const paths = (['ca', 'cert', 'key'] as const).flatMap((key) => (tls[key] ? [[key, inSecret(tls[key])]] : []));
      return { ...config, tls: { ...tls, ...Object.fromEntries(paths) } };
    }
    if (!module) return config;
    const file = unusedKey(`${basename(module)}.mjs`, Object.keys(files));
    files[file] = await compileModule(module).catch((error: unknown) => {
      throw cannotRun(sync, 'plugins', `${module} cannot be bundled (${messageOf(error)})`, 'mend it');
    });
    return { ...config, name: name ?? basename(module), module: posix.join(CONFIG_FOLDER, file) };
  }

  await refuseSpareCredentials(syncs);
  const moved: SyncInput[] = [];
  for (const sync of syncs) {
    refuseLocal(sync);
    const plugins: PluginConfig[] = [];
    for (const each of sync.plugins) plugins.push(await plugin(sync, each));
    const written = input.syncs.find(({ name }) => name === sync.name) as SyncInput;
    const sides = { source: cluster(sync.source), target: cluster(sync.target) };
    moved.push({ ...written, ...sides, ...(plugins.length > 0 && { plugins }) });
  }
  const { $schema: _, ...rest } = input;
  files[CONFIG_FILE] = stringify({ ...rest, state, syncs: moved }, { aliasDuplicateObjects: false });
  return { files, secrets };
}

/** A valid key of a Secret or ConfigMap, as like `name` as it can be. */
function unusedKey(name: string, taken: string[]): string {
  const key = name.replace(/[^\w.-]+/g, '-').replace(/^\.+/, '');
  let unused = key;
  for (let number = 2; taken.includes(unused); number++) unused = `${number}-${key}`;
  return unused;
}

/** A kubeconfig goes into the Secret whole, and a person's own holds a login for every cluster that they work with. */
async function refuseSpareCredentials(syncs: SyncConfig[]): Promise<void> {
  const refs = syncs.flatMap(({ source, target }) => [source, target]).filter((ref) => 'kubeconfig' in ref);
  for (const [path, sharing] of groupBy(refs, ({ kubeconfig }) => kubeconfig)) {
    // The Secret may be made on another machine.
    if (!kubeconfigFiles(path).some((file) => existsSync(file))) continue;
    const kubeconfig = await readKubeconfig(path);
    const used = sharing.map(({ context }) => chooseContext(kubeconfig, context).user);
    const spare = [...kubeconfig.user].filter(([, user]) => !used.includes(user)).map(([name]) => name);
    if (spare.length === 0) continue;
    throw new SyncError({
      object: kubeconfig.origin,
      cause: printable(
        `it also holds logins that no sync uses (${spare.join(', ')}), which must not go into the cluster`,
      ),
      remedy: 'name a file such as "kubectl config view --minify --flatten --context NAME" prints',
    });
  }
}

/** Refuses what only this machine has, and what would put a credential into the ConfigMap. */
function refuseLocal(sync: SyncConfig): void {
  const { source, plugins, record } = sync;
  if ('file' in source) throw cannotRun(sync, 'source.file', 'a Pod cannot read it', 'serve it, and use "url"');
  const url = 'url' in source ? parseUrl(source.url) : undefined;
  if (url?.username || url?.password || url?.search) {
    const cause = 'its login or query may be a credential, and the config goes into a ConfigMap';
    throw cannotRun(sync, 'source.url', cause, 'use an address that needs neither');
  }
  if (plugins.some(({ grpc }) => grpc?.startsWith('unix:')))
    throw cannotRun(sync, 'plugins', 'a Pod cannot reach a socket on this machine', "give a Service's HOST:PORT");
  if (record && !record.s3)
    throw cannotRun(sync, 'record', 'the two replicas share no folder, and keep none', 'record to S3');
}
