import { stateNamespace } from '../config/state-place.ts';
import type { SyncConfig } from '../config/types.ts';
import type { Discovery } from '../kube/api.ts';
import { isCustom } from '../kube/resource-names.ts';
import { DEFINITIONS, distinctResources, NAMESPACES, SECRETS } from '../kube/well-known.ts';
import { forbidsKubelets, NODE_LEASE_NAMESPACE } from '../plan/live-target.ts';
import type { Plan, PlannedResource } from '../plan/resources.ts';
import { isPolicy } from '../profiles/standby/policies.ts';
import type { Profile } from '../profiles/types.ts';
import { rightsOf } from '../readiness/rights.ts';
import type { Pipeline } from '../rules/types.ts';
import { SHELF_NAMESPACE } from '../shelf/entry.ts';

// The one account of what a sync asks of each cluster. `rbac` prints it, and `doctor` checks it.

export type Side = 'source' | 'target';

export interface Permission {
  verb: string;
  group: string;
  /** The plural, with any subresource: `pods/binding`. */
  resource: string;
  /** Absent: the whole cluster. */
  namespace?: string;
  name?: string;
  /** What happens without it, where the sync still works. */
  without?: string;
}

export interface Setup {
  sync: SyncConfig;
  profile: Profile;
  pipeline: Pipeline;
  plan: Plan;
  source: Discovery;
  target: Discovery;
  /** Resources that the state remembers. Copies of one that was dropped have still to be deleted. */
  earlier: string[];
  /** The source is a standby too, and has a shelf. */
  isChained?: boolean;
}

type Grant = Omit<Permission, 'verb' | 'group' | 'resource'> & { subresource?: string };

function allow(verbs: string[], id: string, { subresource, ...rest }: Grant = {}): Permission[] {
  const [plural = '', ...group] = id.split('.');
  const resource = subresource ? `${plural}/${subresource}` : plural;
  return verbs.map((verb) => ({ verb, group: group.join('.'), resource, ...rest }));
}

const IDENTITY = allow(['get'], NAMESPACES, {
  name: 'kube-system',
  without: 'the cluster is known by its address alone, so its replacement would go unnoticed',
});

const ROLES = 'roles.rbac.authorization.k8s.io';
const CLUSTER_ROLES = 'clusterroles.rbac.authorization.k8s.io';
const SIGNERS = 'signers.certificates.k8s.io';
const CLAIMS = 'resourceclaims.resource.k8s.io';

/** What the API server asks of whoever writes these kinds, beyond the verbs. */
const ALSO_CHECKED: Record<string, Permission[]> = {
  [ROLES]: allow(['escalate'], ROLES),
  [CLUSTER_ROLES]: allow(['escalate'], CLUSTER_ROLES),
  'rolebindings.rbac.authorization.k8s.io': [...allow(['bind'], ROLES), ...allow(['bind'], CLUSTER_ROLES)],
  'clusterrolebindings.rbac.authorization.k8s.io': allow(['bind'], CLUSTER_ROLES),
  'certificatesigningrequests.certificates.k8s.io': allow(['approve', 'sign'], SIGNERS),
  'clustertrustbundles.certificates.k8s.io': allow(['attest'], SIGNERS),
};

const FROM_1_36 = 'from Kubernetes 1.36, the allocation of a ResourceClaim cannot be copied';

/** And what it asks of whoever writes their status. */
const CHECKED_FOR_STATUS: Record<string, Permission[]> = {
  [CLAIMS]: [
    ...allow(['update'], CLAIMS, { subresource: 'binding', without: FROM_1_36 }),
    ...allow(['arbitrary-node:update'], CLAIMS, { subresource: 'driver', without: FROM_1_36 }),
  ],
};

/** What a cluster puts into a Namespace by itself. Where the sync finishes deletes, it must clear these out. */
const LEFTOVERS = [
  ...allow(['delete'], 'serviceaccounts', { name: 'default' }),
  ...allow(['delete'], 'configmaps', { name: 'kube-root-ca.crt' }),
  ...['events', 'endpoints', 'endpointslices.discovery.k8s.io'].flatMap((id) => allow(['delete'], id)),
];

