import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseConfigText } from '../../../lib/config/document.ts';
import { parseConfig } from '../../../lib/config/schema.ts';
import { configSchema, syncSchema } from '../../../lib/config/shapes.ts';
import { checkSelections } from '../../../lib/run/load-config.ts';
import { ROOT } from '../../local/root.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const docs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).map((path) => `docs/${path}`);
const pages = ['README.md', ...docs.filter((path) => path.endsWith('.md'))];

const blocks = pages.flatMap((page) => {
  const text = read(page);
  return [...text.matchAll(/^( *)```ya?ml\n(.*?)^\1```/gms)].map((match) => ({
    place: `${page}:${text.slice(0, match.index).split('\n').length}`,
    yaml: match[2] as string,
  }));
});
const files = docs.filter((path) => /\.ya?ml$/.test(path)).map((place) => ({ place, yaml: read(place) }));

// The manual's other YAML is Kubernetes objects, CI workflows, alert rules and prices by instance type.
const OTHER_YAML = /^ *(apiVersion|jobs):|^groups:|^[\w.-]+: \$?\d+\.\d+$/m;
const examples = [...blocks, ...files].filter(({ yaml }) => !OTHER_YAML.test(yaml) || /^syncs:/m.test(yaml));

const minimal = { name: 'example', source: { kubeconfig: 's.yaml' }, target: { kubeconfig: 't.yaml' } };

/** An example is a whole config, some of its top-level keys, a list of syncs, or some of one sync's keys. */
function wholeConfig(input: object) {
  if (Array.isArray(input)) return { syncs: input };
  if (Object.keys(input).some((key) => key in configSchema.shape)) return { syncs: [minimal], ...input };
  const profile = 'standby' in input ? 'standby' : 'simulator';
  return { syncs: [{ ...minimal, profile, ...input }] };
}

test('the manual has config examples', () => {
  expect(examples.length).toBeGreaterThan(5);
});

test.each(examples)('the example at $place is a valid config', async ({ place, yaml }) => {
  const { input, locate } = parseConfigText(yaml, place);
  const config = parseConfig(wholeConfig(input as object));
  await expect(checkSelections({ config, locate }, config.syncs, { plugins: false })).resolves.toBeUndefined();
});

test('the configuration page names every key', () => {
  const page = read('docs/configuration.md');
  const keys = [...Object.keys(configSchema.shape), ...Object.keys(syncSchema.shape)];
  expect(keys.filter((key) => !page.includes(`| \`${key}\``))).toEqual([]);
});
