import { planPromotion } from '../failover/plan.ts';
import { SEVERAL } from './findings.ts';
import type { Inquiry } from './inquiry.ts';

const REMEDIES = {
  own: "check that the target's own does the same",
  backend: 'have the sync copy what is missing, or run that in the target',
};

/** The shelved objects that promotion would not create, since they would replace the target's own or lock the cluster. */
export async function judgeLeftOut({ sync, target, checkpoint, findings, signal }: Inquiry): Promise<void> {
  const { leftOut, failures } = await planPromotion({ sync, target, checkpoint, signal });
  for (const { resource, key, reason, cause } of leftOut) {
    // Held deletes are findings of their own.
    if (reason === 'deleted') continue;
    const severity = reason === 'own' ? 'note' : 'problem';
    findings.add({
      severity,
      resource,
      key,
      cause: `promotion would leave it out: ${cause}`,
      remedy: REMEDIES[reason],
    });
  }
  for (const { resource, key, cause } of failures) {
    // So are damaged entries and missing definitions.
    if (key) continue;
    const remedy = `see "kube-syncer doctor --sync ${sync.name}"`;
    findings.add({
      severity: 'problem',
      resource,
      key: SEVERAL,
      cause: `promotion could not read them: ${cause}`,
      remedy,
    });
  }
}
