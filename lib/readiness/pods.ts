import { groupBy } from '../base/collections.ts';
import { KubeClient } from '../kube/client.ts';
import { nameOf } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import type { Tried } from './dry-runs.ts';
import type { Finding } from './findings.ts';
import { daemonsWithoutNodes, demandsOf, judgeFit, noteUnsummable } from './fit.ts';
import { type Scheduler, simulateFit } from './fit-simulated.ts';
import type { Holdings } from './holdings.ts';
import type { Inquiry } from './inquiry.ts';
import { judgeQuota, toBeMade } from './quotas.ts';
import type { Reference } from './references.ts';
import type { SourceView } from './source-view.ts';

interface Known {
  tried: Tried[];
  dangling: Reference[];
  scheduler?: Scheduler;
  source?: SourceView;
}

/** Whether the Pods that promotion starts would be admitted, all together, and would find room. */
export async function judgePods(
  inquiry: Inquiry,
  holdings: Holdings,
  { tried, dangling, scheduler, source }: Known,
): Promise<void> {
  const { sync, target, findings, signal } = inquiry;
  const { capacity } = holdings;
  const workloads: Tried[] = [...tried, ...(source?.operated ?? [])];
  const grows = sync.readiness?.growsOnDemand;
  const needsNodes = workloads.length > 0 && (!grows || scheduler);
  const knowsPods = workloads.length > 0 && (await holdings.read('pods'));
  const knowsNodes = needsNodes && (await holdings.read('nodes'));
  const quotas = workloads.length > 0 || holdings.shelved.size > 0 ? await judgeQuotas(holdings, workloads) : [];
  for (const finding of quotas) findings.add(finding);

  const missing = groupBy(dangling, ({ from }) => `${from.resource} ${from.key}`);
  for (const workload of workloads) {
    const { refusal, resource, key } = workload;
    if (!refusal) continue;
    // The dry run asks for one Pod more, and stops at the first fault, which may have a finding of its own.
    const quota = refusal.cause.match(/exceeded quota: ([^,]+),/)?.[1];
    const isSummed =
      quota &&
      (toBeMade(workload, capacity) === 0 || quotas.some((it) => it.key === `${nameOf(key).namespace}/${quota}`));
    const isDangling =
      /not found|was found/.test(refusal.cause) &&
      missing
        .get(`${resource} ${key}`)
        ?.some(({ to, isRequired }) => isRequired && refusal.cause.match(/[\w.-]+/g)?.includes(to.name));
    if (!isSummed && !isDangling) findings.add(refusal);
  }

  findings.checked.add('admission').add('quotas');

  if (workloads.length === 0) findings.checked.add('fit');
  if (!knowsPods || !knowsNodes) return;
  const demands = demandsOf(workloads, capacity);
  const bySums = judgeFit(demands, capacity);
  let misfits = [...bySums, ...noteUnsummable(demands)];
  if (scheduler && capacity.nodes.length > 0) {
    await holdings.read(NAMESPACES);
    const version = target instanceof KubeClient ? await target.version({ signal }) : '';
    const simulated = await simulateFit(demands, capacity, {
      namespaces: holdings.bodiesOf(NAMESPACES),
      scheduler,
      version,
      signal,
    });
    const batch = new Set(
      workloads.flatMap(({ resource, key, runs }) => (runs === 'batch' ? `${resource} ${key}` : [])),
    );
    misfits = [...simulated, ...bySums.filter(({ resource, key }) => batch.has(`${resource} ${key}`))];
  }
  misfits.push(...daemonsWithoutNodes(workloads, capacity, source?.running ?? []));
  findings.checked.add('fit');
  const remedy = 'see that the target can add Nodes that suit it';
  for (const misfit of misfits) findings.add(grows ? { ...misfit, severity: 'note', remedy } : misfit);
}

async function judgeQuotas(holdings: Holdings, all: Tried[]): Promise<Finding[]> {
  await holdings.read('resourcequotas');
  const byNamespace = groupBy(all, ({ pod }) => pod.metadata.namespace);
  return holdings.bodiesOf('resourcequotas').flatMap((quota) => {
    const { namespace = '' } = quota.metadata;
    const workloads = byNamespace.get(namespace) ?? [];
    return judgeQuota(quota, {
      workloads,
      capacity: holdings.capacity,
      created: holdings.shelved.get(namespace) ?? new Map(),
    });
  });
}
