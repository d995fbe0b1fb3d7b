import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { project } from '../../cluster/cli/project.ts';

const sync = {
  name: 'demo',
  source: { kubeconfig: 'prod/config' },
  target: { kubeconfig: 'dr/config', context: 'west' },
};
const IMAGE = ['--image', 'example.com/kube-syncer:1'];
const ofKind = (items, wanted) => items.find(({ kind }) => kind === wanted);

test('kubeconfigs are named for a Secret, and a sync that needs no token gets none', async () => {
  const cli = project(sync);
  const { code, stderr, items } = await cli.json('manifests', ...IMAGE, '--namespace', 'ops');
  expect(code).toBe(0);
  expect(items.map(({ kind, metadata }) => `${kind} ${metadata.namespace}`)).toEqual([
    'ServiceAccount ops',
    'ConfigMap ops',
    'Deployment ops',
  ]);
  expect(parse(ofKind(items, 'ConfigMap').data['kube-syncer.yaml'])).toEqual({
    state: 'configmap://ops',
    syncs: [
      {
        name: 'demo',
        source: { kubeconfig: '/var/run/kube-syncer/config' },
        target: { kubeconfig: '/var/run/kube-syncer/2-config', context: 'west' },
      },
    ],
  });
  expect(stderr).toMatch(/--from-file=config=\S+\/prod\/config --from-file=2-config=\S+\/dr\/config /);
  const { template } = ofKind(items, 'Deployment').spec;
  expect(template.spec.automountServiceAccountToken).toBe(false);

  cli.configure({ syncs: [{ ...sync, audit: '2h' }] });
  const changed = await cli.json('manifests', ...IMAGE, '--namespace', 'ops');
  expect(ofKind(changed.items, 'Deployment').spec.template.metadata).not.toEqual(template.metadata);
});

test("a namespace of one's own is left as it is, and the notes fit the cluster and the config's size", async () => {
  const cli = project({ ...sync, plugins: [{ module: 'large.mjs' }] });
  writeFileSync(join(cli.cwd, 'large.mjs'), `export default { select: (o) => o.kind !== '${'x'.repeat(300_000)}' };`);
  const { stderr, items } = await cli.json('manifests', ...IMAGE, '--namespace', 'kube-syncer', '--context', 'west');
  expect(ofKind(items, 'Namespace')).toBeUndefined();
  expect(stderr).toContain('| kubectl --context=west apply');
  expect(stderr).toContain('Add --server-side');
});

test("a kubeconfig that holds other clusters' logins is not sent into the cluster", async () => {
  const sideOf = (context: string) => ({ kubeconfig: 'config', context });
  const cli = project({ ...sync, source: sideOf('east'), target: sideOf('west') });
  const withContexts = (...names: string[]) => {
    const contexts = names.map((name) => ({ name, context: { cluster: name, user: name } }));
    const clusters = names.map((name) => ({ name, cluster: { server: 'https://127.0.0.1:1' } }));
    const users = names.map((name) => ({ name, user: { token: 'hunter2' } }));
    writeFileSync(join(cli.cwd, 'config'), JSON.stringify({ contexts, clusters, users }));
    return cli.run('manifests', ...IMAGE);
  };
  expect(await withContexts('east', 'west')).toMatchObject({ code: 0 });
  const { code, stdout, stderr } = await withContexts('east', 'west', 'payments');
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(/logins that no sync uses \(payments\).*--minify/);
  expect(stderr).not.toContain('hunter2');
});

test.each([
  [{ state: 'here', syncs: [sync] }, IMAGE, /it is a folder.*configmap:\/\/kube-syncer/],
  [{ syncs: [{ ...sync, source: { file: 'dump.json' } }] }, IMAGE, /source\.file: a Pod cannot read it/],
  [{ syncs: [{ ...sync, source: { url: 'https://me:hunter2@example.com/a' } }] }, IMAGE, /may be a credential/],
  [{ syncs: [{ ...sync, source: { url: 'https://example.com/a?token=hunter2' } }] }, IMAGE, /may be a credential/],
  [{ syncs: [{ ...sync, plugins: [{ module: 'none.ts' }] }] }, IMAGE, /none\.ts cannot be bundled/],
  [{ syncs: [sync] }, ['--image', 'two words'], /not an image's name/],
  [{ syncs: [sync] }, [...IMAGE, '--namespace', 'Ops'], /not a valid namespace name/],
])('what cannot run in a Pod is refused: %#', async (config, flags, message) => {
  const cli = project();
  cli.configure(config);
  const { code, stdout, stderr } = await cli.run('manifests', ...flags);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain('hunter2');
});
