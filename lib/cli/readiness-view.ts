import { groupBy } from '../base/collections.ts';
import type { Readiness } from '../readiness/check.ts';
import { examplesOf, type Finding, isProblem, SEVERAL, SYNC } from '../readiness/findings.ts';
import { count } from './output.ts';

const MOST_SHOWN = 30;

function subjectOf({ resource, key }: Finding): string {
  return key === SEVERAL && resource !== SYNC ? resource : `${resource} ${key}`;
}

/** Findings that differ only in their object are shown as one. */
export function findingLines(findings: Finding[], { all = false } = {}): string[] {
  const alike = ({ severity, cause, remedy }: Finding): string => [severity, cause, remedy].join('\n');
  const groups = [...groupBy(findings, alike).values()];
  const shown = all ? groups : groups.slice(0, MOST_SHOWN);
  const more = findings.length - shown.flat().length;
  return [
    ...shown.flatMap((same) => {
      const [{ cause, remedy }] = same;
      const subjects = same.map(subjectOf);
      const label = isProblem(same[0]) ? 'PROBLEM' : 'note';
      const text = `${all ? subjects.join(', ') : examplesOf(subjects)}: ${cause}`;
      return [`  ${label.padEnd(7)}  ${text}`, `           To fix it, ${remedy}`];
    }),
    ...(more > 0 ? [`  and ${more} more; "kube-syncer readiness --all" lists them`] : []),
  ];
}

export function readinessLines({ sync, ready, findings, accepted }: Readiness, options: { all?: boolean }): string[] {
  const problems = findings.filter(isProblem).length;
  const notes = findings.length - problems;
  const counts = [
    problems && count(problems, 'problem'),
    notes && count(notes, 'note'),
    accepted && `${accepted} accepted`,
  ].filter(Boolean);
  const verdict = `${sync}: ${ready ? 'ready' : 'not ready'} to take over${counts.length > 0 ? ` (${counts.join(', ')})` : ''}`;
  return [verdict, ...findingLines(findings, options)];
}
