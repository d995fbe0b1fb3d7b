import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { parseSync } from '../../lib/config/schema.ts';
import { keyOf } from '../../lib/kube/objects.ts';
import { Backlog } from '../../lib/replay/backlog.ts';
import { replay } from '../../lib/replay/replay.ts';
import { kindIdOfResource } from '../../lib/sources/catalog.ts';
import { MemorySource } from '../../lib/sources/memory-source.ts';
import { FolderStore } from '../../lib/state/folder-store.ts';
import { recordingOf } from '../cluster/record/helpers.ts';
import { pod, tempDir } from '../local/index.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** Stores whatever it is sent. A real API server would take minutes over this many Pods. */
class ObligingTarget extends MemorySource {
  async create(resource, body) {
    this.put(body, body.metadata.uid ?? randomUUID(), this.version + 1);
    return this.get(resource, body.metadata);
  }

  replace = this.create;

  async delete(resource, name) {
    this.remove(kindIdOfResource(resource), keyOf(name), this.version + 1);
  }
}

const newTarget = () => new ObligingTarget({ endpoint: 'target', identity: 'target', version: 1 });

const replayAtMax = (open, target) =>
  replay({
    sync: parseSync({
      name: 'long',
      source: { file: 'unused' },
      target: { kubeconfig: 'unused' },
      allowLiveTarget: true,
    }),
    recording: { name: 'long', parts: [{ name: 'long', size: 1e6, open }], close() {} },
    target,
    store: new FolderStore(tempDir('state')),
    speed: Number.POSITIVE_INFINITY,
  });

test('reads only a little ahead of a slow target, and is not held up by events that the engine ignores', async () => {
  const target = newTarget();
  const create = target.create.bind(target);
  let [created, ahead, readers] = [0, 0, 0];
  target.create = async (resource, body) => {
    await setTimeout(20);
    if (body.kind === 'Pod') created++;
    return create(resource, body);
  };
  async function* open() {
    // The second reader only looks for run times.
    const isPlayed = ++readers === 1;
    for (let index = 0; index < 600; index++) {
      const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: `w${index}` } };
      yield Buffer.from(recordingOf([[index, 'Add', widget]]));
    }
    for (let index = 0; index < 1000; index++) {
      if (isPlayed) ahead = Math.max(ahead, index - created);
      yield Buffer.from(recordingOf([[1000, 'Add', pod(`p${index}`)]]));
    }
  }
  await replayAtMax(open, target);
  expect(created).toBe(1000);
  expect(ahead).toBeLessThan(300);
});

test('holds no more memory after 10,000 Pods have come, changed and gone than after 2,000', async () => {
  const [live, total] = [100, 10_000];
  const heap: number[] = [];
  async function* open() {
    // Without a job, the events would not be read ahead.
    yield Buffer.from(recordingOf([[0, 'Add', pod('job', { spec: { restartPolicy: 'Never' } })]]));
    for (let first = 0; first <= total; first += live) {
      if (first === 2000 || first === total) {
        collectGarbage();
        heap.push(process.memoryUsage().heapUsed);
      }
      const each = (event: string, from: number) =>
        Array.from({ length: live }, (_, i) => [
          first,
          event,
          pod(`p${from + i}`, { metadata: { labels: { event } } }),
        ]);
      if (first > 0) yield Buffer.from(recordingOf(each('Update', first - live)));
      yield Buffer.from(recordingOf([...each('Delete', first - live), ...each('Add', first)]));
    }
  }
  const { counts } = await replayAtMax(open, newTarget());
  expect(counts.deleted).toBe(total);
  // Keeping as little as each Pod's name would take more.
  expect((heap[1] - heap[0]) / (total - 2000), 'while it looks for run times').toBeLessThan(40);
  expect((heap[3] - heap[2]) / (total - 2000), 'while it plays').toBeLessThan(40);
});

test('keeps nothing of a wait for room, although the engine is never idle', async () => {
  const backlog = new Backlog(() => 1);
  const never = new Promise<void>(() => {});
  const heapAfter = async (waits: number) => {
    for (let left = waits; left > 0; left--) {
      const room = backlog.room(() => never);
      backlog.done('a');
      await room;
    }
    collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const before = await heapAfter(1000);
  expect(((await heapAfter(50_000)) - before) / 50_000).toBeLessThan(40);
  await expect(new Backlog(() => 1).room(() => Promise.reject(new Error('ended')))).rejects.toThrow('ended');
});
