import { stringify } from 'yaml';
import type { KubeObject } from '../kube/objects.ts';
import { printJson } from './output.ts';

/** Prints objects for `kubectl apply -f -`: as YAML documents, or as one List in JSON. */
export function printObjects(items: KubeObject[], { json }: { json?: boolean }): void {
  if (json) return void printJson({ apiVersion: 'v1', kind: 'List', items });
  // YAML 1.1, as kubectl reads it: a namespace named `no` needs its quotes.
  const documents = items.map((item) => stringify(item, { aliasDuplicateObjects: false, version: '1.1' }));
  // Not `print`, which would escape the tabs in a file's text. The last write is apart for the same reason as there.
  process.stdout.write(documents.join('---\n').slice(0, -1));
  process.stdout.write('\n');
}
