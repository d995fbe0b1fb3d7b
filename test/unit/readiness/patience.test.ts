import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { parseSync } from '../../../lib/config/schema.ts';
import { checkReadiness } from '../../../lib/readiness/check.ts';
import type { Json } from '../../local/api.ts';

const sync = parseSync({ name: 'dr', source: { kubeconfig: 'a' }, target: { kubeconfig: 'b' }, profile: 'standby' });
const never = (): Promise<never> => new Promise(() => {});

async function causes(openTarget: Json, bounds: Json) {
  const options = { sync, openTarget, openSource: never, readState: never, pipeline: never, promoting: {}, bounds };
  return (await checkReadiness(options)).findings.map(({ cause }) => cause);
}

test('a slow target is waited for longer than the source and the state', async () => {
  const discover = () => delay(50).then(() => Promise.reject(new Error('its late answer')));
  expect(await causes(async () => ({ discover, identity: never }), { patienceMs: 1 })).toEqual([
    expect.stringMatching(/^its state cannot be read.*no answer/),
    expect.stringMatching(/^the source cannot be reached.*no answer/),
    expect.stringMatching(/^the target cannot be reached.*its late answer/),
  ]);
});

test.each([
  ['opens', never],
  ['answers', async () => ({ discover: never, identity: never })],
])('a target that never %s holds a promotion up only until the bound of the whole check', async (_, openTarget) => {
  expect(await causes(openTarget, { patienceMs: 1, totalMs: 50 })).toEqual([
    expect.stringMatching(/^not all was judged within/),
  ]);
});
