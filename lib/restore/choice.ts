import { SyncError } from '../base/errors.ts';
import { matchesLabels, type Requirement } from '../kube/label-selector.ts';
import { type KubeObject, nameOf, type ObjectName, type Resource } from '../kube/objects.ts';
import { resolveResourceName } from '../kube/resource-names.ts';
import { NAMESPACES } from '../kube/well-known.ts';

export interface Criteria {
  /** Any names that kubectl takes. None: every kind. */
  kinds: string[];
  name?: string;
  namespace?: string;
  labels?: Requirement[];
}

/** Which objects the user asked for. */
export class Choice {
  /** Whether any of `kinds` could mean each resource that was met. */
  readonly #met = new Map<string, { resource: Resource; isMeant: boolean }>();

  constructor(readonly criteria: Criteria) {}

  /** True also for a resource that shares its name with the one that is meant. `meant` settles that at the end. */
  mayInclude(resource: Resource): boolean {
    const { kinds } = this.criteria;
    let met = this.#met.get(resource.id);
    if (met?.resource !== resource) {
      const isMeant = kinds.length === 0 || kinds.some((kind) => resolveResourceName(kind, [resource]).length > 0);
      met = { resource, isMeant };
      this.#met.set(resource.id, met);
    }
    return met.isMeant;
  }

  /** The ids of the resources that are meant, among all that were met. */
  meant(): Set<string> {
    const { kinds } = this.criteria;
    const met = [...this.#met.values()].map(({ resource }) => resource);
    return new Set(
      (kinds.length > 0 ? kinds.flatMap((kind) => resolveResourceName(kind, met)) : met).map(({ id }) => id),
    );
  }

  /** Of several kinds, those that none of `found` has, such as a misspelt one. */
  unmatched(found: { resource: Resource }[]): string[] {
    const resources = [...new Set(found.map(({ resource }) => resource))];
    const isFound = (kind: string): boolean => resources.some((each) => resolveResourceName(kind, [each]).length > 0);
    return found.length > 0 ? this.criteria.kinds.filter((kind) => !isFound(kind)) : [];
  }

  /** A namespace is its Namespace and all that is in it. As in kubectl, it does not narrow a kind that has none. */
  names(resource: Resource, { namespace, name }: ObjectName): boolean {
    const { criteria } = this;
    if (!this.mayInclude(resource) || (criteria.name !== undefined && name !== criteria.name)) return false;
    if (criteria.namespace === undefined) return true;
    if (resource.id === NAMESPACES) return criteria.name !== undefined || name === criteria.namespace;
    return namespace ? namespace === criteria.namespace : criteria.kinds.length > 0;
  }

  matches(resource: Resource, { metadata }: KubeObject): boolean {
    return this.names(resource, metadata) && matchesLabels(this.criteria.labels ?? [], metadata.labels);
  }

  /** Whether a resource that could not be read, or one `key` of it, might have been among the chosen. */
  isTouchedBy(resource: Resource, key?: string): boolean {
    if (key) return this.names(resource, nameOf(key));
    const { namespace, kinds } = this.criteria;
    const isElsewhere =
      namespace !== undefined && kinds.length === 0 && !resource.namespaced && resource.id !== NAMESPACES;
    return this.mayInclude(resource) && !isElsewhere;
  }

  /** One name must mean one object, or a slip would take every namespace back. */
  checkOneNamespace(found: ObjectName[]): void {
    const namespaces = [...new Set(found.flatMap(({ namespace }) => namespace ?? []))].sort();
    if (this.criteria.name === undefined || namespaces.length < 2) return;
    const cause = `several namespaces have one of this name (${namespaces.slice(0, 10).join(', ')})`;
    throw new SyncError({ object: this.toString(), cause, remedy: 'choose one with -n' });
  }

  toString(): string {
    const { kinds, name, namespace, labels } = this.criteria;
    const what = kinds.length > 0 ? kinds.join() + (name ? `/${name}` : '') : 'objects';
    return `${what}${labels?.length ? ' with these labels' : ''}${namespace ? ` in ${namespace}` : ''}`;
  }
}
