import { createHash } from 'node:crypto';
import {
  Annotations,
  DefaultTokenResolver,
  type IPostProcessor,
  type IResolvable,
  type IResolveContext,
  Reference,
  Stack,
  StringConcat,
  Token,
  Tokenization,
} from 'aws-cdk-lib';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import type { Construct } from 'constructs';
import { SyncError } from '../lib/base/errors.ts';
import type { SyncInput } from '../lib/config/schema.ts';

const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

/** EKS takes one entry for each principal and cluster, so a cluster on both sides gets one with both groups. */
export function addAccessEntries(
  scope: Construct,
  principalArn: string,
  syncs: readonly SyncInput[],
): CfnAccessEntry[] {
  const entries = new Map<string, { id: string; clusterName: string; groups: Set<string> }>();
  for (const sync of syncs) {
    for (const side of ['source', 'target'] as const) {
      const { eks, region, roleArn } = sync[side];
      if (!eks || roleArn || !isInReach(scope, region, `sync ${sync.name}: its ${side}`)) continue;
      // Clusters from two instances of one stack class are spelt alike, and differ only in the stack that owns them.
      const spelling = JSON.stringify(Stack.of(scope).resolve(eks));
      const cluster = [spelling, ...stacksBehind(scope, eks)].join(' ');
      // The first keeps the id of its spelling: under a new id, an entry would be created while it still exists.
      const isTaken = [...entries.values()].some(({ id }) => id === digest(spelling));
      const entry = entries.get(cluster) ?? {
        id: digest(isTaken ? cluster : spelling),
        clusterName: eks,
        groups: new Set(),
      };
      entries.set(cluster, entry);
      entry.groups.add(`kube-syncer-${side}`);
    }
  }
  return [...entries.values()].map(
    ({ id, clusterName, groups }) =>
      new CfnAccessEntry(scope, `AccessEntry${id}`, {
        clusterName,
        principalArn,
        kubernetesGroups: [...groups].sort(),
      }),
  );
}

/** A stack can make entries only in its own region. */
function isInReach(scope: Construct, region: string | undefined, subject: string): boolean {
  const home = Stack.of(scope).region;
  if (region === undefined || region === home) return true;
  if (Token.isUnresolved(home)) {
    throw new SyncError({
      object: `${scope.node.path}: ${subject}`,
      cause: 'it names a region and the stack does not, so accessEntries cannot tell whether to make its entry',
      remedy: 'give the stack an env with its region, after deleting any entry that you made by hand in that region',
    });
  }
  const why = Token.isUnresolved(region) ? 'may not be' : 'is not';
  const text = `${subject} ${why} in the stack's region, so create its access entry yourself`;
  Annotations.of(scope).addWarningV2('kube-syncer:accessEntryRegion', text);
  return false;
}

/** The paths of the stacks whose resources or parameters a value refers to. */
function stacksBehind(scope: Construct, value: string): string[] {
  const stacks = new Set<string>();
  class Collector extends DefaultTokenResolver {
    override resolveToken(token: IResolvable, context: IResolveContext, postProcessor: IPostProcessor): unknown {
      if (Reference.isReference(token)) stacks.add(Stack.of(token.target).node.path);
      return super.resolveToken(token, context, postProcessor);
    }
  }
  Tokenization.resolve(value, { scope, resolver: new Collector(new StringConcat()), preparing: true });
  return [...stacks];
}
