import { equalJson } from '../../base/json.ts';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { NAMESPACES } from '../../kube/well-known.ts';
import { isClusterMade } from '../common/cluster-made.ts';
import { unenforcedNamespaceRule } from '../common/namespaces.ts';
import type { KindRule } from '../types.ts';

/** The keys of the labels that came from the source, so that only those are ever changed or removed. */
const COPIED_LABELS = `${PREFIX}labels`;

/** Every target has its own `default` and `kube-system`, whose labels a `namespaceSelector` reads. */
function lendLabels(desired: KubeObject, live: KubeObject): KubeObject | undefined {
  if (!isClusterMade({ id: NAMESPACES }, live.metadata)) return undefined;
  const { [COPIED_LABELS]: before = '', ...annotations } = live.metadata.annotations ?? {};
  const own = Object.entries(live.metadata.labels ?? {}).filter(([key]) => !before.split(',').includes(key));
  const lent = Object.entries(desired.metadata.labels ?? {}).filter(
    ([key]) => !key.startsWith(PREFIX) && !own.some(([taken]) => taken === key),
  );
  const labels = Object.fromEntries([...own, ...lent]);
  if (equalJson(labels, live.metadata.labels ?? {})) return undefined;
  if (lent.length > 0) annotations[COPIED_LABELS] = lent.map(([key]) => key).join();
  return { ...live, metadata: { ...live.metadata, labels, annotations } };
}

export const namespaceRule: KindRule = { ...unenforcedNamespaceRule, amendShared: lendLabels };
