import { nameOf } from '../kube/objects.ts';
import { NAMESPACES } from '../kube/well-known.ts';
import { examplesOf, type Finding, SYNC } from './findings.ts';
import type { Holdings } from './holdings.ts';
import type { Inquiry } from './inquiry.ts';
import type { SourceView } from './source-view.ts';

/** Where what promotion starts would differ from what the source runs. */
export function judgeWhatStarts(inquiry: Inquiry, holdings: Holdings, source: SourceView | undefined): void {
  const { sync, checkpoint, findings } = inquiry;
  const { runners, copied, shelved } = holdings;
  const isEmpty = shelved.size === 0 && [...copied].every(({ id }) => id === NAMESPACES);
  if (checkpoint && source?.hasUnselected && isEmpty) {
    const cause = '"select" leaves out everything, so promotion would start nothing';
    const remedy = 'mend "select"; "kube-syncer explain KIND/NAME" says why an object is left out';
    findings.add({ severity: 'problem', resource: SYNC, key: sync.name, cause, remedy });
  }
  const scaled = runners.filter(({ runs, replicas }) => runs === 'replicas' && replicas !== 'each-node');
  const zeros = scaled.filter(({ replicas }) => replicas === 0);
  const remedy =
    'scale up in the source, let the sync copy that, and run "kube-syncer pause" before you scale down again';
  if (zeros.length > 0 && zeros.length === scaled.length) {
    const cause = `every workload is scaled to zero, so promotion would start none: ${examplesOf(zeros.map(({ key }) => key))}`;
    findings.add({ severity: 'problem', resource: SYNC, key: sync.name, cause, remedy });
  } else {
    const state = 'scaled to zero in the source, and would be promoted at zero';
    for (const { resource, key } of zeros)
      findings.tally({ severity: 'note', resource, key, state, remedy: `if that is not meant, ${remedy}` });
  }

  for (const { job, cronJob } of source?.runsUnderWay ?? []) {
    findings.add({
      severity: 'note',
      resource: 'cronjobs.batch',
      key: cronJob,
      cause: `its run ${job} is under way in the source, and would be neither finished nor repeated`,
      remedy: `let it end, or after promotion run "kubectl create job --from=cronjob/${nameOf(cronJob).name}"`,
    });
  }
}

/** For the moment of a promotion: until then, a source that runs is as it should be. */
export function liveSource({ sync }: Inquiry, { running }: SourceView, namespaces?: string[]): Finding[] {
  const both = running.filter(({ key }) => !namespaces?.length || namespaces.includes(nameOf(key).namespace ?? ''));
  if (both.length === 0) return [];
  const keys = [...new Set(both.map(({ key }) => key))].sort();
  return [
    {
      severity: 'problem',
      resource: SYNC,
      key: sync.name,
      cause: `the source is still live, so these would run in both clusters: ${examplesOf(keys)}`,
      remedy: `run "kube-syncer pause --sync ${sync.name}", stop them in the source, and promote then`,
    },
  ];
}
