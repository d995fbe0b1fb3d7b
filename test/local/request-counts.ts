export interface RequestCount {
  /** GET, LIST, WATCH (counted when it ends), POST, PUT, PATCH, APPLY or DELETE. */
  verb: string;
  group: string;
  resource: string;
  subresource: string;
  code: string;
  dryRun: boolean;
  count: number;
}

export function parseRequestCounts(metrics: string): RequestCount[] {
  return [...metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)].map(([, text = '', count]) => {
    const labels = Object.fromEntries([...text.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]));
    const { verb, group, resource, subresource, code } = labels;
    return { verb, group, resource, subresource, code, dryRun: labels.dry_run !== '', count: Number(count) };
  });
}