function shelfPermissions(verbs: string[]): Permission[] {
  const namespace = SHELF_NAMESPACE;
  return [...allow(verbs, SECRETS, { namespace }), ...allow(['get'], NAMESPACES, { namespace })];
}

function sourcePermissions({ sync, plan, pipeline, isChained }: Setup): Permission[] {
  const reads = ({ id, source, named, onlyIfNeeded, rule: { alsoReads } }: PlannedResource): Permission[] => {
    const isOptional = onlyIfNeeded || (pipeline.namespaceScoped && !source.namespaced && !named);
    const without = isOptional ? 'these kinds are not copied, or get stand-ins' : undefined;
    return pipeline
      .scopes(source, true)
      .flatMap(({ namespace }) => [
        ...allow(['get', 'list', 'watch'], id, { namespace, without }),
        ...(alsoReads ? allow(['get'], alsoReads.resource, { namespace, without: alsoReads.without }) : []),
      ]);
  };
  const all = [...plan.planned, ...plan.awaiting].flatMap(reads);
  // A Role can grant its own Namespace. The guard reads that, to hold the contents of one that is being deleted.
  const guarded = sync.guard?.protect.length ? all.flatMap(({ namespace }) => namespace ?? []) : [];
  const shelf = isChained ? shelfPermissions(['get', 'list', 'watch']) : [];
  return [...IDENTITY, ...all, ...shelf, ...guarded.flatMap((namespace) => allow(['get'], NAMESPACES, { namespace }))];
}

function copyPermissions(
  { sync, profile }: Setup,
  { target, rule }: Pick<PlannedResource, 'target' | 'rule'>,
): Permission[] {
  const { id } = target;
  const verbs = ['get', 'list', 'create', 'update', 'delete'];
  if (profile.repairsDrift || rule.restoresCopies) verbs.push('watch');
  // To take finalizers off a deleted copy, and the stamp off an adopted one.
  if (profile.finishesDeletes || sync.onConflict === 'adopt') verbs.push('patch');
  const steps = [...(rule.steps ?? []), ...(profile.finishesDeletes && rule.finalize ? [rule.finalize] : [])];
  // A standby copies only a finished Job's status, and promotion tells a CronJob which runs the source has made.
  const writesStatus =
    target.subresources.includes('status') &&
    (profile.name !== 'standby' || ['jobs.batch', 'cronjobs.batch'].includes(id));
  return [
    // A shelved copy needs these too: promotion creates it, and one that is live already stays so.
    ...allow(verbs, id),
    ...(rule.shelf ? shelfPermissions(verbs) : []),
    ...steps.flatMap(({ method, subresource }) =>
      allow([method === 'create' ? 'create' : 'update'], id, { subresource }),
    ),
    ...(writesStatus
      ? [
          ...allow(['update'], id, { subresource: 'status', without: rule.withoutStatus }),
          ...(CHECKED_FOR_STATUS[id] ?? []),
        ]
      : []),
    ...(ALSO_CHECKED[id] ?? []),
  ];
}

/** A Namespace or a definition is deleted only once its contents are known to be the sync's own. */
function containerPermissions({ profile, plan, source, target }: Setup): Permission[] {
  const holds = (what: string): boolean => plan.planned.some(({ rule }) => rule.contains === what);
  const willServe = holds('resource') ? source.resources.filter(isCustom) : [];
  const contents = [...distinctResources([...target.resources, ...willServe]).values()]
    .filter(({ verbs }) => verbs.includes('list') && verbs.includes('delete'))
    .filter((resource) => (resource.namespaced && holds('namespace')) || (isCustom(resource) && holds('resource')));
  return [
    ...contents.flatMap(({ id }) => allow(['list'], id)),
    ...(holds('namespace') && profile.finishesDeletes ? LEFTOVERS : []),
  ];
}

