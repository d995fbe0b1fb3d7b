import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { syncBetween } from '../cluster/harness.ts';
import { base64, completed, job } from '../cluster/profiles/builders.ts';
import { succeeds } from '../cluster/record/helpers.ts';
import { application, kubectl, settings, stateOf } from '../cluster/restore/helpers.ts';
import { configMap, crd, eventually, namespace, runCli, secret, tempDir, useClusters } from '../local/index.ts';

const { source, target } = await useClusters();
const namesIn = (yaml: string) =>
  parseAllDocuments(yaml).map((document) => `${document.get('kind')} ${document.getIn(['metadata', 'name'])}`);
const patiently = { timeoutMs: 90_000 };

test('goes back from a bad patch and a deleted Namespace, by the recording and by the copies', {
  timeout: 240_000,
}, async () => {
  const controllers = [
    'deployment',
    'replicaset',
    'serviceaccount',
    'garbagecollector',
    'namespace',
    'root-ca-cert-publisher',
    'pvc-protection',
  ];
  await Promise.all([source.startControllers(controllers), source.createCrd(crd('widgets.example.com'))]);
  await kubectl(source, ['apply', '--server-side', '--field-manager=helm'], application());
  await source.createAll(job('shop/migrate', { status: completed }));
  const original = await stateOf(source);

  const folder = join(tempDir('restore'), 'history');
  const sync = syncBetween(source, target, {
    profile: 'standby',
    resources: ['default', 'secrets', 'widgets.example.com'],
    namespaceMap: { shop: 'shop-dr' },
    redact: false,
    record: { folder, keep: '30d' },
  });
  const window = await sync.follow();
  const history = async (...args: string[]) =>
    JSON.parse((await succeeds(['history', folder, ...args, '--json'])).stdout);
  const exported = async (...args: string[]) => succeeds(['export', folder, ...args]);
  await eventually(() => exported('-n', 'shop'), patiently);

  const patch = JSON.stringify({ data: { currency: 'oops', debug: 'true' } });
  await kubectl(source, ['patch', '--patch', patch], [settings()]);
  await source.patch(secret('shop/password'), { data: { password: base64('changed-too') } });
  await source.patch(secret('shop/password'), { data: { password: base64('hunter2') } });
  let damage;
  await eventually(async () => {
    [damage] = (await history('cm/settings', '-n', 'shop')).changes;
    expect(damage.fields).toContainEqual({ path: 'data.currency', from: 'EUR', to: 'oops' });
  }, patiently);
  expect(damage).toMatchObject({ action: 'update', key: 'shop/settings', manager: 'kubectl-patch' });
  await kubectl(source, ['apply'], (await exported('--at', damage.before, 'configmap/settings', '-n', 'shop')).stdout);
  expect(await stateOf(source)).toEqual(original);
  // Where the recorder lags, `before` is its last sound time, which must come after this repair.
  await eventually(
    async () => expect((await exported('cm/settings', '-n', 'shop')).stdout).toContain('EUR'),
    patiently,
  );
  await eventually(async () => expect((await target.get(configMap('shop-dr/settings'))).data).toEqual(settings().data));

  await source.delete(namespace('shop'));
  await eventually(async () => !(await source.find(namespace('shop'))), patiently);
  await eventually(async () => expect((await history('ns/shop')).changes.at(-1).action).toBe('gone'), patiently);
  const { changes, gaps } = await history('ns/shop');
  const { before, time } = changes.find(({ action }) => action === 'delete');
  // On a busy host the delete may be seen late, and then the recording vouches only from the end of that gap.
  const during = gaps.find((gap) => gap.from === before)?.until ?? time;
  const listing = (await succeeds(['history', folder, '-n', 'shop'])).stdout;
  expect(listing).toContain('data.password: "(hidden)" -> "(hidden)"');
  expect(listing).not.toMatch(new RegExp(`${base64('hunter2')}|${base64('changed-too')}|status\\.`));
  expect(listing).toContain(`kube-syncer export ${folder} --at ${before} -n shop`);
  expect(await runCli(['export', folder, '--at', during, '-n', 'shop'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('namespaces shop is left out: it was being deleted'),
  });

  const fromRecording = await exported('--at', before, '-n', 'shop');
  const names = namesIn(fromRecording.stdout);
  expect(names.toSorted()).toEqual(
    application()
      .map(({ kind, metadata }) => `${kind} ${metadata.name}`)
      .sort(),
  );
  expect(names.slice(0, 2)).toEqual(['Namespace shop', 'ServiceAccount web']);
  expect(fromRecording.stdout).not.toMatch(/kube-syncer|status:|uid|resourceVersion|managedFields|last-applied/);
  expect(fromRecording.stderr).toContain('jobs.batch shop/migrate is left out: it had finished');

  await eventually(async () => expect((await sync.status()).heldCount).toBeGreaterThanOrEqual(names.length), patiently);
  await window.stop();
  expect((await sync.cli('status')).stdout).toContain(
    'kube-syncer export --copies -n shop --sync test | kubectl apply -f -',
  );
  const fromCopies = await sync.cli('export', '--copies', '-n', 'shop');
  expect(fromCopies.code, fromCopies.stderr).toBe(0);
  // So one apply speaks for both.
  expect(parseAllDocuments(fromCopies.stdout, { intAsBigInt: true }).map((it) => it.toJS())).toEqual(
    parseAllDocuments(fromRecording.stdout, { intAsBigInt: true }).map((it) => it.toJS()),
  );
  const withoutConfig = await succeeds([
    'export',
    '--copies',
    '-n',
    'shop',
    '--target',
    target.kubeconfig,
    '--sync',
    'test',
  ]);
  expect(withoutConfig.stdout).toBe(fromCopies.stdout);

  await kubectl(source, ['apply'], fromRecording.stdout);
  expect(await stateOf(source)).toEqual(original);
  // Applied to objects that exist, it is accepted and changes nothing.
  await kubectl(source, ['apply'], fromCopies.stdout);
  expect(await stateOf(source)).toEqual(original);
  expect(await sync.once()).toMatchObject({ status: { heldCount: 1 } });
});
