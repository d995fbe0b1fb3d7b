import type { V1StorageClass } from '@kubernetes/client-node';
import { parseQuantity } from '../base/quantity.ts';
import { type KubeObject, keyOf } from '../kube/objects.ts';
import { isDefaultClass } from '../profiles/common/default-classes.ts';
import { claimSpec, phaseOf, STORAGE_CLASSES, volumeSpec } from '../profiles/common/volumes.ts';
import type { Finding } from './findings.ts';
import type { Holdings } from './holdings.ts';
import type { Inquiry } from './inquiry.ts';
import { meets } from './node-match.ts';
import type { SourceView } from './source-view.ts';

const CLAIMS = 'persistentvolumeclaims';
const VOLUMES = 'persistentvolumes';
/** The provisioner of a class whose volumes people make, such as local disks. */
const NO_PROVISIONER = 'kubernetes.io/no-provisioner';
/** A class that binds at once has failed a claim that is still without a volume after this long. */
const PROVISIONING_MS = 600_000;

type Fault = Pick<Finding, 'cause' | 'remedy'>;

/** Whether the claims that Pods will use can get volumes. */
export async function judgeClaims({ findings }: Inquiry, holdings: Holdings, source?: SourceView): Promise<void> {
  const used = new Set(holdings.references.flatMap(({ to }) => (to.resource === CLAIMS ? keyOf(to) : [])));
  const claims = new Map([...used].map((key) => [key, holdings.get(CLAIMS, key)?.object]));
  // A StatefulSet's controller makes the claims that are not there yet.
  for (const claim of holdings.templateClaims) {
    const key = keyOf(claim.metadata);
    claims.set(key, holdings.get(CLAIMS, key)?.object ?? claim);
  }
  if (claims.size === 0 || !(await holdings.read(STORAGE_CLASSES))) return;
  const taken = new Set<KubeObject>();
  // Those that only some volumes suit choose first.
  const isChoosy = (claim?: KubeObject): number => Number(Boolean(claim && claimSpec(claim).selector));
  for (const [key, claim] of [...claims].sort(([, a], [, b]) => isChoosy(b) - isChoosy(a))) {
    const fault = claim && (await faultOf(claim, holdings, source?.boundClaims.has(key) ?? true, taken));
    if (fault) findings.add({ severity: 'problem', resource: CLAIMS, key, ...fault });
  }
}

async function faultOf(
  claim: KubeObject,
  holdings: Holdings,
  isBoundInSource: boolean,
  taken: Set<KubeObject>,
): Promise<Fault | undefined> {
  const { storageClassName: name, volumeName } = claimSpec(claim);
  if (phaseOf(claim) === 'Lost') {
    const remedy = 'restore the volume, or delete the claim in the target';
    return { cause: `its volume ${volumeName} is gone`, remedy };
  }
  if (volumeName) return undefined;
  if (name && !holdings.get(STORAGE_CLASSES, name)) {
    const cause = `it needs ${STORAGE_CLASSES} ${name}, which the standby lacks`;
    return { cause, remedy: 'create the class in the target, or rename it with a storageClass transform' };
  }
  const lacksData = await lacksDataSource(claim, holdings);
  // One that has no volume in the source either is no worse off in the target.
  return lacksData ?? (isBoundInSource ? whyNoVolume(claim, holdings, taken) : undefined);
}

async function lacksDataSource(claim: KubeObject, holdings: Holdings): Promise<Fault | undefined> {
  const { dataSource } = claimSpec(claim);
  if (!dataSource) return undefined;
  const resource = dataSource.apiGroup ? `${dataSource.kind.toLowerCase()}s.${dataSource.apiGroup}` : CLAIMS;
  const key = keyOf({ namespace: claim.metadata.namespace, name: dataSource.name });
  if (!(await holdings.read(resource)) || holdings.get(resource, key)) return undefined;
  return {
    cause: `it is to be filled from ${resource} ${key}, which the standby lacks`,
    remedy: 'supply that, or remove dataSource and dataSourceRef with a transform to get an empty volume',
  };
}

