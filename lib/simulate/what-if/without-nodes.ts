import type { Step } from '../input/steps.ts';

/** These Nodes are never there, nor are their DaemonSet and static Pods. All other Pods must find room elsewhere. */
export function* withoutNodes(steps: Iterable<Step>, names: ReadonlySet<string>): Iterable<Step> {
  for (const step of steps) {
    if ('object' in step && step.resource === 'nodes' && names.has(step.object.metadata.name)) continue;
    if (step.is === 'arrives' && step.traits.role === 'daemon' && names.has(step.traits.home ?? '')) continue;
    yield step;
  }
}
