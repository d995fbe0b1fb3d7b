import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../local/root.ts';

/** Lowest first, as in docs/architecture.md. A folder imports only from the rows before its own. */
const ROWS = [
  ['base'],
  ['kube'],
  ['config', 'copy', 'state'],
  ['plugins', 'shelf'],
  ['rules', 'profiles', 'sources'],
  ['plan'],
  ['apply'],
  ['engine', 'record'],
  ['replay', 'failover', 'compare', 'aws'],
  ['readiness', 'restore'],
  ['run'],
  ['inspect', 'simulate'],
  ['cli', 'lambda', 'index.ts'],
];

type Graph = Map<string, string[]>;

/** Every import of our own code in a file: static, dynamic, for effect, of types, or as a re-export. */
function importsOf(file: string, text: string) {
  const paths = [...text.matchAll(/\b(?:from|import)\s*\(?\s*['"](\.\.?\/[^'"]+\.ts)['"]/g)];
  return paths.map(([, path]) => normalize(join(dirname(file), path)));
}

function wrongWayImports(graph: Graph) {
  const folderOf = (file: string) => file.split('/')[0];
  const rowOf = (file: string) => ROWS.findIndex((row) => row.includes(folderOf(file)));
  const isAllowed = (from: string, to: string) =>
    folderOf(from) === folderOf(to) || (rowOf(to) >= 0 && rowOf(to) < rowOf(from));
  return [...graph].flatMap(([from, all]) => all.filter((to) => !isAllowed(from, to)).map((to) => `${from} -> ${to}`));
}

function cycles(graph: Graph) {
  const found: string[] = [];
  const finished = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (path.includes(file)) return found.push([...path.slice(path.indexOf(file)), file].join(' -> '));
    if (!finished.has(file)) for (const next of graph.get(file) ?? []) visit(next, [...path, file]);
    finished.add(file);
  };
  for (const file of graph.keys()) visit(file, []);
  return found;
}

const graphOf = (files: [string, string][]): Graph => new Map(files.map(([f, text]) => [f, importsOf(f, text)]));

const LIB = join(ROOT, 'lib');
const lib = graphOf(
  readdirSync(LIB, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file, readFileSync(join(LIB, file), 'utf8')]),
);

test('every folder of lib/ has a row', () => {
  expect(readdirSync(LIB).sort()).toEqual(ROWS.flat().sort());
});

test('no import points up or sideways', () => {
  expect(wrongWayImports(lib)).toEqual([]);
});

test('no files import each other in a cycle', () => {
  expect(cycles(lib)).toEqual([]);
});

test('the checks see imports of types, lazy imports and re-exports', () => {
  const graph = graphOf([
    ['base/a.ts', "import type { B } from '../kube/b.ts';"],
    ['kube/b.ts', "export { a } from '../base/a.ts';"],
    ['engine/c.ts', "const d = await import('../record/d.ts');\nimport '../../infra/e.ts';"],
  ]);
  expect(wrongWayImports(graph)).toEqual([
    'base/a.ts -> kube/b.ts',
    'engine/c.ts -> record/d.ts',
    'engine/c.ts -> ../infra/e.ts',
  ]);
  expect(cycles(graph)).toEqual(['base/a.ts -> kube/b.ts -> base/a.ts']);
});
