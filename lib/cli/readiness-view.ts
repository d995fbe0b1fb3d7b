import { groupBy } from '../base/collections.ts';
import type { Readiness } from '../readiness/check.ts';
import { examplesOf, type Finding, isProblem, SEVERAL, SUBJECTS, SYNC } from '../readiness/findings.ts';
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

function verdictOf({ ready, findings, isSourceDown }: Readiness): string {
  if (ready) return 'ready to take over';
  const isAllThatIsWrong = isSourceDown && findings.filter(isProblem).length === 1;
  return isAllThatIsWrong
    ? 'not known to be ready, because the source is down; no other problem was found'
    : 'not ready to take over';
}

export function readinessLines(readiness: Readiness, options: { all?: boolean }): string[] {
  const { sync, findings, accepted, checked } = readiness;
  const problems = findings.filter(isProblem).length;
  const notes = findings.length - problems;
  const counts = [
    problems && count(problems, 'problem'),
    notes && count(notes, 'note'),
    accepted && `${accepted} accepted`,
  ].filter(Boolean);
  const listed = (label: string, wasChecked: boolean): string[] => {
    const subjects = SUBJECTS.filter((subject) => checked.includes(subject) === wasChecked);
    return subjects.length > 0 ? [`${label}: ${subjects.join(', ')}`] : [];
  };
  return [
    `${sync}: ${verdictOf(readiness)}${counts.length > 0 ? ` (${counts.join(', ')})` : ''}`,
    ...findingLines(findings, options),
    ...listed('Checked', true),
    ...listed('Not checked', false),
  ];
}
