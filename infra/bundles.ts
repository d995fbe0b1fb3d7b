import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SyncError } from '../lib/base/errors.ts';

/** Lists a function's files, since its folder may also hold an earlier build's. */
export const BUNDLE_MANIFEST = 'files.json';

/** Gives the CommonJS libraries in an ES module bundle what they expect. One of them has a `URL` of its own. */
export const REQUIRE_BANNER = [
  "import { createRequire as __createRequire } from 'node:module';",
  "import { fileURLToPath as __pathOf } from 'node:url';",
  'const require = __createRequire(import.meta.url);',
  "const __dirname = __pathOf(new globalThis.URL('.', import.meta.url));",
].join('');

export type FunctionName = 'dispatcher' | 'worker';

/** Copies a function's built bundle into a folder. */
export function copyBundle(name: FunctionName, folder: string): void {
  const manifest = builtFile('functions', name, BUNDLE_MANIFEST);
  const files: string[] = JSON.parse(readFileSync(manifest, 'utf8'));
  for (const file of files) copyFileSync(join(dirname(manifest), file), join(folder, file));
}

/** The path of a file in dist/. */
export function builtFile(...names: string[]): string {
  // This code runs from infra/ in a clone, and from dist/cdk/ in the package.
  const parent = dirname(dirname(fileURLToPath(import.meta.url)));
  const path = join(existsSync(join(parent, 'package.json')) ? join(parent, 'dist') : parent, ...names);
  if (existsSync(path)) return path;
  throw new SyncError({ object: path, cause: 'it has not been built', remedy: 'run "npm run build"' });
}
