import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { findBinaries } from '../../lib/simulate/control-plane/binaries.ts';
import { PLATFORM, RELEASES, releaseDir } from '../../lib/simulate/control-plane/releases.ts';
import { findKubectl, forThisTest, serve, tempDir } from './index.ts';
import { ROOT } from './root.ts';

function programs(names: string[], dir = tempDir(), script = '') {
  mkdirSync(dir, { recursive: true });
  for (const name of names) writeFileSync(join(dir, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
  return dir;
}

/** A machine with an empty cache and PATH, and a server with archives laid out like the real ones. */
async function newMachine() {
  const files = {};
  const server = await forThisTest(
    serve(({ url = '' }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url])),
  );
  const served = (release) => {
    const root = tempDir();
    programs([...release.programs, 'unwanted'], join(root, release.folder));
    const archive = execFileSync('tar', ['-czf', '-', '-C', root, release.folder.split('/')[0]]);
    files[`/${release.name}`] = archive;
    const sha512 = { [PLATFORM]: createHash('sha512').update(archive).digest('hex') };
    return { ...release, url: `${server.url}/${release.name}`, sha512 };
  };
  const releases = { envtest: served(RELEASES.envtest), server: served(RELEASES.server) };
  return { server, files, releases, env: { KUBE_SYNCER_CACHE: tempDir(), PATH: '' } };
}

test('prefers KUBEBUILDER_ASSETS to PATH, and takes from PATH what it lacks', async () => {
  const { env, releases } = await newMachine();
  const servers = ['etcd', 'kube-apiserver'];
  const [assets, PATH] = [programs(servers), programs([...servers, 'kube-scheduler'])];
  expect(await findBinaries({ env: { ...env, PATH, KUBEBUILDER_ASSETS: assets }, releases })).toEqual({
    etcd: join(assets, 'etcd'),
    apiServer: join(assets, 'kube-apiserver'),
    scheduler: join(PATH, 'kube-scheduler'),
  });
  expect((await findBinaries({ env: { ...env, PATH }, releases })).etcd).toBe(join(PATH, 'etcd'));
});

test('without micromamba, downloads a whole control plane once for all who ask, and then finds it in the cache', async () => {
  const { env, releases, server } = await newMachine();
  const [first, second] = await Promise.all([findBinaries({ env, releases }), findBinaries({ env, releases })]);
  const [envtest, rest] = [releaseDir(releases.envtest, env), releaseDir(releases.server, env)];
  expect(first).toEqual({
    etcd: join(envtest, 'etcd'),
    apiServer: join(envtest, 'kube-apiserver'),
    scheduler: join(rest, 'kube-scheduler'),
    controllerManager: join(rest, 'kube-controller-manager'),
  });
  expect(second).toEqual(first);
  expect(readdirSync(rest).sort()).toEqual(['.installed', 'kube-controller-manager', 'kube-scheduler']);
  await server.stop();
  expect(await findBinaries({ env, releases })).toEqual(first);
  expect(await findKubectl(env, releases)).toBe(join(envtest, 'kubectl'));
});

test('falls back to the releases when micromamba fails', async () => {
  const { env, releases } = await newMachine();
  const PATH = programs(['micromamba'], tempDir(), 'exit 1');
  const { etcd } = await findBinaries({ env: { ...env, PATH }, releases });
  expect(etcd).toBe(join(releaseDir(releases.envtest, env), 'etcd'));
});

test('goes on without a scheduler where there is no build of one, and says why', async () => {
  const { env, releases } = await newMachine();
  releases.server.sha512 = {};
  const onProgress = vi.fn();
  expect(await findBinaries({ env, releases, onProgress })).toEqual({
    etcd: expect.any(String),
    apiServer: expect.any(String),
  });
  expect(onProgress).toHaveBeenLastCalledWith(expect.stringContaining(`has no build for ${PLATFORM}`));
  await expect(findBinaries({ env, releases, needsScheduler: true })).rejects.toThrow(
    /^kube-scheduler: .*has no build for .*install micromamba.*KUBEBUILDER_ASSETS/,
  );
});

test("fetches a scheduler for one who needs it, although envtest's programs are given", async () => {
  const { env, releases } = await newMachine();
  const given = { env: { ...env, KUBEBUILDER_ASSETS: programs(['etcd', 'kube-apiserver']) }, releases };
  expect((await findBinaries(given)).scheduler).toBeUndefined();
  const { scheduler } = await findBinaries({ ...given, needsScheduler: true });
  expect(scheduler).toBe(join(releaseDir(releases.server, env), 'kube-scheduler'));
});

test('unpacks nothing from a download that does not match its checksum', async () => {
  const { env, releases, files } = await newMachine();
  const path = `/${releases.envtest.name}`;
  files[path] = Buffer.concat([files[path], Buffer.of(0)]);
  await expect(findBinaries({ env, releases })).rejects.toThrow('does not match its pinned SHA-512 checksum');
  expect(existsSync(releaseDir(releases.envtest, env))).toBe(false);
});

test('says what it tried and what to install when every way fails', async () => {
  const { env, releases } = await newMachine();
  releases.envtest.url += '-gone';
  await expect(findBinaries({ env, releases })).rejects.toThrow(
    /micromamba is not on PATH.*HTTP 404.*install micromamba.*KUBEBUILDER_ASSETS/s,
  );
});

test('a run skips by name what lacks a program, unless skips are forbidden', () => {
  const root = tempDir();
  const local = (file: string) => JSON.stringify(join(ROOT, 'test/local', file));
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  writeFileSync(
    join(root, 'vitest.config.mjs'),
    `import { skipReporter } from ${local('skip-reporter.ts')};
    export default { test: { runner: ${local('skipping-runner.ts')}, reporters: ['default', skipReporter] } };`,
  );
  writeFileSync(
    join(root, 'a.test.mjs'),
    `import { beforeAll, describe, test } from 'vitest';
    import { condaTool } from ${local('tools.ts')};
    const moto = () => condaTool(['moto'], { PATH: '', KUBE_SYNCER_CACHE: ${JSON.stringify(root)} });
    test('needs nothing', () => {});
    test('asks itself', moto);
    describe('suite', () => { beforeAll(moto); test('has it asked for', () => {}); });`,
  );
  const run = (KUBE_SYNCER_NO_SKIPS: string) =>
    spawnSync(process.execPath, [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'], {
      cwd: root,
      env: { ...process.env, KUBE_SYNCER_NO_SKIPS },
      encoding: 'utf8',
    });
  const { status, stdout, stderr } = run('');
  expect(status, stderr).toBe(0);
  expect(stdout).toContain(
    'Skipped, because micromamba is not on PATH to install moto:\n  a.test.mjs > asks itself\n  a.test.mjs > suite > has it asked for\n',
  );
  expect(run('1')).toMatchObject({ status: 1, stderr: expect.stringContaining('micromamba is not on PATH') });
});
