import { unlessCode } from '../kube/api.ts';
import { type KubeObject, keyOf, type Ref } from '../kube/objects.ts';
import { idOfRef } from '../plan/needs.ts';
import { isDefaultClass } from '../profiles/common/default-classes.ts';
import { claimSpec, phaseOf } from '../profiles/common/volumes.ts';
import { examplesOf, type Finding } from './findings.ts';
import type { Holdings } from './holdings.ts';
import type { Inquiry } from './inquiry.ts';
import { dataKeysOf, type Reference } from './references.ts';
import type { Absence, SourceView } from './source-view.ts';

const CLAIMS = 'persistentvolumeclaims';
const STORAGE_CLASSES = 'storageclasses.storage.k8s.io';

/** Reports the keys that are missing, and returns the references to objects that are. */
export async function findDangling(inquiry: Inquiry, holdings: Holdings): Promise<Reference[]> {
  const { findings } = inquiry;
  const dangling: Reference[] = [];
  for (const reference of holdings.references) {
    const { from, to, keys = [] } = reference;
    if (!(await holdings.read(to.resource))) continue;
    const holding = holdings.get(to.resource, keyOf(to));
    if (!holding) dangling.push(reference);
    const missing = keys.filter((key) => holding?.keys && !holding.keys.includes(key));
    if (missing.length === 0 || (await hasKeysNow(inquiry, to, missing))) continue;
    findings.add({
      severity: 'problem',
      ...from,
      cause: `it needs the key ${examplesOf(missing)} of ${idOfRef(to)}, which the standby lacks`,
      remedy: `add the key in the ${holding?.is === 'own' ? 'target' : 'source'}`,
    });
  }
  return dangling;
}

/** A running sync may have copied a new key and its user between the lists of the two. */
async function hasKeysNow({ target, served, isRunning, signal }: Inquiry, ref: Ref, keys: string[]): Promise<boolean> {
  const resource = served.get(ref.resource);
  const object = isRunning && resource ? await unlessCode(target.get(resource, ref, { signal }), 403) : undefined;
  return object !== undefined && keys.every((key) => dataKeysOf(object).includes(key));
}

export function reportDangling({ findings }: Inquiry, dangling: Reference[], source: SourceView | undefined): void {
  for (const { from, to, isRequired } of dangling) {
    const absence = source?.absences.get(idOfRef(to));
    if (absence?.isOnItsWay) continue;
    const isMissingThere = !absence && source?.listed.has(to.resource);
    // Then the standby does as production does.
    if (!isRequired && isMissingThere) continue;
    const { why, remedy, isMadeLater }: Absence = absence ?? {
      why: isMissingThere ? 'the source has none either' : '',
      remedy: `create it in the ${isMissingThere ? 'source' : 'target'}`,
    };
    findings.add({
      severity: (isRequired || absence) && !isMadeLater ? 'problem' : 'note',
      ...from,
      cause: `it ${isRequired ? 'needs' : 'refers to'} ${idOfRef(to)}, which the standby lacks${why && `: ${why}`}`,
      remedy,
    });
  }
}

/** Whether the claims that Pods will use can get volumes. */
export async function judgeClaims({ findings }: Inquiry, holdings: Holdings, source?: SourceView): Promise<void> {
  const used = new Set(holdings.references.flatMap(({ to }) => (to.resource === CLAIMS ? keyOf(to) : [])));
  const claims = [...used].flatMap((key) => holdings.get(CLAIMS, key)?.object ?? []);
  // A StatefulSet's controller makes the claims that are not there yet.
  claims.push(...holdings.templateClaims.map((claim) => holdings.get(CLAIMS, keyOf(claim.metadata))?.object ?? claim));
  if (claims.length === 0 || !(await holdings.read(STORAGE_CLASSES))) return;
  for (const claim of claims) {
    const key = keyOf(claim.metadata);
    const fault = faultOf(claim, holdings, source?.boundClaims.has(key) ?? true);
    if (fault) findings.add({ severity: 'problem', resource: CLAIMS, key, ...fault });
  }
}

function faultOf(
  claim: KubeObject,
  holdings: Holdings,
  isBoundInSource: boolean,
): Pick<Finding, 'cause' | 'remedy'> | undefined {
  const { storageClassName: name, volumeName, dataSource } = claimSpec(claim);
  if (phaseOf(claim) === 'Lost')
    return {
      cause: `its volume ${volumeName} is gone`,
      remedy: 'restore the volume, or delete the claim in the target',
    };
  if (volumeName) return undefined;
  if (name && !holdings.get(STORAGE_CLASSES, name)) {
    const cause = `it needs ${STORAGE_CLASSES} ${name}, which the standby lacks`;
    return { cause, remedy: 'create the class in the target, or rename it with a storageClass transform' };
  }
  const hasDefault = holdings.bodiesOf(STORAGE_CLASSES).some((each) => isDefaultClass(STORAGE_CLASSES, each));
  if (!name && isBoundInSource && (name === '' || !hasDefault)) {
    const cause = `it would get no volume: it names no class${name === '' ? '' : ', and the target has no default one'}`;
    return {
      cause,
      remedy: 'give the target a default StorageClass or a volume for it, or name persistentvolumes in "resources"',
    };
  }
  if (!dataSource) return undefined;
  const resource = dataSource.apiGroup ? `${dataSource.kind.toLowerCase()}s.${dataSource.apiGroup}` : CLAIMS;
  const key = keyOf({ namespace: claim.metadata.namespace, name: dataSource.name });
  if (holdings.get(resource, key)) return undefined;
  const cause = `it is to be filled from ${resource} ${key}, which the standby lacks`;
  return {
    cause,
    remedy: 'supply that, or remove dataSource and dataSourceRef with a transform to get an empty volume',
  };
}
