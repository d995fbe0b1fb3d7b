import type { V1LocalObjectReference } from '@kubernetes/client-node';
import { PREFIX, readStamp } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { NAMESPACES } from '../../kube/well-known.ts';
import { annotate } from '../common/metadata.ts';
import { isGeneratedTokenName } from '../common/secrets.ts';
import type { KindRule, RuleContext } from '../types.ts';
import { lackingFields } from './lacking.ts';
import { namedAt } from './pod-needs.ts';
import { SYSTEM_NAMESPACES } from './system-namespaces.ts';

// managedFields has one owner for the whole of `imagePullSecrets`, so the copy notes which names came from the source.
const LISTS = { imagePullSecrets: `${PREFIX}pull-secrets`, secrets: `${PREFIX}secrets` };

type Named = V1LocalObjectReference;

const listOf = (account: KubeObject, field: string): Named[] => (account[field] as Named[] | undefined) ?? [];
const without = (items: Named[], others: Named[]): Named[] =>
  items.filter(({ name }) => !others.some((other) => other.name === name));

function setList(account: KubeObject, field: string, items: Named[]): void {
  if (items.length > 0) account[field] = items;
  else delete account[field];
}

/** Registry and token controllers append to a ServiceAccount's lists. What they add in the target stays. */
export const accountRule: KindRule = {
  needs: (account) => namedAt(account, ['imagePullSecrets.*.name'], 'secrets', account.metadata.namespace),
  needsResources: ['secrets'],
  shape(copy) {
    const written = listOf(copy, 'secrets').filter(({ name = '' }) => !isGeneratedTokenName(name, copy.metadata.name));
    setList(copy, 'secrets', written);
    for (const [field, note] of Object.entries(LISTS)) {
      const names = listOf(copy, field).map(({ name }) => name);
      if (names.length > 0) annotate(copy, note, names.join());
    }
  },
  merge(next, live, desired) {
    for (const [field, note] of Object.entries(LISTS)) {
      const wanted = listOf(desired, field);
      const copied = (live.metadata.annotations?.[note]?.split(',') ?? []).map((name) => ({ name }));
      const kept = without(listOf(live, field), without(copied, wanted));
      setList(next, field, [...kept, ...without(wanted, kept)]);
    }
  },
  // Each cluster's controller manager makes its own there, and nothing on them says so.
  isShared: ({ metadata }) => SYSTEM_NAMESPACES.includes(metadata.namespace ?? ''),
  lacking: lackingFields,
  amendShared(desired, live) {
    const present = listOf(live, 'imagePullSecrets');
    const missing = without(listOf(desired, 'imagePullSecrets'), present);
    return missing.length > 0 ? { ...live, imagePullSecrets: [...present, ...missing] } : undefined;
  },
};

/** True for the `default` ServiceAccount that the target's controller put into a Namespace which this sync created. */
export async function wasMadeInCopiedNamespace(
  sync: string,
  { metadata }: KubeObject,
  context: RuleContext,
): Promise<boolean> {
  if (metadata.name !== 'default') return false;
  const namespace = await context.readTarget({ resource: NAMESPACES, name: metadata.namespace ?? '' });
  return namespace !== undefined && readStamp(sync, NAMESPACES, namespace.metadata)?.adopted === false;
}
