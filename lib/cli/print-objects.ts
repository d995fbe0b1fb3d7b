import { Document, isScalar, Scalar, visit } from 'yaml';
import type { JsonObject } from '../base/json.ts';
import type { KubeObject } from '../kube/objects.ts';
import { print, printJson } from './output.ts';

// kubectl reads YAML 1.1 with additions of its own, in which `no`, `0644`, `0o17` and `1e3` are not strings. So only
// what cannot be misread goes without quotes.
const WORD = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z](:?[\w./-])*$/i;
const LINES = /^[!-~][ -~]*(\n[ -~]*)+$/;
/** A YAML reader refuses these raw. `print` escapes the control characters, and both are only ever within quotes. */
const NOT_CHARACTERS = /[\ufeff\ufffe\uffff]/g;

function yamlOf(object: KubeObject): string {
  const document = new Document(object, { aliasDuplicateObjects: false });
  visit(document, (role, node) => {
    if (!isScalar(node) || typeof node.value !== 'string' || WORD.test(node.value)) return;
    const isText = role !== 'key' && LINES.test(node.value) && !/ (\n|$)|\n\n$/.test(node.value);
    node.type = isText ? Scalar.BLOCK_LITERAL : Scalar.QUOTE_DOUBLE;
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(NOT_CHARACTERS, (character) => `\\u${character.charCodeAt(0).toString(16)}`);
}

/** Prints objects for `kubectl apply -f -`: as YAML documents, or as one List in JSON. */
export function printObjects(items: KubeObject[], { json }: { json?: boolean }): void {
  if (json) printJson(listOf(items));
  else printDocuments(items.map((object) => ({ object })));
}

export const listOf = (items: KubeObject[]): JsonObject => ({ apiVersion: 'v1', kind: 'List', items });

export function printDocuments(items: { object: KubeObject; comment?: string }[]): void {
  // Nothing is written until all is ready, so that a failure leaves no part for kubectl to apply.
  const documents = items.map(({ object, comment }) => (comment ? `# ${comment}\n` : '') + yamlOf(object));
  for (const [index, text] of documents.entries()) {
    if (index > 0) print('---');
    print(...text.slice(0, -1).split('\n'));
  }
}
