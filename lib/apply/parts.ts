import type { ObjectName, Resource } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import { Raced } from './failures.ts';

/** The target's namespaces that were promoted ahead of the rest. The sync writes nothing in them, or for them. */
export class PromotedParts {
  private readonly names = new Set<string>();

  constructor(private readonly note: (text: string) => void) {}

  /** For the checkpoint, where `promote` looks for its namespaces before it starts anything. */
  get all(): string[] | undefined {
    return this.names.size > 0 ? [...this.names].sort() : undefined;
  }

  get isEmpty(): boolean {
    return this.names.size === 0;
  }

  add(...namespaces: string[]): void {
    for (const name of namespaces) {
      this.names.add(name);
      this.note(`the namespace ${name} is promoted, so it is no longer synced`);
    }
  }

  covers(resource: Resource, { namespace, name }: ObjectName): boolean {
    return this.names.has(resource.id === NAMESPACES ? name : (namespace ?? ''));
  }

  /** Stops a write whose job began before its namespace was promoted. The job's next turn then skips the key. */
  readonly check = (resource: Resource, name: ObjectName): void => {
    if (this.covers(resource, name)) throw new Raced('its namespace has been promoted');
  };
}
