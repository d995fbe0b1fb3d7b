import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SyncError } from '../base/errors.ts';
import { cloneJson, type JsonObject, parseJson, setField, stringifyJson } from '../base/json.ts';
import { decodeText } from '../base/text.ts';
import { parseConfig, parseSync, type SyncInput } from '../config/schema.ts';
import { tableNameOf } from '../config/state-place.ts';
import type { Config, SyncConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';
import { CONFIG_FILE, type DeployedConfig, ENV, type ValuePath, valueKey } from './contract.ts';

export function requiredEnv(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new SyncError({ object: name, cause: 'it is not set', remedy: 'deploy with the KubeSyncer construct' });
}

/** The config that a function was deployed with, for one invocation. */
export class Deployment {
  readonly table = requiredEnv(ENV.table);
  /** The dimension that tells this deployment's metrics from another's. */
  readonly service = tableNameOf(this.table);
  readonly unwatched: string[];
  readonly #folder: string;
  readonly #input: Omit<DeployedConfig, 'deferred' | 'unwatched'>;
  readonly #deferred: ValuePath[];
  #values?: Promise<JsonObject>;

  /** `entryUrl` is the handler's own, beside which the construct puts the config. */
  constructor(entryUrl: string) {
    const path = process.env[ENV.config] ?? fileURLToPath(new URL(CONFIG_FILE, entryUrl));
    const { deferred = [], unwatched = [], ...input } = parseJson(decodeText(readFileSync(path))) as DeployedConfig;
    this.#folder = dirname(path);
    this.#input = input;
    this.#deferred = deferred;
    this.unwatched = unwatched;
  }

  /** With stand-ins for the deferred values, which is enough to schedule by. */
  outline(): Config {
    return parseConfig(this.#input, this.#folder);
  }

  async sync(name: unknown): Promise<SyncConfig> {
    return parseSync(await this.#withValues(name), this.#folder);
  }

  /** Changes with any of the sync's settings. That covers a module plugin's code, whose file is named by its hash. */
  async revisionOf(name: string): Promise<string> {
    return shortHash(stringifyJson(await this.#withValues(name)));
  }

  async #withValues(name: unknown): Promise<SyncInput> {
    const input = cloneJson(syncNamed(name, this.#input.syncs));
    const paths = this.#deferred.filter(([owner]) => owner === name);
    for (const path of paths) {
      this.#values ??= deferredValues();
      const value = (await this.#values)[valueKey(path)];
      if (value === undefined) {
        const remedy = 'wait for the deployment to finish';
        throw new SyncError({ object: valueKey(path), cause: 'its value has not been deployed', remedy });
      }
      const parent = path.slice(1, -1).reduce((object, key) => object[key] as JsonObject, input as JsonObject);
      setField(parent, String(path.at(-1)), value);
    }
    return input;
  }
}

export function syncNamed<Sync extends { name: string }>(name: unknown, syncs: Sync[]): Sync {
  const sync = syncs.find((each) => each.name === name);
  if (sync) return sync;
  throw new SyncError({
    object: `sync ${JSON.stringify(name)?.slice(0, 100)}`,
    cause: 'this deployment has no such sync',
    remedy: `send { "sync": NAME } with one of ${syncs.map((each) => each.name).join(', ')}`,
  });
}

async function deferredValues(): Promise<JsonObject> {
  const setting = requiredEnv(ENV.values);
  const text = setting.startsWith('arn:') ? await (await import('../aws/secrets.ts')).readSecret(setting) : setting;
  return parseJson(text) as JsonObject;
}
