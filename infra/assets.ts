import { createHash } from 'node:crypto';
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf, SyncError } from '../lib/base/errors.ts';
import { stringifyJson } from '../lib/base/json.ts';
import type { PluginConfig } from '../lib/config/selection-schema.ts';
import { CONFIG_FILE, type DeployedConfig, type ValuePath } from '../lib/lambda/contract.ts';
import { copyBundle, type FunctionName, REQUIRE_BANNER } from './bundles.ts';
import type { Deployable } from './deployable.ts';

/** A deferred value's path, with its sync's name in place of its position. */
export function namedPath({ config }: Deployable, [index, ...rest]: ValuePath): ValuePath {
  return [config.syncs[Number(index)]?.name ?? '', ...rest];
}

/** Fills a temporary folder with a function's bundle, the config and the files that the config names. */
export function assemble(name: FunctionName, deployable: Deployable): string {
  const folder = mkdtempSync(join(tmpdir(), `kube-syncer-${name}-`));
  try {
    copyBundle(name, folder);
    const { input, config, deferred, unwatched } = deployable;
    const syncs = input.syncs.map((sync, index) => ({
      ...sync,
      // The dispatcher runs no plugin, but needs the same config to tell whether a worker's is outdated.
      plugins: config.syncs[index]?.plugins.map((plugin) => packPlugin(plugin, name === 'worker' ? folder : undefined)),
    }));
    const deployed: DeployedConfig = {
      ...input,
      syncs,
      unwatched,
      deferred: deferred.map(({ path }) => namedPath(deployable, path)),
    };
    writeFileSync(join(folder, CONFIG_FILE), stringifyJson(deployed));
    // Modes go into the zip, and Lambda reads the code as another user than its owner.
    for (const file of readdirSync(folder)) chmodSync(join(folder, file), 0o644);
    return folder;
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
}

function packPlugin(plugin: PluginConfig, folder: string | undefined): PluginConfig {
  const pack = (path: string, extension: string, read: (path: string) => Uint8Array): string => {
    try {
      const content = read(path);
      const name = `plugin-${createHash('sha256').update(content).digest('hex').slice(0, 16)}.${extension}`;
      if (folder) writeFileSync(join(folder, name), content);
      return `./${name}`;
    } catch (error) {
      throw new SyncError({ object: `plugin file ${path}`, cause: `it cannot be bundled (${messageOf(error)})` });
    }
  };
  const { module, tls, name } = plugin;
  if (module)
    return { ...plugin, name: name ?? module.split(/[\\/]/).at(-1), module: pack(module, 'mjs', bundleModule) };
  if (typeof tls !== 'object' || !tls.ca) return plugin;
  return { ...plugin, tls: { ...tls, ca: pack(tls.ca, 'pem', (path) => readFileSync(path)) } };
}

function bundleModule(path: string): Uint8Array {
  const { buildSync }: typeof import('esbuild') = createRequire(import.meta.url)('esbuild');
  const { outputFiles } = buildSync({
    entryPoints: [path],
    // The output names its inputs, and must not depend on where the project lies.
    absWorkingDir: dirname(path),
    bundle: true,
    platform: 'node',
    target: 'node24',
    format: 'esm',
    banner: { js: REQUIRE_BANNER },
    logLevel: 'silent',
    write: false,
  });
  return Buffer.concat(outputFiles.map((file) => file.contents));
}
