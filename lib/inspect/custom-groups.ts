import type { SourceRef } from '../config/types.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { openSource } from '../run/connect.ts';

const PATIENCE_MS = 5000;

/** The API groups that add-ons have given a source, as `resources` takes them. Any signed-in user may ask. */
export async function findCustomGroups(ref: SourceRef): Promise<string[]> {
  const source = await openSource(ref, {});
  const { resources } = await source
    .discover({ signal: AbortSignal.timeout(PATIENCE_MS) })
    .finally(() => source.close());
  const isCopyable = (verbs: string[]): boolean => ['list', 'watch', 'create'].every((verb) => verbs.includes(verb));
  const custom = resources.filter(({ group, verbs }) => !isBuiltInGroup(group) && isCopyable(verbs));
  return [...new Set(custom.map(({ group }) => `*.${group}`))].sort();
}
