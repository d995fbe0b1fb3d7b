import { type Command, Option } from 'commander';
import { stringify } from 'yaml';
import { messageOf, SyncError } from '../../base/errors.ts';
import { equalJson } from '../../base/json.ts';
import { isCluster, type SyncConfig } from '../../config/types.ts';
import { neededPermissions, type Side } from '../../inspect/permissions.ts';
import { person, rbacObjects, type Subject } from '../../inspect/rbac.ts';
import { closeBoth, planSetup, reachBoth } from '../../inspect/survey.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { withStore } from '../../run/connect.ts';
import { readCheckpoint } from '../../state/sync-state.ts';
import { loadContext } from '../choose-syncs.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { print, printJson, warn } from '../output.ts';

interface RbacFlags extends SharedFlags {
  side: 'source' | 'target';
  user?: string[];
  group?: string[];
  serviceAccount?: string[];
}

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Prints the roles and bindings that this config needs in one cluster, and no more, for "kubectl apply". ' +
      "The source's are read-only. It reads which kinds the clusters serve, and changes nothing.",
    examples: [
      ['Let a group read the source', 'rbac --side source --group kube-syncer | kubectl --context prod apply -f -'],
      ['Let a ServiceAccount write to the target', 'rbac --side target --service-account ops/kube-syncer > rbac.yaml'],
    ],
  })
    .addOption(
      new Option('--side <side>', 'the cluster that it is for').choices(['source', 'target']).default('source'),
    )
    .option('--user <name>', 'grant it to this user (repeatable)', collect)
    .option('--group <name>', 'grant it to this group (repeatable)', collect)
    .option('--service-account <namespace/name>', 'grant it to this ServiceAccount (repeatable)', collect)
    .action(rbac);
}

async function rbac(flags: RbacFlags): Promise<void> {
  const { side } = flags;
  const subjects = subjectsOf(flags);
  const context = await loadContext(flags, { sides: [side], check: 'expressions' });
  const syncs = context.syncs.filter((sync) => isCluster(sync[side]));
  if (syncs.length === 0) {
    throw new SyncError({
      object: 'the source',
      cause: 'it is a file or URL, so it needs no RBAC',
      remedy: 'pass --side target',
    });
  }
  if (syncs.some((sync) => !equalJson(sync[side], syncs[0]?.[side]))) {
    throw new SyncError({
      object: context.file ?? 'the config',
      cause: `its syncs have different ${side}s, and RBAC is for one cluster`,
      remedy: `pass --sync with one of ${syncs.map(({ name }) => name).join(', ')}`,
    });
  }
  const items = (await Promise.all(syncs.map((sync) => objectsFor(sync, side, subjects, context.state)))).flat();
  if (subjects.length === 0)
    warn('note: these roles are bound to nobody. Pass --user, --group or --service-account for the bindings.');
  if (flags.json) return printJson({ apiVersion: 'v1', kind: 'List', items });
  // YAML 1.1, as kubectl reads it: a namespace named `no` needs its quotes.
  const documents = items.map((item) => stringify(item, { aliasDuplicateObjects: false, version: '1.1' }));
  print(...documents.join('---\n').trimEnd().split('\n'));
}

function subjectsOf({ user = [], group = [], serviceAccount = [] }: RbacFlags): Subject[] {
  if ([...user, ...group].includes('')) {
    throw new SyncError({ object: '--user or --group', cause: 'the name is empty', remedy: 'give one' });
  }
  const accounts = serviceAccount.map((given): Subject => {
    const [, namespace, name] = given.match(/^([a-z0-9-]+)[/:]([a-z0-9.-]+)$/) ?? [];
    if (namespace && name) return { kind: 'ServiceAccount', namespace, name };
    throw new SyncError({
      object: '--service-account',
      cause: `"${given}" does not name one`,
      remedy: 'write NAMESPACE/NAME',
    });
  });
  return [...user.map((name) => person('User', name)), ...group.map((name) => person('Group', name)), ...accounts];
}

async function objectsFor(sync: SyncConfig, side: Side, subjects: Subject[], state: string): Promise<KubeObject[]> {
  const [sides, saved] = await Promise.all([
    reachBoth(sync),
    // RBAC usually comes before the first deployment, when there is no table yet.
    withStore(state, sync, (store) => readCheckpoint(store, sync.name)).catch(() => undefined),
  ]);
  closeBoth(sides);
  const setup = await planSetup(sync, sides, saved);
  const own = sides[side];
  if (!setup) throw (own as { error: unknown }).error;
  for (const [name, attempt] of Object.entries(sides)) {
    if ('error' in attempt)
      warn(`note: the ${name} is taken to serve the same kinds as the other cluster: ${messageOf(attempt.error)}`);
  }
  const objects = rbacObjects(sync.name, side, neededPermissions(setup, side, state), subjects);
  return subjects.length > 0 ? objects : objects.filter(({ kind }) => !kind.endsWith('Binding'));
}
