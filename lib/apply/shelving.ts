import { readAnyStamp } from '../copy/stamp.ts';
import { unlessCode } from '../kube/api.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { RuleContext } from '../profiles/types.ts';
import { isOnShelf } from '../shelf/view.ts';
import type { CopyTools } from './copy.ts';
import type { Job } from './work.ts';

/** The config has changed, so that this shelved copy should be live. The reverse never moves a copy. */
export function mustLeaveShelf({ group }: Job, { metadata }: KubeObject): boolean {
  return isOnShelf(metadata) && !group.rule.shelf?.takesNew;
}

/** The object itself, where it is not hidden by an entry of the same name. */
export function readBehindShelf({ target }: CopyTools, { group, key }: Job): Promise<KubeObject | undefined> {
  return target.get(group.target, group.placeOf(key));
}

/** Deletes the target's own object of a shelved copy's name, if the rule says that it must not stay. */
export async function displace(tools: CopyTools, job: Job, context: RuleContext): Promise<KubeObject | undefined> {
  const { target: resource, rule } = job.group;
  const live = rule.shelf?.displaces && (await readBehindShelf(tools, job));
  if (!live || readAnyStamp(resource.id, live.metadata) || !(await rule.shelf?.displaces?.(live, context)))
    return undefined;
  const { uid, resourceVersion } = live.metadata;
  await unlessCode(tools.target.delete(resource, live.metadata, { preconditions: { uid, resourceVersion } }), 404);
  return live;
}
