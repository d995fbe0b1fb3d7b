import { createHash } from 'node:crypto';
import { z } from 'zod';
import { tryParseJson } from '../base/json.ts';
import { PREFIX, SYNC_LABEL } from '../copy/stamp.ts';
import type { Cluster, Source } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import { listObjects } from '../kube/pager.ts';
import { NODE_RESOURCE, POD_RESOURCE } from '../kube/well-known.ts';
import { annotate } from '../profiles/common/metadata.ts';
import type { History } from './history.ts';

// A replay leaves its history in the target too, for a `compare` that runs without its state, as in another CI job.
// It is an annotation on the first copied Node, so it needs no further rights and goes when the copies go.

const RECEIPT = `${PREFIX}replay`;
const COPIES = { labelSelector: SYNC_LABEL };

const receiptSchema = z.object({
  /** Of the copied Pods' UIDs. The receipt is void once another run has added or deleted one. */
  digest: z.string(),
  unnamed: z.number(),
  deleted: z.record(z.string(), z.number()),
  began: z.object({ version: z.string(), time: z.number() }).optional(),
  behind: z.string().optional(),
});

async function digestOfPods(target: Source): Promise<string> {
  const hash = createHash('sha256');
  for await (const { metadata } of listObjects(target, POD_RESOURCE, { ...COPIES, metadataOnly: true }))
    hash.update(metadata.uid ?? '');
  return hash.digest('base64url');
}

async function firstNode(target: Source): Promise<KubeObject | undefined> {
  for await (const node of listObjects(target, NODE_RESOURCE, { ...COPIES, limit: 1 })) return node;
  return undefined;
}

export async function leaveReceipt(target: Cluster, history: History): Promise<void> {
  const sums = { ...history, digest: await digestOfPods(target), unnamed: history.unnamed + history.parked.length };
  const receipt = JSON.stringify(receiptSchema.parse(sums));
  const node = await firstNode(target);
  if (!node || node.metadata.annotations?.[RECEIPT] === receipt) return;
  annotate(node, RECEIPT, receipt);
  await target.replace(NODE_RESOURCE, node);
}

export async function readReceipt(target: Source): Promise<History | undefined> {
  const text = (await firstNode(target))?.metadata.annotations?.[RECEIPT];
  const { data } = receiptSchema.safeParse(tryParseJson(text ?? ''));
  return data && data.digest === (await digestOfPods(target)) ? { ...data, parked: [], isReplay: true } : undefined;
}
