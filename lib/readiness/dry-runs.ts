import { causeOf, isRefusal } from '../apply/failures.ts';
import { Refusal } from '../base/errors.ts';
import { secretValues } from '../base/secrets.ts';
import { hasCode } from '../kube/api.ts';
import { type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { DEFINITIONS, POD_RESOURCE, SECRETS } from '../kube/well-known.ts';
import { longEnvValues } from '../rules/shape/pod-templates.ts';
import { afterPromotion, liveCopies, shelvedCopies } from './copies.ts';
import type { Finding } from './findings.ts';
import type { Holdings } from './holdings.ts';
import { type Inquiry, rbacRemedy, unlessUnreadable } from './inquiry.ts';
import { slimPod, type Workload, workloadOf } from './workloads.ts';

const MOST_RACES = 3;

/** For refusals that are the fault neither of the object nor of a policy, by the API server's words. */
const REMEDIES = [
  ['failed calling webhook', "bring that webhook's backend up in the target, or delete its configuration there"],
  ['status unknown for quota', "ask again in a minute, when the target's controller has counted for that quota"],
  ['because it is being terminated', 'let the deletion of the Namespace end, and the sync copies it again'],
] as const;

/** A workload whose Pod is as admission would leave it, with its defaults, overhead and sidecars, unless it was refused. */
export interface Tried extends Workload {
  refusal?: Finding;
}

/** Sends every write of the promotion as a dry run, and one Pod for each template. It returns those that make Pods. */
export async function dryRunPromotion(inquiry: Inquiry, holdings: Holdings): Promise<Tried[]> {
  const rehearsal = new Rehearsal(inquiry, holdings);
  const inLanes = async <T>(items: AsyncGenerator<T>, work: (item: T) => Promise<void>): Promise<void> => {
    const lanes = Array.from({ length: inquiry.atOnce }, async () => {
      for await (const item of items) await work(item);
    });
    await Promise.allSettled(lanes);
    await Promise.all(lanes);
  };
  for (const resource of holdings.copied) {
    await unlessUnreadable(inquiry, { side: 'target', resource: resource.id }, () =>
      inLanes(liveCopies(inquiry, resource), (copy) => rehearsal.tryCopy(resource, copy, 'replace')),
    );
  }
  if (holdings.shelved.size === 0) return rehearsal.workloads;
  await unlessUnreadable(inquiry, { side: 'target', resource: SECRETS }, () =>
    inLanes(shelvedCopies(inquiry), async ({ resource: id, object }) => {
      const resource = inquiry.served.get(id);
      if (resource && object) await rehearsal.tryCopy(resource, object, 'create');
    }),
  );
  return rehearsal.workloads;
}

class Rehearsal {
  readonly workloads: Tried[] = [];

  constructor(
    private readonly inquiry: Inquiry,
    private readonly holdings: Holdings,
  ) {}

  async tryCopy(resource: Resource, copy: KubeObject, verb: 'create' | 'replace', tries = 1): Promise<void> {
    const { target, findings, signal } = this.inquiry;
    const about = { resource: resource.id, key: keyOf(copy.metadata) };
    let body: KubeObject | undefined;
    try {
      body = afterPromotion(this.inquiry, resource.id, copy);
      if (!body) return;
      if (await this.honoursDryRuns(resource))
        await target[verb](resource, body, { dryRun: true, metadataOnly: true, signal });
      else
        findings.tally({
          ...about,
          severity: 'note',
          state: 'not tried, because an extension API server may carry out a dry run',
          remedy: 'try one by hand',
        });
    } catch (error) {
      if (verb === 'replace' && hasCode(error, 404, 409) && tries < MOST_RACES) {
        const latest = await target.get(resource, copy.metadata, { signal });
        return latest && this.tryCopy(resource, latest, verb, tries + 1);
      }
      // Promotion leaves out what the target has of its own, which is reported as that.
      if (verb === 'create' && hasCode(error, 409)) return;
      const secrets =
        resource.id === SECRETS ? secretValues(copy) : verb === 'create' ? longStrings(copy) : longEnvValues(copy);
      findings.add({ ...about, ...this.explain(error, 'its promotion', secrets) });
    }
    const workload = body && workloadOf(resource.id, body);
    if (workload && workload.replicas !== 0) await this.tryPod(workload);
  }

  private async tryPod(workload: Workload): Promise<void> {
    const { target, signal } = this.inquiry;
    const { resource, key, pod, runs } = workload;
    this.inquiry.remember(slimPod(pod));
    try {
      const admitted = runs === 'bare' ? pod : await target.create(POD_RESOURCE, pod, { dryRun: true, signal });
      this.workloads.push({ ...workload, pod: slimPod(admitted) });
    } catch (error) {
      const refusal = { resource, key, ...this.explain(error, 'its Pods', longEnvValues(pod)) };
      this.workloads.push({ ...workload, pod: slimPod(pod), refusal });
    }
  }

  /** Kubernetes itself serves its own groups, and those of definitions. */
  private async honoursDryRuns({ id, group }: Resource): Promise<boolean> {
    return isBuiltInGroup(group) || ((await this.holdings.read(DEFINITIONS)) && !!this.holdings.get(DEFINITIONS, id));
  }

  private explain(error: unknown, what: string, secrets: string[]): Omit<Finding, 'resource' | 'key'> {
    const { sync, signal } = this.inquiry;
    if (signal.aborted) throw error;
    const message = causeOf(error, secrets);
    if (hasCode(error, 403) && /User ".*" cannot (create|update) resource/.test(error.message)) {
      return {
        severity: 'problem',
        cause: `${what} could not be tried, because the target forbids this user that write`,
        remedy: rbacRemedy(sync, 'target'),
      };
    }
    // A dry run cannot see what an earlier stage of the promotion would have started.
    const [, name, namespace] = message.match(/webhook.*"https:\/\/([\w-]+)\.([\w-]+)\.svc[:/]/) ?? [];
    if (what === 'its promotion' && this.holdings.get('services', `${namespace}/${name}`)?.is === 'copy') {
      const cause = `${what} could not be tried, because a webhook's backend, ${namespace}/${name}, starts only at promotion`;
      return { severity: 'note', cause, remedy: 'run that backend in the target, and leave it out of the sync' };
    }
    if (error instanceof Refusal || isRefusal(error)) {
      return {
        severity: 'problem',
        cause: `the target would refuse ${what}: ${message}`,
        remedy:
          REMEDIES.find(([words]) => message.includes(words))?.[1] ??
          'change the object in the source or with a transform, or change the policy in the target',
      };
    }
    return {
      severity: 'problem',
      cause: `${what} could not be tried: ${message}`,
      remedy: 'check the target, and ask again',
    };
  }
}

/** A shelved object is guarded as a Secret is, so a refusal must not quote what could be a credential in it. */
function longStrings({ metadata: _, apiVersion: _version, kind: _kind, ...body }: KubeObject): string[] {
  const within = (value: unknown): string[] =>
    typeof value === 'string'
      ? [value]
      : typeof value === 'object' && value
        ? Object.values(value).flatMap(within)
        : [];
  return within(body).filter(({ length }) => length >= 8);
}
