import { isJsonObject, type JsonObject } from '../base/json.ts';
import type { Fault } from './problems.ts';
import { CLUSTER_FORMS, SOURCE_FORMS } from './shapes.ts';

// Rules that span keys. They read the input as it was written, so that they are reported along with its other faults.

const GOES_WITH = { context: ['kubeconfig', 'secret'], region: ['eks'], roleArn: ['eks'], externalId: ['eks'] };
const ONLY_FOR = {
  placement: ['simulator'],
  allowLiveTarget: ['simulator', 'mirror'],
  standby: ['standby'],
  readiness: ['standby'],
};

function clusterFaults(sync: JsonObject, side: 'source' | 'target', forms: readonly string[]): Fault[] {
  const cluster = sync[side];
  if (!isJsonObject(cluster)) return [];
  const given = forms.filter((form) => cluster[form] !== undefined);
  const [form] = given;
  if (!form) {
    // A misspelt key is already reported, and is the likely cause.
    if (Object.keys(cluster).some((key) => !Object.hasOwn(GOES_WITH, key) && !forms.includes(key))) return [];
    return [{ path: [side], cause: 'names no cluster', remedy: `give it one of ${forms.join(', ')}` }];
  }
  if (given.length > 1) return [{ path: [side], cause: `has ${given.join(' and ')}`, remedy: 'keep only one' }];
  if (form === 'eks' && cluster.externalId !== undefined && cluster.roleArn === undefined) {
    return [{ path: [side, 'externalId'], cause: 'goes with roleArn', remedy: 'name the role, or remove it' }];
  }
  return Object.entries(GOES_WITH)
    .filter(([key, owners]) => cluster[key] !== undefined && !owners.includes(form))
    .map(([key, owners]) => ({
      path: [side, key],
      cause: `goes with ${owners.join(' or ')}, not with ${form}`,
      remedy: 'remove it',
    }));
}

function profileFaults(sync: JsonObject): Fault[] {
  const profile = sync.profile ?? 'simulator';
  if (profile !== 'simulator' && profile !== 'mirror' && profile !== 'standby') return [];
  const faults: Fault[] = Object.entries(ONLY_FOR)
    .filter(([key, profiles]) => sync[key] !== undefined && !profiles.includes(profile))
    .map(([key, profiles]) => ({
      path: [key],
      cause: `has no meaning in the ${profile} profile`,
      remedy: `remove it, or set profile to ${profiles.join(' or ')}`,
    }));
  const { guard, target } = sync;
  // Karpenter and Auto Mode start Nodes for waiting Pods, so finding no kubelet there today proves nothing.
  if (profile !== 'standby' && isJsonObject(target) && target.eks !== undefined && !sync.allowLiveTarget) {
    faults.push({
      path: ['target', 'eks'],
      cause: `is a cluster that can start Nodes, where the ${profile} profile would run the source's Pods for real`,
      remedy: 'use "profile: standby" or, if it will never have a Node, set "allowLiveTarget: true"',
    });
  }
  if (profile !== 'standby' && isJsonObject(guard) && Object.keys(guard).every((key) => key === 'per')) {
    faults.push({ path: ['guard'], cause: 'would hold nothing', remedy: 'give it maxDeletes or protect' });
  }
  if (isJsonObject(sync.standby) && sync.standby.failback !== undefined) {
    const path = ['standby', 'failback'];
    if (sync.onConflict !== 'adopt')
      faults.push({ path, cause: "takes over the old cluster's objects", remedy: 'set onConflict to adopt' });
    if (guard === false)
      faults.push({ path, cause: 'holds deletes until they are approved', remedy: 'remove "guard: false"' });
  }
  return faults;
}

function recordFaults({ record }: JsonObject): Fault[] {
  if (!isJsonObject(record)) return [];
  const [hasBucket, hasFolder] = [record.s3 !== undefined, record.folder !== undefined];
  if (hasBucket && hasFolder) return [{ path: ['record'], cause: 'has s3 and folder', remedy: 'keep only one' }];
  if (!hasBucket && !hasFolder) return [{ path: ['record'], cause: 'names no place', remedy: 'give it s3 or folder' }];
  if (!hasFolder || record.kmsKey === undefined) return [];
  return [{ path: ['record', 'kmsKey'], cause: 'goes with s3, not with folder', remedy: 'remove it' }];
}

export function syncFaults(sync: unknown): Fault[] {
  if (!isJsonObject(sync)) return [];
  return [
    ...clusterFaults(sync, 'source', SOURCE_FORMS),
    ...clusterFaults(sync, 'target', CLUSTER_FORMS),
    ...profileFaults(sync),
    ...recordFaults(sync),
  ];
}

export function configFaults(config: unknown): Fault[] {
  if (!isJsonObject(config) || !Array.isArray(config.syncs)) return [];
  const firstUse = new Map<string, number>();
  return config.syncs.flatMap((sync: unknown, index) => {
    const faults = syncFaults(sync);
    if (isJsonObject(sync) && typeof sync.name === 'string') {
      // Some file systems would keep the state of `Prod` and `prod` in one file.
      const name = sync.name.toLowerCase();
      const first = firstUse.get(name);
      if (first === undefined) firstUse.set(name, index);
      else faults.push({ path: ['name'], cause: `is also the name of syncs[${first}]`, remedy: 'rename one' });
    }
    return faults.map((fault) => ({ ...fault, path: ['syncs', index, ...fault.path] }));
  });
}

export const MOST_DEPTH = 128;
export const MOST_VALUES = 500_000;

/** Bounds what aliases can expand to, and finds a cycle, before anything else walks the input. */
export function sizeFault(input: unknown): Fault | undefined {
  let values = 0;
  const excess = (value: unknown, depth: number): string | undefined => {
    if (depth > MOST_DEPTH) return `is nested more than ${MOST_DEPTH} levels deep, or contains itself`;
    if (++values > MOST_VALUES) return `expands to more than ${MOST_VALUES} values`;
    if (typeof value !== 'object' || value === null) return undefined;
    for (const item of Object.values(value)) {
      const found = excess(item, depth + 1);
      if (found) return found;
    }
    return undefined;
  };
  const cause = excess(input, 0);
  return cause ? { path: [], cause, remedy: 'simplify it, or split it into several configs' } : undefined;
}
