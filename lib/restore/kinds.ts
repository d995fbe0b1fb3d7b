import { describeResource } from '../kube/discovery.ts';
import type { KubeObject, Resource } from '../kube/objects.ts';
import { DEFINITIONS } from '../kube/well-known.ts';
import { crdSpecOf } from '../profiles/common/crds.ts';
import { Catalog, kindIdOf, kindIdOfResource } from '../sources/catalog.ts';

/** Of built-in kinds that the catalog does not list. */
const SHORT_NAMES: [string, string[]][] = [['horizontalpodautoscalers.autoscaling', ['hpa']]];

/** The resources of a recording's objects, learnt from its definitions, since there is no cluster to ask. */
export class Kinds {
  readonly #catalog = new Catalog();
  readonly #resources = new Map<string, Resource>();
  readonly #shortNames = new Map(SHORT_NAMES);

  of(object: KubeObject): Resource {
    const kind = kindIdOf(object);
    const resource = this.#resources.get(kind) ?? this.#describe(object);
    this.#resources.set(kind, resource);
    if (resource.id === DEFINITIONS && crdSpecOf(object)?.names) {
      this.#catalog.learn(object);
      this.#shortNames.set(object.metadata.name, crdSpecOf(object).names.shortNames ?? []);
    }
    return resource;
  }

  /** For a resource of which the recording may have no object. */
  named(id: string): Resource {
    const known = [...this.#resources.values(), ...this.#catalog.discovery([]).resources];
    const [plural = '', ...group] = id.split('.');
    const guess = { name: plural, kind: plural.replace(/s$/, ''), namespaced: true, verbs: [] };
    return this.#withShortNames(
      known.find((each) => each.id === id) ?? describeResource(group.join('.'), '', [], guess),
    );
  }

  #describe(object: KubeObject): Resource {
    const { resources } = this.#catalog.discovery([object]);
    const shortNames = resources
      .concat(this.#catalog.discovery([]).resources)
      .flatMap((each) => (kindIdOfResource(each) === kindIdOf(object) ? each.shortNames : []));
    return this.#withShortNames({ ...(resources[0] as Resource), shortNames });
  }

  #withShortNames(resource: Resource): Resource {
    return { ...resource, shortNames: this.#shortNames.get(resource.id) ?? resource.shortNames };
  }
}
