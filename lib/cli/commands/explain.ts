import type { Command } from 'commander';
import { SyncError } from '../../base/errors.ts';
import { type Explanation, explain } from '../../inspect/explain.ts';
import { openSource } from '../../run/connect.ts';
import { loadSync } from '../choose-syncs.ts';
import { fieldLine } from '../diff-view.ts';
import { type SharedFlags, withSharedFlags } from '../flags.ts';
import { print, printJson, warn } from '../output.ts';

interface ExplainFlags extends SharedFlags {
  namespace?: string;
}

const HEADLINES = {
  selected: 'is selected',
  needed: 'comes along',
  'left-out': 'is left out',
  parked: 'would be parked',
};

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Takes one object of the source through the selectors, transforms, plugins, redaction and profile. ' +
      'It reads only the source, and writes nothing.',
    examples: [
      ['Why is this Pod missing from the target?', 'explain pod/web-0 -n shop'],
      ['A cluster-scoped object, as JSON', 'explain node/worker-1 --json'],
    ],
    footer: 'Exit codes:\n  0  the object was explained, whether or not it is copied\n  2  no such object, or an error',
  })
    .option('-n, --namespace <name>', "the object's namespace in the source (default: default)")
    .action(run);
}

async function run(reference: string, flags: ExplainFlags): Promise<void> {
  const [, kind, name] = /^([^/*]+)\/([^/]+)$/.exec(reference) ?? [];
  if (!kind || !name) {
    const remedy = 'write it as in "kube-syncer explain pod/web-0 -n shop"';
    throw new SyncError({ object: reference, cause: 'it is not KIND/NAME', remedy });
  }
  const { sync } = await loadSync(flags, { sides: ['source'] });
  const source = await openSource(sync.source, { limits: sync.limits.source });
  const place = { name, namespace: flags.namespace };
  const explanation = await explain(sync, source, kind, place).finally(() => source.close());
  if (flags.json) printJson(explanation);
  else show(explanation);
}

function show({ resource, key, result, reason, selectors, changes, copy, notes }: Explanation): void {
  warn(...notes.map((note) => `note: ${note}`));
  print(`${resource} ${key} ${HEADLINES[result]}: ${reason}`);
  if (selectors.length > 0) print('', 'Selectors');
  for (const { rule, selected, reason: why } of selectors) {
    print(`  ${selected ? 'in ' : 'out'}  ${rule}${why ? `: ${why}` : ''}`);
  }
  if (changes.length > 0) print('', 'Changes');
  for (const { rule, fields } of changes)
    print(`  ${rule}${fields.length > 0 ? '' : ': none'}`, ...fields.map(fieldLine));
  if (copy)
    print('', `In the target: ${copy.resource} ${copy.key}${copy.shelved ? ', on the shelf until promotion' : ''}`);
}
