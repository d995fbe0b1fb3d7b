import { execFileSync } from 'node:child_process';
import { Token } from 'aws-cdk-lib';
import { isJsonObject, stringifyJson } from '../lib/base/json.ts';
import { sizeFault } from '../lib/config/consistency.ts';
import { configError, type Fault, type Locate } from '../lib/config/problems.ts';
import { parseConfig, type SyncInput } from '../lib/config/schema.ts';
import { syncSchema } from '../lib/config/shapes.ts';
import type { Config, SyncConfig } from '../lib/config/types.ts';
import { WORKER_MARGIN_MS } from '../lib/lambda/contract.ts';
import { builtFile } from './bundles.ts';
import type { KubeSyncerProps } from './props.ts';
import { type Deferred, liftTokens } from './tokens.ts';

export const LAMBDA_LIMIT_MS = 900_000;
const DAY_MS = 86_400_000;
/** A login, or a query that signs or authorises the request. */
const URL_CREDENTIAL = /^\w+:\/\/[^/]*@|[?&][\w-]*(signature|sig|token|password|secret|api[_-]?key)=/i;

/** A config that can run in Lambda. Both forms hold stand-ins for the deferred values. */
export interface Deployable {
  input: { schedule?: string; syncs: SyncInput[] };
  config: Config;
  deferred: Deferred[];
  /** The syncs whose alarms are switched off. */
  unwatched: string[];
}

export function checkDeployable(props: KubeSyncerProps, locate: Locate): Deployable {
  const { syncs, schedule, mode, window, syncAlarms = true } = props;
  const refuse = (faults: Fault[]): void => {
    if (faults.length > 0) throw configError(faults, locate);
  };
  refuse([sizeFault(syncs) ?? []].flat());
  const lifted = liftTokens(syncs);
  refuse([...lifted.faults, ...defaultFaults({ mode, window })]);
  const input = { schedule, syncs: withDefaults(lifted.syncs, { mode, window }) as SyncInput[] };
  const config = parseConfig(input, process.cwd(), locate);
  refuse([
    ...scheduleFaults(config.schedule),
    ...propFaults(props),
    ...ruleFaults(config, lifted.deferred),
    ...syncs.flatMap((sync, index) =>
      [
        ...clusterFaults(sync, 'source'),
        ...clusterFaults(sync, 'target'),
        ...pluginFaults(sync),
        ...recordFaults(sync),
      ].map((fault) => ({
        ...fault,
        path: ['syncs', index, ...fault.path],
      })),
    ),
  ]);
  const isOff = (name: string): boolean => (typeof syncAlarms === 'object' ? syncAlarms[name] : syncAlarms) === false;
  return { input, config, deferred: lifted.deferred, unwatched: syncs.map(({ name }) => name).filter(isOff) };
}

/** Settings that deploy, but do not do what they seem to. */
export function cautions({ syncs, schedule }: Config): string[] {
  return syncs.flatMap(({ name, mode, window }) => [
    ...(window > LAMBDA_LIMIT_MS ? [`sync ${name}: Lambda ends a window after 15 minutes`] : []),
    ...(mode === 'continuous' && Math.min(window, LAMBDA_LIMIT_MS - WORKER_MARGIN_MS) < 2 * schedule + 60_000
      ? [`sync ${name}: a window shorter than two ticks and a minute can leave gaps; tick more often, or use catch-up`]
      : []),
  ]);
}

/** A warning where the reserved concurrency is too low. A continuous sync has two workers during a handover. */
export function concurrencyCaution({ syncs }: Config, reserved: number | undefined): string | undefined {
  const needed = syncs.length + syncs.filter(({ mode }) => mode === 'continuous').length;
  if (reserved === undefined || Token.isUnresolved(reserved) || reserved >= needed) return undefined;
  return `reservedConcurrency is ${reserved}, and these syncs can need ${needed} workers at once, so some will be throttled`;
}

function ruleFaults({ syncs }: Config, deferred: Deferred[]): Fault[] {
  const hasRules = ({ select, transforms, plugins }: SyncConfig): boolean =>
    Object.keys(select).length + transforms.length + plugins.length > 0;
  if (!syncs.some(hasRules)) return [];
  const options = { input: stringifyJson(syncs), encoding: 'utf8', maxBuffer: Infinity } as const;
  const faults: Fault[] = JSON.parse(execFileSync(process.execPath, [builtFile('checker', 'index.js')], options));
  // A stand-in's faults say nothing of the value.
  const unknown = new Set(deferred.map(({ path }) => String(['syncs', ...path])));
  return faults.filter(({ path }) => !unknown.has(String(path)));
}

