import { type Command, Option } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { equalJson } from '../../base/json.ts';
import { isCluster } from '../../config/types.ts';
import { person, rbacFor, type Subject } from '../../inspect/rbac.ts';
import { loadContext } from '../choose-syncs.ts';
import { collect, type SharedFlags, withSharedFlags } from '../flags.ts';
import { warn } from '../output.ts';
import { printObjects } from '../print-objects.ts';

interface RbacFlags extends SharedFlags {
  side: 'source' | 'target';
  user?: string[];
  group?: string[];
  serviceAccount?: string[];
}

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
  const options = { subjects, state: context.state, onNote: (text: string) => warn(`note: ${text}`) };
  const items = (await Promise.all(syncs.map((sync) => rbacFor(sync, side, options)))).flat();
  if (subjects.length === 0)
    warn('note: these roles are bound to nobody. Pass --user, --group or --service-account for the bindings.');
  printObjects(items, flags);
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