const sizeOf = (volume: KubeObject): bigint => parseQuantity(volumeSpec(volume).capacity?.storage) ?? 0n;

/** Whether the volume has the size and the modes that the claim asks for. */
function suits(volume: KubeObject, claim: KubeObject): boolean {
  const [offered, asked] = [volumeSpec(volume), claimSpec(claim)];
  return (
    sizeOf(volume) >= (parseQuantity(asked.resources?.requests?.storage) ?? 0n) &&
    (asked.accessModes ?? []).every((mode) => offered.accessModes?.includes(mode)) &&
    (asked.volumeMode ?? 'Filesystem') === (offered.volumeMode ?? 'Filesystem')
  );
}

/** Whether a volume that exists is left for a claim. It is then added to `taken`. */
async function takesVolume(
  claim: KubeObject,
  className: string,
  holdings: Holdings,
  taken: Set<KubeObject>,
): Promise<boolean> {
  // That they cannot be listed is a finding already.
  if (!(await holdings.read(VOLUMES))) return true;
  const { matchLabels = {}, matchExpressions = [] } = claimSpec(claim).selector ?? {};
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions,
  ];
  const isReserved = (volume: KubeObject): boolean => {
    const { claimRef } = volumeSpec(volume);
    return claimRef !== undefined && !claimRef.uid && keyOf(claimRef) === keyOf(claim.metadata);
  };
  const isFree = (volume: KubeObject): boolean => {
    const { claimRef, storageClassName = '' } = volumeSpec(volume);
    return (
      !claimRef && !taken.has(volume) && storageClassName === className && meets(terms, volume.metadata.labels ?? {})
    );
  };
  // Kubernetes binds the smallest that will do.
  const volumes = holdings
    .bodiesOf(VOLUMES)
    .filter((volume) => (isReserved(volume) || isFree(volume)) && suits(volume, claim))
    .sort((a, b) => Number(sizeOf(a) - sizeOf(b)));
  const volume = volumes.find(isReserved) ?? volumes[0];
  if (volume) taken.add(volume);
  return volume !== undefined;
}

async function whyNoVolume(claim: KubeObject, holdings: Holdings, taken: Set<KubeObject>): Promise<Fault | undefined> {
  const { storageClassName: name, selector } = claimSpec(claim);
  const itsClass = holdings
    .bodiesOf(STORAGE_CLASSES)
    .find((each) => (name === undefined ? isDefaultClass(STORAGE_CLASSES, each) : each.metadata.name === name));
  const remedy = `give the target a volume for it, or name ${VOLUMES} in "resources"`;
  if (!itsClass) {
    if (await takesVolume(claim, '', holdings, taken)) return undefined;
    const cause = `it would get no volume: it names no class${name === '' ? '' : ', and the target has no default one'}`;
    return { cause, remedy: name === '' ? remedy : `give the target a default StorageClass, or ${remedy}` };
  }
  const className = itsClass.metadata.name;
  const { provisioner, volumeBindingMode } = itsClass as Partial<V1StorageClass>;
  if (provisioner === NO_PROVISIONER || selector) {
    if (await takesVolume(claim, className, holdings, taken)) return undefined;
    return {
      cause: `it would get no volume: none is made for it, and none of the class ${className} is free that suits its size${selector ? ', modes and selector' : ' and modes'}`,
      remedy,
    };
  }
  const hasWaited = Date.now() - Date.parse(claim.metadata.creationTimestamp ?? '') > PROVISIONING_MS;
  if (volumeBindingMode !== 'Immediate' || !hasWaited) return undefined;
  return {
    cause: `it has no volume, although its class ${className} gives one at once`,
    remedy: `see that ${provisioner} runs in the target, and read the claim's events there`,
  };
}
