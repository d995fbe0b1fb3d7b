import { cloneJson } from '../base/json.ts';
import { UNFINISHED } from '../copy/stamp.ts';
import { ApiError, hasCode } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { CreateContext } from '../profiles/types.ts';
import { forShelf } from '../shelf/view.ts';
import { creatingBeside } from './beside.ts';
import { observe, reportingLostFields, stamped } from './copy.ts';
import { type DeleteTools, deleteCopy, stillTerminating } from './delete.ts';
import { Deferred, Raced } from './failures.ts';
import { pastObstacles } from './obstacles.ts';
import type { NewStamp } from './ownership.ts';
import { hasStatusToWrite, type UpdateTools, updateCopy } from './update.ts';
import type { Job } from './work.ts';

const MOST_TRIES = 6;

export interface Creation {
  body: KubeObject;
  /** The copy as it should end up, where the POST cannot carry all of it. */
  followUp: KubeObject | undefined;
}

export function plainCreation({ group: channel }: Job, copy: KubeObject): Creation {
  if (channel.rule.shelf?.takesNew) return { body: forShelf(channel.id, copy), followUp: undefined };
  const needsFollowUp = channel.rule.needsFollowUp?.(copy) ?? hasStatusToWrite(channel, copy);
  return needsFollowUp ? { body: cloneJson(copy), followUp: copy } : { body: copy, followUp: undefined };
}

/** It may change `copy`, and throws `Deferred` where the POST must wait for the baseline. */
export async function prepareCreation(job: Job, copy: KubeObject, ruleContext: CreateContext): Promise<Creation> {
  const { rule, lists } = job.group;
  const creation = plainCreation(job, copy);
  await rule.beforeCreate?.(creation.body, ruleContext);
  // A copy that comes back cannot be put off, since only its job knows of the earlier one.
  const isEarly = !lists.hasFirst || (lists.isReshaping && !ruleContext.lost && !ruleContext.previous);
  if (isEarly && !job.work.inTurn && rule.waitsForBaseline?.(creation.body)) throw new Deferred();
  return creation;
}

/** POSTs `body`, then writes what a POST cannot carry. The stamp is unfinished until the last of these writes. */
export async function createCopy(
  tools: UpdateTools & DeleteTools,
  job: Job,
  { body, followUp }: Creation,
  stamp: NewStamp,
  ruleContext?: CreateContext,
): Promise<void> {
  const channel = job.group;
  // A reply of metadata alone costs the target less. The rest is needed for a further write, or to see what admission did.
  const metadataOnly =
    !followUp && !channel.rule.obstacles?.some(({ altered, showsInMetadata }) => altered && !showsInMetadata);
  const options = { ...reportingLostFields(tools, channel), metadataOnly };
  const undo = async (made: KubeObject): Promise<void> => {
    const { metadata } = observe(tools, job, made).object;
    if (!(await deleteCopy(tools, job, { ...body, metadata }))) throw stillTerminating();
  };
  for (let tries = 1; ; tries++) {
    let reply: KubeObject;
    try {
      const first = stamped(tools, job, body, followUp ? { ...stamp, hash: UNFINISHED } : stamp);
      const post = () => creatingBeside(tools, channel, () => tools.target.create(channel.target, first, options));
      reply = await pastObstacles(tools, job, body, post, undo);
    } catch (error) {
      if (hasCode(error, 409)) throw new Raced(error.message);
      const mayRetry = error instanceof ApiError && ruleContext && tries < MOST_TRIES;
      if (mayRetry && (await channel.rule.afterRefusal?.(body, error, ruleContext))) continue;
      throw error;
    }
    observe(tools, job, reply);
    if (followUp) await updateCopy(tools, job, followUp, reply, stamp, 'follow-up');
    return;
  }
}
