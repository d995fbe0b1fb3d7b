import { expect, test } from 'vitest';
import { namesImmutableField } from '../../../lib/profiles/common/immutable.ts';
import { HOLDS } from '../../../lib/profiles/standby/holds.ts';
import { releaseHolds } from '../../../lib/profiles/standby/promoted.ts';
import { autoscaler } from '../../cluster/profiles/builders.ts';
import { deployment } from '../../local/index.ts';

// A test server does not allow `minReplicas: 0`.
test('an autoscaler cannot scale from zero until promotion', () => {
  const resource = 'horizontalpodautoscalers.autoscaling';
  const copy = autoscaler('web', { minReplicas: 0 });
  for (const hold of HOLDS.get(resource) ?? []) hold.apply(copy);
  expect(copy.spec.minReplicas).toBe(1);
  expect(releaseHolds(resource, copy)).toEqual(['minReplicas: 0']);
  expect(copy.spec.minReplicas).toBe(0);
});

test('a damaged count is refused, not taken for zero', () => {
  const copy = deployment('web', { metadata: { annotations: { 'kube-syncer/replicas': '' } } });
  expect(() => releaseHolds('deployments.apps', copy)).toThrow(/not a count/);
});

test('a refused value that says "immutable" is no reason to recreate', () => {
  expect(namesImmutableField({ message: 'Invalid value: "immutable!": must be a valid label' })).toBe(false);
  expect(namesImmutableField({ message: 'Invalid value: "a": field is immutable' })).toBe(true);
});
