import { createHash } from 'node:crypto';
import { z } from 'zod';
import { tryParseJson } from '../base/json.ts';
import { PREFIX, SYNC_LABEL } from '../copy/stamp.ts';
import type { Cluster, Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { annotate } from '../profiles/common/metadata.ts';
import { coreResource } from '../sources/catalog.ts';
import type { History } from './history.ts';

// A replay leaves its history in the target too, for a `compare` that runs without its state, as in another CI job.
// It is an annotation on the first copied Pod, so it needs no further rights and goes when the copies go.

const RECEIPT = `${PREFIX}replay`;
const PODS = coreResource('pods');
const COPIES = { labelSelector: SYNC_LABEL, metadataOnly: true };

const receiptSchema = z.object({
  /** Of the copied Pods' UIDs. The receipt is void once another run has added or deleted one. */
  digest: z.string(),
  unnamed: z.number(),
  deleted: z.record(z.string(), z.number()),
  began: z.object({ version: z.string(), time: z.number() }).optional(),
  behind: z.string().optional(),
  isHurried: z.boolean().optional(),
});

async function readCopies(target: Source): Promise<{ first?: KubeObject; digest: string }> {
  const hash = createHash('sha256');
  let first: KubeObject | undefined;
  for await (const copy of listObjects(target, PODS, COPIES)) {
    first ??= copy;
    hash.update(copy.metadata.uid ?? '');
  }
  return { first, digest: hash.digest('base64url') };
}

export async function leaveReceipt(target: Cluster, history: History): Promise<void> {
  const { first, digest } = await readCopies(target);
  const receipt = JSON.stringify(
    receiptSchema.parse({ ...history, digest, unnamed: history.unnamed + history.parked.length }),
  );
  if (!first || first.metadata.annotations?.[RECEIPT] === receipt) return;
  const copy = await target.get(PODS, first.metadata);
  if (!copy) return;
  annotate(copy, RECEIPT, receipt);
  await target.replace(PODS, copy);
}

export async function readReceipt(target: Source): Promise<History | undefined> {
  const { first, digest } = await readCopies(target);
  const { data } = receiptSchema.safeParse(tryParseJson(first?.metadata.annotations?.[RECEIPT] ?? ''));
  return data?.digest === digest ? { ...data, parked: [], isReplay: true } : undefined;
}
