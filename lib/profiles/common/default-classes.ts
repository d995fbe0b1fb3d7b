import type { JsonObject } from '../../base/json.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { KindRule, Obstacle } from '../types.ts';
import { dropAnnotations } from './metadata.ts';

/** What one class of a kind is to the whole cluster, such as the default for objects that name no class. */
interface Role {
  /** What the class is the default for, or undefined where it does not have the role. Equal answers compete. */
  heldFor(object: KubeObject): unknown;
  drop(object: KubeObject): void;
}

function annotated(...prefixes: string[]): Role {
  const keys = prefixes.map((prefix) => `${prefix}/is-default-class`);
  return {
    // Snapshot classes have a default for each driver.
    heldFor: ({ metadata, driver }) =>
      keys.some((key) => metadata.annotations?.[key] === 'true') ? (driver ?? 'all') : undefined,
    drop: (object) => dropAnnotations(object, ...keys),
  };
}

const ROLES = new Map<string, Role>(
  Object.entries({
    'storageclasses.storage.k8s.io': annotated('storageclass.kubernetes.io', 'storageclass.beta.kubernetes.io'),
    'ingressclasses.networking.k8s.io': annotated('ingressclass.kubernetes.io'),
    'volumesnapshotclasses.snapshot.storage.k8s.io': annotated('snapshot.storage.kubernetes.io'),
    'volumegroupsnapshotclasses.groupsnapshot.storage.k8s.io': annotated('groupsnapshot.storage.kubernetes.io'),
    'priorityclasses.scheduling.k8s.io': {
      heldFor: ({ globalDefault }) => globalDefault || undefined,
      drop: (object) => delete object.globalDefault,
    },
    'deviceclasses.resource.k8s.io': {
      heldFor: ({ spec }) => (spec as JsonObject | undefined)?.extendedResourceName,
      drop: ({ spec }) => delete (spec as JsonObject).extendedResourceName,
    },
  } satisfies Record<string, Role>),
);

export function isDefaultClass(resource: string, object: KubeObject): boolean {
  return ROLES.get(resource)?.heldFor(object) !== undefined;
}

/** The copies that are the default of their `resource`, as an obstacle. They give way by ceasing to be that. */
export function defaultClass(resource: string, signs: Pick<Obstacle, 'refused' | 'altered'>): Obstacle {
  const role = ROLES.get(resource);
  return { resource, ...signs, giveWay: (other) => (role?.heldFor(other) === undefined ? [] : [role.drop]) };
}

/** A default class that admission writes into `spec[field]` of an object that is older than that default. */
export function addedDefaultClass(resource: string, field: string): Obstacle {
  const classOf = ({ spec }: KubeObject): unknown => (spec as JsonObject | undefined)?.[field];
  return defaultClass(resource, {
    altered: (sent, made) => classOf(made) !== undefined && classOf(sent) === undefined,
  });
}

/** Keeps a copy out of a role that one of the target's own classes has. Most roles go to the newest claimant. */
export function yieldingRole(resource: string, rule: KindRule): KindRule {
  const role = ROLES.get(resource);
  if (!role) return rule;
  return {
    ...rule,
    async resolve(desired, context) {
      await rule.resolve?.(desired, context);
      const wanted = role.heldFor(desired);
      if (wanted === undefined) return;
      const others = (await context.listForeign()).filter(({ metadata }) => metadata.name !== desired.metadata.name);
      if (others.some((other) => role.heldFor(other) === wanted)) role.drop(desired);
    },
    isStale: (desired, live) => role.heldFor(desired) === undefined && role.heldFor(live) !== undefined,
    // The server allows one default PriorityClass, so the old one must step down first.
    obstacles: [defaultClass(resource, { refused: /is already marked as default/ })],
  };
}
