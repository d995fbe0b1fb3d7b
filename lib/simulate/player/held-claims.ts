import { keyOf } from '../../kube/objects.ts';
import { idOf } from '../../plan/needs.ts';
import { RESOURCE_CLAIMS } from '../../profiles/common/pods.ts';
import { claimSpec, volumeSpec } from '../../profiles/common/volumes.ts';
import type { ObjectStep } from '../input/steps.ts';
import { CLAIMS, VOLUMES } from '../target/volumes.ts';
import type { Pod } from './pod.ts';

/** The source deletes a job's claims when the job is done there. A job that a candidate has delayed still needs them. */
export class HeldClaims {
  readonly #users = new Map<string, number>();
  /** For each claim that the source has deleted, the steps that wait for its last Pod. */
  readonly #deferred = new Map<string, ObjectStep[]>();
  readonly #claimOfVolume = new Map<string, string>();

  use(pod: Pod): void {
    for (const id of claimsOf(pod)) this.#users.set(id, (this.#users.get(id) ?? 0) + 1);
  }

  /** The steps that are due now. */
  release(pod: Pod): ObjectStep[] {
    return this.#release(claimsOf(pod));
  }

  /** For a change to the Pod, which may name other claims afterwards. */
  exchange(pod: Pod, change: () => void): ObjectStep[] {
    const before = claimsOf(pod);
    change();
    this.use(pod);
    return this.#release(before);
  }

  /** True where the step is kept for later. */
  defers(step: ObjectStep): boolean {
    const { is, resource, object } = step;
    const key = keyOf(object.metadata);
    const id = resource === VOLUMES ? this.#claimOfVolume.get(key) : idOf(resource, key);
    const waiting = this.#deferred.get(id ?? '');
    // A new claim of the same name, as a StatefulSet makes, takes the old one's place at once.
    if (waiting && is === 'put' && resource !== VOLUMES) this.#deferred.delete(id ?? '');
    else if (waiting) {
      waiting.push(step);
      return true;
    }
    if (id && is === 'remove' && resource !== VOLUMES && this.#users.has(id)) {
      this.#deferred.set(id, [step]);
      return true;
    }
    const { volumeName } = claimSpec(object);
    if (id && resource === CLAIMS && volumeName) this.#claimOfVolume.set(volumeName, id);
    if (resource === VOLUMES && !volumeSpec(object).claimRef) this.#claimOfVolume.delete(key);
    return false;
  }

  #release(ids: string[]): ObjectStep[] {
    return ids.flatMap((id) => {
      const users = (this.#users.get(id) ?? 0) - 1;
      this.#users.set(id, users);
      if (users > 0) return [];
      const due = this.#deferred.get(id) ?? [];
      this.#users.delete(id);
      this.#deferred.delete(id);
      return due;
    });
  }
}

function claimsOf({ volumeClaims, deviceClaims }: Pod): string[] {
  return [...volumeClaims.map((key) => idOf(CLAIMS, key)), ...deviceClaims.map((key) => idOf(RESOURCE_CLAIMS, key))];
}
