import { unlessCode } from '../kube/api.ts';
import { keyOf, type Ref } from '../kube/objects.ts';
import { idOfRef } from '../plan/needs.ts';
import { examplesOf } from './findings.ts';
import type { Holdings } from './holdings.ts';
import type { Inquiry } from './inquiry.ts';
import { dataKeysOf, type Reference } from './references.ts';
import type { Absence, SourceView } from './source-view.ts';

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
      why: isMissingThere ? 'the source has none either' : source ? '' : 'whether the source has one is unknown',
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
