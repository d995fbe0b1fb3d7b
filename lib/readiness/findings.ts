import { matchesGlob } from '../base/glob.ts';
import type { Acceptance } from '../config/types.ts';
import type { Key } from '../kube/objects.ts';

export interface Finding {
  severity: 'problem' | 'note';
  /** A resource's id, or `sync` for the standby as a whole. */
  resource: string;
  /** An object's key, the sync's name, or `*` for several objects. */
  key: Key;
  cause: string;
  remedy: string;
}

/** The `resource` of a finding about the standby as a whole. */
export const SYNC = 'sync';
export const SEVERAL = '*';

/** What a whole check covers, in the words of the output. */
export const SUBJECTS = [
  "the sync's state",
  'holds',
  'what the standby lacks',
  'references',
  'webhooks and policies',
  'admission',
  'quotas',
  'fit',
] as const;

export type Subject = (typeof SUBJECTS)[number];

const MOST_EXAMPLES = 5;

export const isProblem = ({ severity }: Finding): boolean => severity === 'problem';

/** `a, b, c and 4 more`. */
export function examplesOf(names: string[], total = names.length): string {
  const shown = names.slice(0, MOST_EXAMPLES);
  return shown.join(', ') + (total > shown.length ? ` and ${total - shown.length} more` : '');
}

export function covers(
  { resource, key = '*', cause = '' }: Acceptance,
  finding: Omit<Finding, 'severity' | 'remedy'>,
): boolean {
  return (
    matchesGlob(resource, finding.resource) && matchesGlob(key, finding.key) && matchesGlob(`*${cause}*`, finding.cause)
  );
}

/** Collects the findings of one check, without those that the config accepts. */
export class Findings {
  /** How many were silenced. A group counts once for each object. */
  accepted = 0;
  readonly checked = new Set<Subject>();
  private readonly single = new Map<string, Finding>();
  private readonly groups = new Map<string, { finding: Finding; keys: Key[]; total: number }>();

  constructor(private readonly acceptances: Acceptance[]) {}

  add(finding: Finding): void {
    if (!this.accepts(finding)) this.single.set(JSON.stringify(finding), finding);
  }

  /** For what keeps the whole standby from being judged. To silence that would make "ready" mean nothing. */
  insist(finding: Finding): void {
    this.single.set(JSON.stringify(finding), finding);
  }

  /** Adds one object to the finding for all of its resource that are in the same state, such as `not copied`. */
  tally({ state, ...rest }: Omit<Finding, 'cause'> & { state: string }): void {
    if (this.accepts({ ...rest, cause: `it is ${state}` })) return;
    const id = [rest.severity, rest.resource, state].join('\n');
    const group = this.groups.get(id) ?? { finding: { ...rest, cause: state }, keys: [], total: 0 };
    this.groups.set(id, group);
    if (group.total++ < MOST_EXAMPLES) group.keys.push(rest.key);
  }

  /** Problems first, and those about the whole standby before the rest. */
  list(): Finding[] {
    const grouped = [...this.groups.values()].map(({ finding, keys, total }) =>
      total === 1
        ? { ...finding, cause: `it is ${finding.cause}` }
        : { ...finding, key: SEVERAL, cause: `${total} objects are ${finding.cause}: ${examplesOf(keys, total)}` },
    );
    const order = (it: Finding): string =>
      [+!isProblem(it), +(it.resource !== SYNC), it.resource, it.key, it.cause].join(' ');
    return [...this.single.values(), ...grouped.filter((finding) => !this.accepts(finding))]
      .map(({ severity, resource, key, cause, remedy }) => ({ severity, resource, key, cause, remedy }))
      .sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  private accepts(finding: Omit<Finding, 'severity' | 'remedy'>): boolean {
    const isAccepted = this.acceptances.some((acceptance) => covers(acceptance, finding));
    if (isAccepted) this.accepted++;
    return isAccepted;
  }
}
