import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../cluster/cli/project.ts';
import { runPod } from '../cluster/service/pod.ts';
import { leaseOf, served } from '../cluster/service/support.ts';
import * as local from '../local/index.ts';

const { deployment, eventually, namespace } = local;
const { source, target } = await local.useClusters();

test('the manifests run a standby in a restricted namespace, through the loss of a replica and then of the source', async () => {
  await source.createAll(namespace('shop'), deployment('shop/web', { spec: { replicas: 3 } }));
  const way = await local.forThisTest(local.startProxy(source));
  const reader = local.writeKubeconfig({ url: way.url, token: source.user('alice').token });
  const sync = { name: 'demo', source: { kubeconfig: reader }, target: { inCluster: true }, profile: 'standby' };
  const cli = project({ ...sync, plugins: [{ module: 'mark.ts' }] });
  writeFileSync(
    join(cli.cwd, 'mark.ts'),
    "import { labels } from './labels.ts';\nexport default { transform: (o: any) => ({ ...o, metadata: { ...o.metadata, labels: { ...o.metadata.labels, ...labels } } }) };\n",
  );
  writeFileSync(join(cli.cwd, 'labels.ts'), "export const labels = { marked: 'yes' };\n");
  const PATH = `${dirname(await local.findKubectl())}:${process.env.PATH}`;
  const shell = (script: string, { kubeconfig }: local.Json, input = '') =>
    execFileSync('sh', ['-c', `(${script}) 2>&1`], {
      input,
      encoding: 'utf8',
      env: { PATH, KUBECONFIG: kubeconfig, HOME: cli.cwd },
    });

  shell('kubectl apply -f -', source, (await cli.run('rbac', '--side', 'source', '--user', 'alice')).stdout);
  const printed = await cli.run('manifests', '--image', 'example.com/kube-syncer:1', '--kubeconfig', target.kubeconfig);
  expect(printed.code, printed.stderr).toBe(0);
  for (const { token } of [source, target]) expect(printed.stdout).not.toContain(token);
  expect(shell('kubectl apply --warnings-as-errors -f -', target, printed.stdout)).toContain(
    'deployment.apps/kube-syncer created',
  );
  // The printed command names its cluster, whichever the shell has.
  shell(printed.stderr.slice(printed.stderr.indexOf('  kubectl --kubeconfig')), source);

  await target.startControllers();
  const api = '/api/v1/namespaces/kube-syncer';
  await eventually(async () => expect(await target.list(`${api}/pods`)).toHaveLength(2));
  const careless = local.pod('kube-syncer/careless', { spec: { serviceAccountName: 'kube-syncer' } });
  await expect(target.create(careless)).rejects.toThrow(/violates PodSecurity .*restricted/);

  const applied = await target.get(deployment('kube-syncer/kube-syncer'));
  const first = await runPod(target, applied, 'first');
  await (await served(first)).becomes('demo: running');
  const second = await runPod(target, applied, 'second');
  const server = await served(second);
  await server.becomes('demo: waiting');
  await eventually(async () => expect(await server.metrics()).toMatchObject({ 'in_step{sync="demo"}': 1 }));
  expect(await target.get(deployment('shop/web'))).toMatchObject({
    metadata: { labels: { marked: 'yes' } },
    spec: { replicas: 0 },
  });

  // On another host, nothing shows that the holder has died, so its lease must lapse.
  first.child.kill('SIGKILL');
  await source.patch(deployment('shop/web'), { spec: { replicas: 5 } });
  const lost = await leaseOf(target, 'demo', 'kube-syncer');
  await server.becomes('demo: running');
  expect((await leaseOf(target, 'demo', 'kube-syncer')).startedAt).toBeGreaterThanOrEqual(lost.expiresAt);
  await eventually(async () =>
    expect((await target.get(deployment('shop/web'))).metadata.annotations['kube-syncer/replicas']).toBe('5'),
  );
  expect(first.stderr + second.stderr).not.toMatch(/forbid/i);

  way.on({}, 'reset');
  way.resetConnections();
  const flags = ['--state', 'configmap://kube-syncer', '--target', target.kubeconfig, '--sync', 'demo'];
  expect(await project().json('promote', '--yes', ...flags)).toMatchObject({
    code: 0,
    stalenessSeconds: expect.any(Number),
  });
  expect((await target.get(deployment('shop/web'))).spec.replicas).toBe(5);
  expect(await server.becomes('demo: promoted')).toBe(200);
});
