import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  Api,
  eventually,
  forThisTest,
  kubeconfigText,
  node,
  pod,
  serve,
  tempDir,
  writeKubeconfig,
} from '../../local/index.ts';
import { saved, succeeds } from '../record/helpers.ts';
import { launch, processesUsing, startSandbox } from './support.ts';

function schedulerConfig(fields: object) {
  const path = join(tempDir(), 'mine.yaml');
  const type = { apiVersion: 'kubescheduler.config.k8s.io/v1', kind: 'KubeSchedulerConfiguration' };
  writeFileSync(path, JSON.stringify({ ...type, ...fields }));
  return path;
}

test('a sandbox is a target that needs no set-up, admits nobody else, and leaves nothing behind', async () => {
  const strayed: unknown[] = [];
  const production = await forThisTest(serve(({ url }, response) => strayed.push(url) && response.end()));
  const config = schedulerConfig({
    clientConnection: { kubeconfig: writeKubeconfig({ url: production.url }) },
    leaderElection: { leaderElect: true, resourceName: 'mine' },
    profiles: [{ schedulerName: 'mine' }],
  });
  const { cli, temp, kubeconfig, api } = await startSandbox(['--scheduler', config]);
  expect(cli.stdout).toMatch(/^Ready at https:\/\/127\.0\.0\.1:\d+, with the scheduler mine \(v1\./);

  const items = [node('n1'), pod('shop/web', { spec: { schedulerName: 'mine' } })];
  await succeeds([
    'run',
    '--once',
    '--source',
    saved(JSON.stringify({ apiVersion: 'v1', kind: 'List', items })),
    '--target',
    kubeconfig,
  ]);
  await eventually(async () => expect((await api.get(pod('shop/web'))).spec.nodeName).toBe('n1'));
  expect(strayed).toEqual([]);

  expect(statSync(kubeconfig).mode & 0o777).toBe(0o600);
  expect(readdirSync(temp).map((name) => statSync(join(temp, name)).mode & 0o777)).toEqual([0o700]);
  const anonymous = (url: string) => new Api({ url, ca: api.ca }).raw('GET', '/version');
  expect((await anonymous(api.url)).status).toBe(401);
  const commands = processesUsing(temp)
    .map(({ args }) => args)
    .join(' ');
  const etcdUrls = [...commands.matchAll(/--listen-\w+-urls=(\S+)/g)].map(([, url]) => url);
  expect(new Set(etcdUrls).size).toBe(2);
  for (const url of etcdUrls) await expect(anonymous(url)).rejects.toThrow(/certificate|ECONNRESET|EPIPE|hang up/);

  const second = await launch([], cli.cwd);
  expect(await second.cli.exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('another sandbox is running'),
  });

  cli.kill('SIGTERM');
  expect(await cli.exited).toMatchObject({ code: 0 });
  expect([readdirSync(temp), readdirSync(cli.cwd)]).toEqual([[], []]);
  await eventually(() => expect(processesUsing(temp)).toEqual([]));
});

test("never overwrites a user's kubeconfig", async () => {
  const cwd = tempDir();
  const text = kubeconfigText({ url: 'https://127.0.0.1:1' });
  writeFileSync(join(cwd, 'sim.yaml'), text);
  const { cli, kubeconfig } = await launch([], cwd);
  expect(await cli.exited).toMatchObject({ code: 2, stderr: expect.stringContaining('never overwrites') });
  expect(readFileSync(kubeconfig, 'utf8')).toBe(text);
});

test.each([
  ['an unknown field', { percentageOfNodes: 5 }, 'unknown field "percentageOfNodes"'],
  [
    'an unknown plugin',
    { profiles: [{ plugins: { score: { enabled: [{ name: 'Best' }] } } }] },
    '"Best" does not exist',
  ],
])("a config with %s exits 2 with the scheduler's own words, before a cluster starts", async (_, fields, cause) => {
  const { cli, temp, kubeconfig } = await launch(['--scheduler', schedulerConfig(fields)]);
  const { code, stderr } = await cli.exited;
  expect(stderr).toMatch(/^error: the scheduler mine: it refuses to start: /);
  expect(stderr).toContain(cause);
  expect([code, readdirSync(temp), existsSync(kubeconfig)]).toEqual([2, [], false]);
});
