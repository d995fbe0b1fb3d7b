// Usage: npm run build [-- [--clean] [TARGET...]]
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import type { BuildOptions, Plugin } from 'esbuild';
import { messageOf } from '../../lib/base/errors.ts';
import { BUNDLE_MANIFEST, REQUIRE_BANNER } from '../bundles.ts';
import { bundle, dataFiles, root } from './bundle.ts';
import { declarations } from './declarations.ts';
import { type Files, publish } from './output.ts';

/** Half of zod is its messages in other languages, which every start would have to parse. */
const englishOnly: Plugin = {
  name: 'english-only',
  setup: (build) =>
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({ contents: 'export {};' })),
};

/** Libraries go into the bundle, which starts faster; what few runs need is split off and loaded on demand. */
const standalone: BuildOptions = {
  splitting: true,
  plugins: [englishOnly],
  minifyWhitespace: true,
  minifySyntax: true,
  banner: { js: REQUIRE_BANNER },
};

async function functionBundle(name: string): Promise<Files> {
  const code = await bundle({
    ...standalone,
    entryPoints: { index: `functions/${name}.ts` },
    outExtension: { '.js': '.mjs' },
    // The construct bundles module plugins ahead, so a function never compiles one.
    external: ['esbuild'],
  });
  const files: Files = new Map([...(name === 'worker' ? await dataFiles() : []), ...code]);
  return files.set(BUNDLE_MANIFEST, JSON.stringify([...files.keys()].sort()));
}

async function withData(options: BuildOptions): Promise<Files> {
  return new Map([...(await dataFiles()), ...(await bundle(options))]);
}

/**
 * What an install brings: esbuild for its program, and zod for its types. All else is bundled. Packages ask for each
 * other by open ranges, so even an exact version of an AWS client would install a core that has dropped Node 20.
 */
const { dependencies, peerDependencies } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
const external = Object.keys({ ...dependencies, ...peerDependencies });

const library: BuildOptions = { external, splitting: true, banner: { js: REQUIRE_BANNER } };
const construct: BuildOptions = { entryPoints: { index: 'infra/index.ts' }, external };

/** What makes each folder of dist/. */
const targets: Record<string, () => Promise<Files>> = {
  'functions/dispatcher': () => functionBundle('dispatcher'),
  'functions/worker': () => functionBundle('worker'),
  checker: () => bundle({ ...library, entryPoints: { index: 'infra/checker.ts' } }),
  cli: () => withData({ ...standalone, entryPoints: { main: 'lib/cli/main.ts' }, external: ['esbuild'] }),
  library: () => withData({ ...library, entryPoints: { index: 'lib/index.ts' } }),
  cdk: async () =>
    new Map([
      ...(await bundle({ ...construct, splitting: true })),
      ...(await bundle({
        ...construct,
        format: 'cjs',
        outExtension: { '.js': '.cjs' },
        define: { 'import.meta.url': 'moduleUrl' },
        banner: { js: "'use strict';\nconst moduleUrl = require('node:url').pathToFileURL(__filename).href;" },
      })),
    ]),
  types: declarations,
};

const { values, positionals } = parseArgs({ options: { clean: { type: 'boolean' } }, allowPositionals: true });
const unknown = positionals.find((wanted) => !Object.keys(targets).some((folder) => folder.startsWith(wanted)));
if (unknown) {
  console.error(`There is no target ${unknown}. The targets are ${Object.keys(targets).join(', ')}.`);
  process.exit(2);
}
if (values.clean) await rm(join(root, 'dist'), { recursive: true, force: true });

await Promise.all(
  Object.entries(targets).map(async ([folder, make]) => {
    if (positionals.length > 0 && !positionals.some((wanted) => folder.startsWith(wanted))) return;
    try {
      await publish(join(root, 'dist', folder), await make());
    } catch (error) {
      console.error(`dist/${folder}: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }),
);
