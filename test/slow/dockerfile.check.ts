import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { project, syncOf } from '../cluster/cli/project.ts';
import { configMap, findNode, tempDir, useClusters } from '../local/index.ts';
import { ROOT } from '../local/root.ts';
import { run } from '../unit/infra/synth.ts';

const { source, target } = await useClusters();

const linesOf = (file: string) =>
  readFileSync(join(ROOT, file), 'utf8')
    .split('\n')
    .filter((line) => line && !line.startsWith('#'));

/** What Docker would be sent. The file shuts out everything, and then lets names through. */
function buildContext() {
  const [first, ...exceptions] = linesOf('.dockerignore');
  expect([first, ...exceptions.filter((line) => !/^![\w.-]+$/.test(line))]).toEqual(['*']);
  const context = tempDir('context');
  for (const line of exceptions) cpSync(join(ROOT, line.slice(1)), join(context, line.slice(1)), { recursive: true });
  return context;
}

/** Follows the Dockerfile with a folder as each stage's root, and this machine as its base image. */
async function buildImage() {
  const stages = new Map([[undefined, buildContext()]]);
  let image: { root: string; workdir: string; env: Record<string, string>; entrypoint: string[] };
  for (const line of linesOf('Dockerfile')) {
    const [instruction, ...words] = line.split(' ');
    const text = words.join(' ');
    const inImage = (path: string) => join(image.root, resolve(image.workdir, path));
    if (instruction === 'FROM') {
      const root = tempDir('stage');
      const bin = join(root, 'usr/local/bin');
      mkdirSync(bin, { recursive: true });
      const node = await findNode(Number(/^node:(\d+)/.exec(text)[1]));
      image = { root, workdir: '/', env: { PATH: `${bin}:${dirname(node)}:${process.env.PATH}` }, entrypoint: [] };
      stages.set(`--from=${words[2]}`, root);
    } else if (instruction === 'COPY') {
      const [to, from, stage] = words.toReversed();
      const place = inImage(to.endsWith('/') ? join(to, basename(from)) : to);
      cpSync(join(stages.get(stage), from), place, { recursive: true, verbatimSymlinks: true });
    } else if (instruction === 'RUN') {
      const env = { ...process.env, npm_config_prefer_offline: 'true', npm_config_audit: 'false', ...image.env };
      await run('sh', ['-c', text.replaceAll(' /', ` ${image.root}/`)], { cwd: inImage('.'), env });
    } else if (instruction === 'WORKDIR') image.workdir = text;
    else if (instruction === 'ENV') Object.assign(image.env, Object.fromEntries([text.split(/=(.*)/)]));
    else if (instruction === 'ENTRYPOINT') image.entrypoint = JSON.parse(text);
    else expect(instruction).toBe('USER');
  }
  return image;
}

test("the Dockerfile's steps make a command that syncs, with the packages that it loads on demand and no others", async () => {
  const { root, env, entrypoint } = await buildImage();
  const packages = join(root, 'opt/kube-syncer/node_modules');
  expect(readdirSync(packages).filter((name) => /^(aws-cdk|typescript|vitest)/.test(name))).toEqual([]);
  expect(existsSync(join(root, 'usr/local/bin', entrypoint[0]))).toBe(true);

  await source.createAll(configMap('default/copied'), configMap('default/left'));
  const select = { namespaces: ['default'], where: 'object.metadata.name != "left"' };
  const sync = syncOf(source, target, { profile: 'mirror', resources: ['configmaps'], select });
  const cli = project({ ...sync, plugins: [{ module: 'mark.ts' }] });
  writeFileSync(join(cli.cwd, 'mark.ts'), "export default { transform: (o: object) => ({ ...o, data: { a: 'b' } }) };");
  const inContainer = (...args: string[]) =>
    run(entrypoint[0], [...entrypoint.slice(1), ...args], { cwd: cli.cwd, env });
  await inContainer('run', '--once', '--listen', '127.0.0.1:0', '--state', 'configmap://kube-public');
  expect((await target.get(configMap('default/copied'))).data).toEqual({ a: 'b' });
  expect(await target.find(configMap('default/left'))).toBeUndefined();

  // Only a client that has loaded its packages and the protocol's file gets as far as to connect.
  cli.configure({ syncs: [{ ...sync, plugins: [{ grpc: `unix:${join(cli.cwd, 'none.sock')}` }] }] });
  await expect(inContainer('run', '--once')).rejects.toMatchObject({ stderr: expect.stringContaining('UNAVAILABLE') });
});
