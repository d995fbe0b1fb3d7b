import { z } from 'zod';
import { Refusal } from '../../base/errors.ts';
import { tryParseJson } from '../../base/json.ts';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { annotate, takeAnnotation } from '../common/metadata.ts';
import { type Container, podSpec } from '../common/pod-types.ts';

// No gate may be added to a Pod that exists, but its images may change. A kubelet kills a container whose image has
// changed, and cannot start one whose image does not exist. So the Pod stops, and is still there with its volumes.

/** Each container's real image, by its name, as JSON. */
const IMAGES = `${PREFIX}images`;
/** The registry stays the same, since a policy may allow no other. */
const NO_SUCH_DIGEST = `@sha256:${'0'.repeat(64)}`;

const imagesSchema = z.record(z.string(), z.string());

const containersOf = (pod: KubeObject): Container[] => {
  const { initContainers = [], containers = [] } = podSpec(pod);
  return [...initContainers, ...containers];
};

export const isStopped = ({ metadata }: KubeObject): boolean => metadata.annotations?.[IMAGES] !== undefined;

export function stopContainers(pod: KubeObject): void {
  restartContainers(pod);
  const containers = containersOf(pod);
  annotate(pod, IMAGES, JSON.stringify(Object.fromEntries(containers.map(({ name, image }) => [name, image]))));
  for (const container of containers) container.image = `${container.image}`.replace(/@.*|$/, NO_SUCH_DIGEST);
}

/** False where the Pod was not stopped. An image that someone has set since stays. */
export function restartContainers(pod: KubeObject): boolean {
  const note = takeAnnotation(pod, IMAGES);
  if (note === undefined) return false;
  const images = imagesSchema.safeParse(tryParseJson(note)).data;
  if (!images) throw new Refusal(`its annotation ${IMAGES} is not a map of images; correct it in the target`);
  for (const container of containersOf(pod))
    if (`${container.image}`.endsWith(NO_SUCH_DIGEST)) container.image = images[container.name] ?? container.image;
  return true;
}
