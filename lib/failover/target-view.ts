import { type ListOptions, type Source, unlessCode } from '../kube/api.ts';
import { type KubeObject, keyOf, type ObjectName, type Resource } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';

/** Reads the target by the id of a resource, each thing once. What it may not read, or does not serve, is absent. */
export class TargetView {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly objects = new Map<string, Promise<KubeObject | undefined>>();

  constructor(
    private readonly target: Source,
    readonly served: Map<string, Resource>,
    private readonly signal?: AbortSignal,
  ) {}

  get(id: string, name: ObjectName): Promise<KubeObject | undefined> {
    return once(this.objects, `${id} ${keyOf(name)}`, async () => {
      const resource = this.served.get(id);
      return resource && unlessCode(this.target.get(resource, name, { signal: this.signal }), 403, 404);
    });
  }

  list(id: string, options: ListOptions = {}): Promise<KubeObject[]> {
    const read = async (resource: Resource): Promise<KubeObject[]> => {
      const all: KubeObject[] = [];
      for await (const each of listObjects(this.target, resource, { ...options, signal: this.signal })) all.push(each);
      return all;
    };
    return once(this.lists, `${id} ${JSON.stringify(options)}`, async () => {
      const resource = this.served.get(id);
      return (resource && (await unlessCode(read(resource), 403, 404, 503))) ?? [];
    });
  }
}

function once<T>(cache: Map<string, T>, key: string, make: () => T): T {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}
