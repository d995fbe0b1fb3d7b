import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Json } from '../local/api.ts';
import { tempDir } from '../local/process.ts';
import { type PodMould, type Size, surroundings } from './load.ts';

/** Creates the Pods, then changes them in turn until there are `podEvents`: three times the status, then a label. */
function* recording(mould: PodMould, size: Size, podEvents: number) {
  let time = Date.parse('2025-01-01T00:00:00Z');
  const line = (event: string, resource: Json) => {
    time += 10;
    return `${JSON.stringify({ time: new Date(time), event, resource })}\n`;
  };
  for (const object of Object.values(surroundings(size)).flat()) {
    yield line('Add', object.kind === 'Node' ? { ...object, status: mould.nodeStatus } : object);
  }
  for (let index = 0; index < podEvents; index++) {
    const pod = mould.pod(index % size.pods, size);
    pod.metadata.resourceVersion = String(index + 1);
    pod.metadata.labels.step = String(Math.floor(index / size.pods / 4));
    pod.status.message = `probe ${index}`;
    yield line(index < size.pods ? 'Add' : 'Update', pod);
  }
}

/** It is on disk before anything is timed, so that no replay shares the machine with the writing of its own file. */
export async function savedRecording(mould: PodMould, size: Size, podEvents: number) {
  const file = join(tempDir('recording'), 'load.jsonl');
  await pipeline(recording(mould, size, podEvents), createWriteStream(file, { flush: true }));
  return file;
}
