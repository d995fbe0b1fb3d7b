import type { KubeObject } from '../../kube/objects.ts';
import { POD_RESOURCE } from '../../kube/well-known.ts';
import { dropAnnotations } from '../../profiles/common/metadata.ts';
import { unmergeLabelKeys } from '../../profiles/common/pod-label-keys.ts';
import { podSpec, podStatus } from '../../profiles/common/pod-types.ts';
import { SOURCE_NODE, TERMINATING } from '../../profiles/simulator/annotations.ts';
import { STATIC_POD } from '../../profiles/simulator/placement.ts';
import { shaped, withoutCredentials } from './rules.ts';

/** As the API server does. A manifest may give only limits, as is usual for GPUs. */
export function defaultRequests(pod: KubeObject): void {
  const { containers = [], initContainers = [] } = podSpec(pod);
  for (const { resources } of [...containers, ...initContainers]) {
    if (resources?.limits) resources.requests = { ...resources.limits, ...resources.requests };
  }
}

/** The profile's copy of a Pod, made to need no status and no particular name, so that one POST offers it. */
export function podBody(source: KubeObject): KubeObject {
  const body = withoutCredentials(shaped(POD_RESOURCE, source));
  const spec = podSpec(body);
  unmergeLabelKeys(body);
  dropAnnotations(body, SOURCE_NODE, TERMINATING, STATIC_POD);
  delete body.status;
  delete spec.schedulingGates;
  nameGeneratedClaims(body, source);
  return body;
}

function nameGeneratedClaims(body: KubeObject, source: KubeObject): void {
  const spec = podSpec(body);
  for (const volume of spec.volumes ?? []) {
    if (!volume.ephemeral) continue;
    delete volume.ephemeral;
    volume.persistentVolumeClaim = { claimName: `${source.metadata.name}-${volume.name}` };
  }
  for (const claim of spec.resourceClaims ?? []) {
    const generated = podStatus(source).resourceClaimStatuses?.find(({ name }) => name === claim.name);
    if (!generated?.resourceClaimName) continue;
    delete claim.resourceClaimTemplateName;
    claim.resourceClaimName = generated.resourceClaimName;
  }
}

export function volumeClaimsOf(body: KubeObject): string[] {
  return (podSpec(body).volumes ?? []).flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []);
}

export function deviceClaimsOf(body: KubeObject): string[] {
  return (podSpec(body).resourceClaims ?? []).flatMap(({ resourceClaimName }) => resourceClaimName ?? []);
}
