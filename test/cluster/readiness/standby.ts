import { expect } from 'vitest';
import { readinessOf } from '../../../lib/run/readiness.ts';
import { eventually, type Json } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';

/** A standby that is checked only when a test asks. */
export function standby(source: Json, target: Json, { readiness = {}, ...keys }: Json = {}) {
  return syncBetween(source, target, { profile: 'standby', readiness: { atAudit: false, ...readiness }, ...keys });
}

export const lineOf = ({ severity, resource, key, cause }: Json) => `${severity} ${resource} ${key}: ${cause}`;

/** A line for each finding. */
export async function check({ sync, state }: Json, options = {}): Promise<string[]> {
  return (await readinessOf(sync, { state, ...options })).findings.map(lineOf);
}

/** Exactly these findings, in order. Admission reads from caches, which may take a moment to show a new object. */
export function expectFindings(sync: Json, ...patterns: RegExp[]) {
  return eventually(async () => expect(await check(sync)).toEqual(patterns.map((it) => expect.stringMatching(it))));
}
