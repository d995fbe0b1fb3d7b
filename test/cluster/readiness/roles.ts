import { eventually, type Json } from '../../local/index.ts';

function untilAllowed(plane: Json, user: string, rule: Json, namespace?: string) {
  const [resource, subresource] = rule.resources[0].split('/');
  const [[group], [verb], [name] = []] = [rule.apiGroups, rule.verbs, rule.resourceNames];
  const spec = { user, resourceAttributes: { namespace, group, resource, subresource, verb, name } };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec };
  return eventually(async () => {
    const { text } = await plane.raw('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review);
    return JSON.parse(text).status.allowed === true;
  });
}

/** Applies what `rbac` prints, each rule after `edit`, and waits until the server's caches of roles and bindings have it. */
export async function grantPrinted(sync: Json, plane: Json, side: string, user: string, edit = (rule: Json) => [rule]) {
  const { items } = JSON.parse((await sync.cli('rbac', '--side', side, '--user', user, '--json')).stdout);
  const edited = items.map((item: Json) => ({ ...item, rules: item.rules?.flatMap(edit) }));
  await plane.createAll(edited);
  for (const { metadata, rules } of edited)
    if (rules?.[0]) await untilAllowed(plane, user, rules[0], metadata.namespace);
  return items;
}
