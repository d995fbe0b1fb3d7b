import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { promisify } from 'node:util';
import { root } from './bundle.ts';
import type { Files } from './output.ts';

const RELATIVE_IMPORT = /(?:from |import\()['"](\.[^'"]*)\.[jt]s['"]/g;
/** The public types need a few of the client's models. They are shipped, so that an install needs no client. */
const MODELS = '@kubernetes/client-node/dist/gen/models';
const SHIPPED_MODELS = 'client-node/models';

/** The declarations, twice: TypeScript lets a CommonJS project import only types that are CommonJS themselves. */
export async function declarations(): Promise<Files> {
  const draft = await mkdtemp(join(tmpdir(), 'kube-syncer-types-'));
  try {
    const tsc = join(root, 'node_modules/typescript/bin/tsc');
    const project = join(root, 'infra/build/tsconfig.json');
    // tsc follows every import. What it says of a file matters only if the public types need that file.
    const { stdout } = await promisify(execFile)(process.execPath, [tsc, '-p', project, '--outDir', draft]).catch(
      (failure: { stdout: string }) => failure,
    );
    const files: Files = new Map([
      ['cjs/package.json', '{ "type": "commonjs" }\n'],
      ['CLIENT-NODE-LICENSE.txt', await readFile(join(root, 'node_modules/@kubernetes/client-node/LICENSE'), 'utf8')],
    ]);
    const needed = new Set(['lib/index', 'infra/index']);
    for (const name of needed) {
      const isModel = name.startsWith(SHIPPED_MODELS);
      const file = isModel ? join(root, 'node_modules', MODELS, posix.basename(name)) : join(draft, name);
      const written = await readFile(`${file}.d.ts`, 'utf8').catch(() => {
        throw new Error(`tsc made no declarations for ${name}.ts\n${stdout}`);
      });
      const text = written.replaceAll(MODELS, posix.relative(posix.dirname(name), SHIPPED_MODELS));
      for (const [, path = ''] of text.matchAll(RELATIVE_IMPORT)) needed.add(posix.join(name, '..', path));
      files.set(`esm/${name}.d.ts`, text).set(`cjs/${name}.d.ts`, text);
    }
    return files;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