/** What `promote` reads besides the copies. It tries a webhook by a dry run of a Namespace. */
function promotionPermissions({ profile, plan }: Setup): Permission[] {
  if (!profile.isPromotable) return [];
  const copied = [...plan.planned, ...plan.awaiting].map(({ target }) => target);
  const backends = [
    ...allow(['get'], 'services'),
    ...allow(['list'], 'endpointslices.discovery.k8s.io'),
    ...allow(['create'], NAMESPACES),
  ];
  const without = 'promotion cannot tell which workloads are operators, to start them first';
  const grants = [ROLES, CLUSTER_ROLES].flatMap((id) => [id, id.replace('roles', 'rolebindings')]);
  const operators = [
    ...grants.flatMap((id) => allow(['list'], id, { without })),
    ...allow(['get'], DEFINITIONS, { without }),
  ];
  return [
    ...allow(['list'], NAMESPACES, { without: 'a namespace that was promoted without the state goes unnoticed' }),
    ...(copied.some(({ id }) => isPolicy(id)) ? backends : []),
    ...(copied.some(isCustom) ? operators : []),
  ];
}

function targetPermissions(setup: Setup): Permission[] {
  const { profile, plan, target, earlier } = setup;
  const current = [...plan.planned, ...plan.awaiting];
  const dropped = [...distinctResources(target.resources).values()]
    .filter(({ id }) => earlier.includes(id) && !current.some((each) => each.target.id === id))
    .map((resource) => ({ target: resource, rule: profile.rule(resource) }));
  const looksForKubelets = forbidsKubelets(setup);
  return [
    ...IDENTITY,
    ...[...current, ...dropped].flatMap((each) => copyPermissions(setup, each)),
    ...containerPermissions(setup),
    ...promotionPermissions(setup),
    ...(looksForKubelets ? allow(['get'], 'nodes') : []),
    ...(looksForKubelets ? allow(['list', 'watch'], 'nodes', { without: 'a new kubelet is noticed late' }) : []),
    ...(looksForKubelets ? allow(['list'], 'leases.coordination.k8s.io', { namespace: NODE_LEASE_NAMESPACE }) : []),
  ];
}

function readinessPermissions(setup: Setup, side: Side): Permission[] {
  if (!setup.profile.isPromotable) return [];
  const { listsInSource, listsInTarget, createsPods } = rightsOf(setup);
  const without = '"readiness" cannot judge these';
  if (side === 'target') {
    return [
      ...listsInTarget.flatMap((id) => allow(['list'], id, { without })),
      ...(createsPods ? allow(['create'], 'pods', { without }) : []),
    ];
  }
  return listsInSource.flatMap((resource) =>
    setup.pipeline
      .scopes(resource, true)
      .flatMap(({ namespace }) => allow(['list'], resource.id, { namespace, without })),
  );
}

function statePermissions(state: string): Permission[] {
  const namespace = stateNamespace(state);
  return namespace ? allow(['get', 'create', 'update', 'delete'], 'configmaps', { namespace }) : [];
}

/** Each permission once, and none that a wider one covers. */
export function neededPermissions(setup: Setup, side: Side, state: string): Permission[] {
  const own = side === 'source' ? sourcePermissions(setup) : [...targetPermissions(setup), ...statePermissions(state)];
  const all = [...own, ...readinessPermissions(setup, side)];
  const keyOf = ({ verb, group, resource, namespace, name }: Permission): string =>
    [verb, group, resource, namespace, name].join(' ');
  const distinct = new Map<string, Permission>();
  for (const permission of all) {
    if (!permission.without || !distinct.has(keyOf(permission))) distinct.set(keyOf(permission), permission);
  }
  const isCovered = (permission: Permission): boolean => {
    const wider = distinct.get(keyOf({ ...permission, namespace: undefined, name: undefined }));
    // Roles must be enough without the optional part of the ClusterRole.
    return Boolean(wider && (permission.namespace ? !wider.without : permission.name));
  };
  return [...distinct.values()].filter((permission) => !isCovered(permission));
}
