// Recordings written by hand. Times are minutes from the start.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../../local/api.ts';
import { container, merge, node, pod } from '../../local/builders.ts';
import { tempDir } from '../../local/process.ts';

export const START = Date.parse('2026-03-02T00:00:00Z');
export const ZONE = 'topology.kubernetes.io/zone';
export const timeAt = (minute: number) => new Date(START + minute * 60_000).toISOString();
export const minuteOf = (time: number) => (time - START) / 60_000;

export function machine(name: string, labels: Json = {}, size: Json = {}) {
  const allocatable = { cpu: '4', memory: '16Gi', pods: '110', ...size };
  return node(name, { metadata: { labels }, status: { capacity: allocatable, allocatable } });
}

export const sized = (name: string, cpu: number, extra: Json = {}) =>
  pod(name, merge({ spec: { containers: [container({ cpu: String(cpu) })] } }, extra));

export const on = (nodeName: string) => ({ spec: { nodeName } });
export const bornAt = (minute: number) => ({ metadata: { creationTimestamp: timeAt(minute) } });
export const ownedBy = (kind: string, name: string) => ({
  metadata: { ownerReferences: [{ apiVersion: 'apps/v1', kind, name, uid: name, controller: true }] },
});
export const withPriority = (priority: number) => ({ spec: { priority, priorityClassName: `p${priority}` } });
export const all = (...parts: Json[]) => parts.reduce(merge, {});

export function daemon(nodeName: string, cpu = 1, extra: Json = {}) {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [nodeName] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  return sized(`agent-${nodeName}`, cpu, all(ownedBy('DaemonSet', 'agent'), { spec: { nodeName, affinity } }, extra));
}

export class Trace {
  readonly #events: { minute: number; event: string; resource: Json }[] = [];

  /** The objects that are there at the start. */
  constructor(...objects: Json[]) {
    this.add(0, ...objects);
  }

  add(minute: number, ...objects: Json[]) {
    return this.#note(minute, 'Add', objects);
  }

  update(minute: number, ...objects: Json[]) {
    return this.#note(minute, 'Update', objects);
  }

  delete(minute: number, ...objects: Json[]) {
    const stubs = objects.map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
      ...{ apiVersion, kind },
      metadata: { name, namespace },
    }));
    return this.#note(minute, 'Delete', stubs);
  }

  /** A Pod that is created, bound to `nodeName`, and succeeds. */
  job(object: Json, nodeName: string, [created, bound, done]: [number, number, number]) {
    const made = merge(object, { spec: { restartPolicy: 'Never' } });
    const running = merge(made, on(nodeName));
    return this.add(created, made)
      .update(bound, running)
      .update(done, merge(running, { status: { phase: 'Succeeded' } }));
  }

  get text() {
    return this.#events
      .toSorted((a, b) => a.minute - b.minute)
      .map(({ minute, event, resource }) => `${JSON.stringify({ time: timeAt(minute), event, resource })}\n`)
      .join('');
  }

  save() {
    const file = join(tempDir('trace'), 'trace.jsonl');
    writeFileSync(file, this.text);
    return file;
  }

  #note(minute: number, event: string, objects: Json[]) {
    for (const resource of objects) this.#events.push({ minute, event, resource });
    return this;
  }
}
