import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runCli, tempDir, useCluster } from '../../local/index.ts';
import { configFile, saved, succeeds } from '../record/helpers.ts';

const target = await useCluster('target');
const fixture = (name: string) => readFileSync(new URL(`../../fixtures/manifests/${name}`, import.meta.url), 'utf8');
const manifests = `${fixture('hand-written.yaml')}---\n${fixture('legacy-crd.yaml')}`;

function syncOf(file: string, settings: object) {
  const config = configFile({ source: { file }, target: { kubeconfig: target.kubeconfig }, ...settings });
  return ['--config', config, '--state', tempDir('state')];
}

/** The same manifests after an edit to each. The one that is left alone is a StatefulSet's claim template. */
const edited = manifests.replace(
  /metadata: \{name: (?!disk\}\n +spec)/g,
  'metadata: {annotations: {edited: x}, name: ',
);

test.each(['simulator', 'mirror', 'standby'])(
  '%s: manifests are in step after a sync, and an edit recreates none',
  async (profile) => {
    const file = saved(manifests);
    const resources = ['default', 'secrets', 'crds', 'gadgets', 'relics', 'fossils'];
    const live = profile === 'standby' && { standby: { live: ['gadgets', 'relics', 'fossils'] } };
    const sync = syncOf(file, { profile, resources, redact: false, ...live });
    await succeeds(['run', '--once', ...sync]);
    await succeeds(['diff', ...sync]);

    const { data } = await target.get('/api/v1/namespaces/default/secrets/login');
    expect(data).toEqual({ user: btoa('admin'), kept: btoa('yes'), password: 'Z3LDtsOfZQo=', none: '' });
    if (profile !== 'simulator') {
      const { ports } = (await target.get('/api/v1/namespaces/shop/services/web')).spec;
      expect(ports.slice(0, 2).map(({ nodePort }) => nodePort)).toEqual([30011, 30012]);
    }
    const custom = '/apis/example.com/v1/namespaces/default';
    expect((await target.get(`${custom}/relics/r`)).spec).toEqual({ any: { thing: [1] } });
    const fossil = await target.get(`${custom}/fossils/f`);
    expect(fossil.spec).toEqual({ age: 1, sites: [{ name: 'a' }], notes: { at: 'b' }, unlisted: true });
    await expect(target.patch(`${custom}/fossils/f`, { spec: { age: 0 } })).rejects.toThrow(
      'greater than or equal to 1',
    );

    writeFileSync(file, edited);
    const { stdout } = await succeeds(['run', '--once', ...sync]);
    expect(stdout).toMatch(/in step; \d\d updated\n/);
    if (profile !== 'mirror') return;
    // An empty value that means something is still put back, as is a flag that someone turned on.
    await target.patch('/api/v1/namespaces/shop/serviceaccounts/runner', { automountServiceAccountToken: null });
    await target.patch('/apis/apps/v1/namespaces/shop/deployments/web', { spec: { paused: true } });
    await target.patch(`${custom}/gadgets/g`, { spec: { readOnly: null } });
    expect((await runCli(['diff', ...sync])).stdout.trim().split(/\n */)).toEqual([
      '~ update deployments.apps shop/web',
      'spec.paused: true -> false',
      '~ update gadgets.example.com default/g',
      'spec.readOnly: (absent) -> false',
      '~ update serviceaccounts shop/runner',
      'automountServiceAccountToken: (absent) -> false',
      'sim: 3 to update',
    ]);
  },
);

test("reads the times in kwokctl's export from a fixed base", async () => {
  const file = saved(`apiVersion: v1
kind: Node
metadata:
  name: n1
  creationTimestamp: "$(time-offset-nanosecond -86400000000000)"
status:
  conditions:
  - {type: Ready, status: "True", lastHeartbeatTime: "$(time-offset-nanosecond -59500000000)"}
`);
  const sync = syncOf(file, { profile: 'mirror', resources: ['nodes'] });
  await succeeds(['run', '--once', ...sync]);
  await succeeds(['diff', ...sync]);
  const { conditions } = (await target.get('/api/v1/nodes/n1')).status;
  expect(conditions[0].lastHeartbeatTime).toBe('2024-12-31T23:59:00Z');
});

test('a standby recreates a copy whose immutable field was edited in the file, and comes to rest', async () => {
  const classOf = (provisioner: string) =>
    `apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: fast}\nprovisioner: ${provisioner}`;
  const file = saved(classOf('example.com/old'));
  const sync = syncOf(file, { profile: 'standby', resources: ['storageclasses'] });
  await succeeds(['run', '--once', ...sync]);
  writeFileSync(file, classOf('example.com/new'));
  expect((await succeeds(['run', '--once', ...sync])).stdout).toContain('in step; 1 recreated');
});
