import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import type { ConfigInput } from '../../config/schema.ts';
import { namespaceName } from '../../config/selection-schema.ts';
import { isStateFolder, stateNamespace, stateTable } from '../../config/state-place.ts';
import type { SyncConfig } from '../../config/types.ts';
import { type PodConfig, podConfig } from '../../inspect/manifests/pod-config.ts';
import { NAME, ownNamespace, workloadObjects } from '../../inspect/manifests/workload.ts';
import type { Side } from '../../inspect/permissions.ts';
import { rbacFor } from '../../inspect/rbac.ts';
import { defaultKubeconfig } from '../../kube/credentials/kubeconfig-file.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { IGNORE } from '../../kube/well-known.ts';
import { readConfigFile } from '../../run/load-config.ts';
import { loadContext } from '../choose-syncs.ts';
import { DEFAULT_CONFIG, type SharedFlags, shellWord, withConfigFlags } from '../flags.ts';
import { warn } from '../output.ts';
import { printObjects } from '../print-objects.ts';

interface ManifestsFlags extends SharedFlags {
  image: string;
  namespace?: string;
  kubeconfig?: string;
  context?: string;
}

/** The most that a ConfigMap holds. */
const MOST_CONFIG_BYTES = 1024 * 1024;
/** A plain `kubectl apply` repeats an object in an annotation, which holds 256 KiB. */
const MOST_APPLIED_BYTES = 250 * 1024;

const note = (text: string): void => warn(`note: ${text}`);
const ownSides = (sync: SyncConfig): Side[] =>
  (['source', 'target'] as const).filter((side) => 'inCluster' in sync[side]);

export function define(command: Command): void {
  withConfigFlags(command, {
    description:
      'Prints what runs a config in a cluster, for "kubectl apply": a Deployment of two replicas, its config, and ' +
      'the RBAC for each side that says "inCluster: true". It prints no credential, and changes nothing.',
    examples: [['Run kube-syncer.yaml', 'manifests --image example.com/kube-syncer:1 | kubectl apply -f -']],
  })
    .requiredOption('--image <image>', "an image built from kube-syncer's Dockerfile")
    .option('--namespace <name>', `an existing namespace to run in (default: ${NAME}, which is printed too)`)
    .option('--kubeconfig <file>', "of the cluster to run in, to read which kinds it serves (default: kubectl's own)")
    .option('--context <name>', "that cluster's context")
    .action(manifests);
}

async function manifests(flags: ManifestsFlags): Promise<void> {
  const { image, namespace = NAME, config: path = DEFAULT_CONFIG } = flags;
  if (!/^[\w][\w.:/@-]*$/.test(image))
    throw new SyncError({ object: '--image', cause: `"${image}" is not an image's name`, remedy: 'write NAME:TAG' });
  if (!namespaceName.safeParse(namespace).success)
    throw new SyncError({ object: '--namespace', cause: `"${namespace}" is not a valid namespace name` });
  const { syncs, state: given } = await loadContext({ ...flags, config: path }, { check: 'expressions' });
  const input = (await readConfigFile(path)).input as ConfigInput;
  const state = sharedState((flags.state ?? input.state) ? given : undefined, namespace);
  const config = await podConfig(input, syncs, state);
  if (Buffer.byteLength(Object.values(config.files).join('')) > MOST_CONFIG_BYTES) {
    const cause = "with its plugins' code it is over 1 MiB, the limit for a ConfigMap";
    throw new SyncError({ object: path, cause, remedy: 'serve a large plugin by gRPC, or split the config' });
  }
  const grants = (await Promise.all(syncs.map((sync) => grantsFor(sync, state, namespace, flags)))).flat();
  const [account, ...workload] = workloadObjects({ namespace, image, config, usesAccount: grants.length > 0 });
  printObjects([...(flags.namespace === undefined ? [ownNamespace()] : []), account, ...grants, ...workload], flags);
  noteWhatIsLeft(syncs, state, config, flags);
}

function sharedState(state: string | undefined, namespace: string): string {
  if (state === undefined) return `configmap://${namespace}`;
  if (!isStateFolder(state)) return state;
  throw new SyncError({
    object: `state ${state}`,
    cause: 'it is a folder, which two replicas cannot share',
    remedy: `stop any local run, and write "state: configmap://${namespace}"`,
  });
}

async function grantsFor(
  sync: SyncConfig,
  state: string,
  namespace: string,
  flags: ManifestsFlags,
): Promise<KubeObject[]> {
  const sides = ownSides(sync);
  // Outside the Pod, `inCluster` leads nowhere.
  const home = { kubeconfig: flags.kubeconfig ?? defaultKubeconfig(), context: flags.context };
  const fromHere = { ...sync, ...Object.fromEntries(sides.map((side) => [side, home])) };
  const subjects = [{ kind: 'ServiceAccount', namespace, name: NAME }];
  return (await Promise.all(sides.map((side) => rbacFor(fromHere, side, { subjects, state, onNote: note })))).flat();
}

function usesAws({ source, target, record, plugins }: SyncConfig): boolean {
  const isOnAws = [source, target].some((side) => 'eks' in side || 'secret' in side);
  return isOnAws || record !== undefined || plugins.some(({ lambda }) => lambda);
}

function noteWhatIsLeft(syncs: SyncConfig[], state: string, config: PodConfig, flags: ManifestsFlags): void {
  const { namespace = NAME, kubeconfig, context } = flags;
  const stateIn = stateNamespace(state);
  const isAtHome = stateIn === namespace && syncs.every(({ target }) => 'inCluster' in target);
  if (stateIn && !isAtHome) note(`the state is kept in the namespace ${stateIn} of each target, which must have it.`);
  if (stateTable(state) || syncs.some(usesAws))
    note(`the config uses AWS, so give the ServiceAccount ${namespace}/${NAME} a role.`);
  if (Buffer.byteLength(JSON.stringify(config.files)) > MOST_APPLIED_BYTES)
    note('the ConfigMap is too large for a plain "kubectl apply". Add --server-side.');
  if (config.secrets.size === 0) return;
  note('the Pods start once they have these files. A kubeconfig must name no other file or program. Run:');
  const files = [...config.secrets].map(([key, path]) => shellWord(`--from-file=${key}=${path}`));
  // kubectl's current context may be another cluster, which must not get the credentials.
  const cluster = Object.entries({ kubeconfig, context }).flatMap(([flag, value]) =>
    value === undefined ? [] : shellWord(`--${flag}=${value}`),
  );
  const kubectl = ['kubectl', ...cluster].join(' ');
  warn(
    `  ${kubectl} -n ${namespace} create secret generic ${NAME} ${files.join(' ')} --dry-run=client -o yaml |`,
    `    kubectl annotate --local -f - ${IGNORE}=true -o yaml | ${kubectl} apply --server-side -f -`,
  );
}