type Defaults = Pick<KubeSyncerProps, 'mode' | 'window'>;

function defaultFaults(defaults: Defaults): Fault[] {
  const { error } = syncSchema.pick({ mode: true, window: true }).safeParse(defaults);
  return (error?.issues ?? []).map(({ path: [key], message }) => ({
    path: [String(key)],
    cause: key === 'mode' ? 'must be continuous or catch-up' : message,
  }));
}

/** What is not a list of mappings is left for the schema to refuse. */
function withDefaults(syncs: unknown, { mode, window }: Defaults): unknown {
  if (!Array.isArray(syncs)) return syncs;
  return syncs.map((sync) =>
    isJsonObject(sync) ? { ...sync, mode: sync.mode ?? mode, window: sync.window ?? window } : sync,
  );
}

/** Props that describe what the construct would create, by the prop that stands in for it. */
const REPLACES = { table: ['tableName', 'pointInTimeRecovery', 'deletionProtection'], role: ['roleName'] } as const;

function propFaults(props: KubeSyncerProps): Fault[] {
  const clashes = (['table', 'role'] as const).flatMap((given) =>
    REPLACES[given]
      .filter((key) => props[given] && props[key] !== undefined)
      .map((key) => ({
        path: [key],
        cause: `has no effect on an existing ${given}`,
        remedy: `set it on the ${given}`,
      })),
  );
  const names = props.syncs.map(({ name }) => name);
  const unknown = Object.keys(props.syncAlarms ?? {})
    .filter((name) => !names.includes(name))
    .map((name) => ({ path: ['syncAlarms', name], cause: 'names no sync', remedy: `use one of ${names.join(', ')}` }));
  return [...clashes, ...unknown];
}

function scheduleFaults(schedule: number): Fault[] {
  if (schedule % 60_000 === 0 && schedule <= DAY_MS) return [];
  return [{ path: ['schedule'], cause: 'must be whole minutes, from 1m to 1d, to be deployed' }];
}

function clusterFaults(sync: SyncInput, side: 'source' | 'target'): Fault[] {
  const { kubeconfig, inCluster, file, url, secret }: SyncInput['source'] = sync[side];
  const fault = (key: string, cause: string, remedy: string): Fault[] => [{ path: [side, key], cause, remedy }];
  const reachable = 'use { eks: NAME }, or store the kubeconfig in Secrets Manager and use { secret: ARN }';
  if (kubeconfig) return fault('kubeconfig', 'is a local file, which a function cannot read', reachable);
  if (inCluster) return fault('inCluster', 'cannot be deployed, since a function runs in no cluster', reachable);
  if (file) return fault('file', 'is local, so a function cannot read it', 'serve it and use { url: URL }');
  if (url && URL_CREDENTIAL.test(url)) {
    return fault(
      'url',
      'holds a credential, which would be stored with the code',
      'restrict access by network instead',
    );
  }
  if (secret && !Token.isUnresolved(secret) && !/^[\w/+=.@:!-]+$/.test(secret)) {
    return fault('secret', "is not a secret's ARN or name", 'store the kubeconfig in Secrets Manager and give its ARN');
  }
  return [];
}

function recordFaults({ record }: SyncInput): Fault[] {
  if (record?.folder !== undefined) {
    return [{ path: ['record', 'folder'], cause: 'would be lost with each Lambda instance', remedy: 'record to s3' }];
  }
  if (record?.kmsKey && !/^(arn:.*:key\/|\$\{Token)/.test(record.kmsKey)) {
    return [{ path: ['record', 'kmsKey'], cause: "must be a key's ARN, to be granted", remedy: 'use key.keyArn' }];
  }
  if (!record?.s3 || record.s3.startsWith('s3://')) return [];
  const cause = 'must show its bucket, to be granted';
  return [{ path: ['record', 's3'], cause, remedy: 'use bucket.s3UrlForObject(PREFIX)' }];
}

function pluginFaults({ plugins = [] }: SyncInput): Fault[] {
  return plugins.flatMap(({ grpc, tls }, index): Fault[] => {
    if (grpc?.startsWith('unix:')) {
      return [{ path: ['plugins', index, 'grpc'], cause: 'is a local socket', remedy: 'use HOST:PORT' }];
    }
    if (typeof tls !== 'object' || !tls.key) return [];
    const cause = 'is a credential, which would be stored with the code';
    return [{ path: ['plugins', index, 'tls', 'key'], cause, remedy: 'use a security group, or a Lambda plugin' }];
  });
}
