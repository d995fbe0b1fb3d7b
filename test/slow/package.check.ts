import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  differences,
  findNode,
  forThisTest,
  kubeconfigText,
  namespaceForPods,
  node,
  pod,
  startSecrets,
  startTable,
  tempDir,
  useClusters,
} from '../local/index.ts';
import { ROOT } from '../local/root.ts';
import { run } from '../unit/infra/synth.ts';

const { source, target } = await useClusters();
const clone = tempDir('clone');
const QUIETLY = ['--prefer-offline', '--no-audit', '--no-fund'];
const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');
let packed: { filename: string; files: { path: string }[] };

const within =
  (cwd: string) =>
  async (program: string, ...args: string[]) => {
    const { stdout } = await run(program, args, { cwd }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
    return stdout;
  };
const inClone = within(clone);

// A repository of the working tree as it is, so that changes are checked before they are committed.
beforeAll(async () => {
  const files = await within(ROOT)('git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(clone, file));
  }
  await inClone('git', 'init', '--quiet');
  await inClone('git', 'add', '.');
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  await inClone('git', ...author, 'commit', '--quiet', '--message', 'Snapshot');
  await inClone('npm', 'ci', ...QUIETLY);
  [packed] = JSON.parse(await inClone('npm', 'pack', '--json', '--silent'));
});

test('a fresh clone synthesises the example', async () => {
  expect(await inClone('npx', 'cdk', 'synth')).toContain('TableName: kube-syncer-example');
});

test('the package holds its types, schema and protocol, and no source or test', () => {
  const paths = packed.files.map(({ path }) => path);
  const needed = [
    'LICENSE',
    'docs/kube-syncer.schema.json',
    'lib/plugins/plugin.proto',
    'dist/types/esm/lib/index.d.ts',
  ];
  expect(paths).toEqual(expect.arrayContaining(needed));
  expect(paths.filter((path) => /^test\/|fixture|(?<!\.d)\.ts$/.test(path))).toEqual([
    // The manual's example of a module plugin.
    'docs/examples/plugins/module/teams.ts',
  ]);
});

describe.each([
  ['npm pack', () => join(clone, packed.filename)],
  ['a git URL', () => `git+${pathToFileURL(clone)}`],
])('installed from %s', (_, specifier) => {
  const project = join(tempDir('project'), 'mon projet é');
  const inProject = within(project);
  const write = (name: string, text: string) => writeFileSync(join(project, name), text);

  beforeAll(async () => {
    mkdirSync(project);
    write('package.json', '{ "private": true }');
    await inProject('npm', 'install', '--engine-strict', ...QUIETLY, specifier());
    cpSync(join(ROOT, 'docs/examples/plugins/module/teams.ts'), join(project, 'teams.ts'));
  });

  test('the command syncs two clusters, without the CDK', async () => {
    expect(existsSync(join(project, 'node_modules/aws-cdk-lib'))).toBe(false);
    await source.createNode(node('n1'));
    await source.createAll(namespaceForPods('shop'), pod('shop/web', { spec: { nodeName: 'n1' } }));
    const clusters = ['--source', source.kubeconfig, '--target', target.kubeconfig];
    await inProject('npx', '--no', 'kube-syncer', 'run', '--once', ...clusters);
    expect(await differences(source, target)).toEqual([]);
  });

  test('the command simulates the example that it ships', async () => {
    const example = 'node_modules/kube-syncer/docs/examples/simulate';
    const flags = ['--prices', `${example}/prices.yaml`, '--repeat', '1', '--json', '--html', 'report.html'];
    const output = await inProject('npx', '--no', 'kube-syncer', 'simulate', `${example}/day.jsonl`, ...flags);
    const [spreading, packing] = JSON.parse(output).candidates;
    expect([spreading, packing]).toMatchObject([0, 1].map(() => ({ pods: 43, unplaced: 0 })));
    expect(packing.cost).toBeLessThan(spreading.cost);
    expect(existsSync(join(project, 'report.html'))).toBe(true);
  });

  test('the command and the library reach AWS on Node 20, with no SDK installed', async () => {
    expect(['@aws-sdk', '@smithy'].filter((scope) => existsSync(join(project, 'node_modules', scope)))).toEqual([]);
    const table = await forThisTest(startTable());
    const secrets = await forThisTest(startSecrets({ a: kubeconfigText(source), b: kubeconfigText(target) }));
    const syncs = [{ name: 'a', source: { secret: 'a' }, target: { secret: 'b' } }];
    write('aws.json', JSON.stringify({ state: table.state, syncs }));
    write(
      'aws.mjs',
      `import { loadConfig, runWindow } from 'kube-syncer';
      const { state, syncs } = await loadConfig('aws.json');
      console.log((await runWindow(syncs[0], { state, once: true })).ended);`,
    );
    // The SDK loads the code for a profile only on demand.
    write('credentials', '[default]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n');
    const profile = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '', AWS_SHARED_CREDENTIALS_FILE: 'credentials' };
    const options = { cwd: project, env: { ...process.env, ...table.env, ...secrets.env, ...profile } };
    const node20 = await findNode(20);
    await run(node20, ['node_modules/kube-syncer/dist/cli/main.js', 'run', '--once', '--config', 'aws.json'], options);
    expect(await run(node20, ['aws.mjs'], options)).toEqual({ stdout: 'caught-up\n', stderr: '' });
  });

  test.each([
    ['mjs', (names: string, from: string) => `import { ${names} } from '${from}';`],
    ['cjs', (names: string, from: string) => `const { ${names} } = require('${from}');`],
  ])('a .%s app loads the library and synthesises the construct', async (extension, load) => {
    linkPeers();
    const app = [
      load('App, Stack', 'aws-cdk-lib'),
      load('loadConfig', 'kube-syncer'),
      load('KubeSyncer', 'kube-syncer/cdk'),
      `const app = new App({ outdir: '${extension}.out' });`,
      `const plugins = [{ module: 'teams.ts' }];`,
      `new KubeSyncer(new Stack(app, 'S'), 'Syncer', { syncs: [{ name: 'a', source: { eks: 'a' }, target: { eks: 'b' }, allowLiveTarget: true, plugins, select: { where: 'true' } }] });`,
      'app.synth();',
      'console.log(typeof loadConfig);',
    ];
    write(`app.${extension}`, app.join('\n'));
    expect(await inProject(process.execPath, `app.${extension}`)).toBe('function\n');
    expect(readFileSync(join(project, `${extension}.out/S.template.json`), 'utf8')).toContain('nodejs24.x');
  });

  test('the types check in ESM and CommonJS, and catch a wrong prop', async () => {
    linkPeers();
    const code = `
      import { Stack } from 'aws-cdk-lib';
      import { KubeSyncer } from 'kube-syncer/cdk';
      const sync = { name: 'a', source: { eks: 'a' }, target: { eks: 'b' }, allowLiveTarget: true };
      new KubeSyncer(new Stack(), 'A', { syncs: [{ ...sync, profile: 'mirror' }] });
      // @ts-expect-error
      new KubeSyncer(new Stack(), 'B', { syncs: [{ ...sync, profile: 'other' }] });`;
    // With `skipLibCheck`, a type whose import is missing would silently be `any`.
    const plugin = `
      import type { KubeObject } from 'kube-syncer';
      // @ts-expect-error
      export const uid: number | undefined = ({} as KubeObject).metadata.ownerReferences?.[0]?.uid;`;
    write('typed.mts', code + plugin);
    write('typed.cts', code + plugin);
    const options = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'node16'];
    expect(await inProject(process.execPath, TSC, ...options, 'typed.mts', 'typed.cts', 'teams.ts')).toBe('');
  });

  function linkPeers() {
    for (const peer of ['aws-cdk-lib', 'constructs']) {
      const [from, to] = [join(clone, 'node_modules', peer), join(project, 'node_modules', peer)];
      if (!existsSync(to)) symlinkSync(from, to);
    }
  }
});
