import type { Api } from './api.ts';

/**
 * Times changes from source to target. A change sets the label `step` to a number that only grows, and has arrived once
 * the copy shows that number or a later one. So the changes to one object must reach the source in order.
 */
export async function startLagMeter(target: Api, path: string) {
  const waiting = new Map<string, { step: number; sentAt: number }[]>();
  const lagsMs: number[] = [];
  const { metadata } = await target.get(`${path}?limit=1`);
  const query = `labelSelector=step&resourceVersion=${metadata.resourceVersion}`;
  const { stop } = await target.watch(`${path}?${query}`, ({ object: { metadata: copy } }) => {
    const changes = waiting.get(copy.name) ?? [];
    while (changes[0] && changes[0].step <= Number(copy.labels.step)) {
      lagsMs.push(performance.now() - (changes.shift()?.sentAt as number));
    }
  });
  let lastStep = Date.now() * 1000;
  return {
    lagsMs,
    /** The merge patch for the next change to the object of this name. The clock starts now, before it is sent. */
    nextPatch(name: string) {
      const step = ++lastStep;
      waiting.set(name, [...(waiting.get(name) ?? []), { step, sentAt: performance.now() }]);
      return { metadata: { labels: { step: String(step) } } };
    },
    allArrived: () => [...waiting.values()].every((changes) => changes.length === 0),
    stop,
  };
}

export function percentile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? Number.NaN;
}
