import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configMap, deployment, namespace, runCli, tempDir, useClusters } from '../../local/index.ts';
import { syncBetween } from '../harness.ts';
import { recordingOf, saved, succeeds } from '../record/helpers.ts';
import { AWKWARD, kubectl } from './helpers.ts';

const { source, target } = await useClusters();
const valued = (value: string, name = 'a', labels = {}) =>
  configMap(`shop/${name}`, { data: { value }, metadata: { labels } });
const valuesIn = ({ stdout }) => JSON.parse(stdout).items.map(({ data }) => data.value);

test('kubectl reads every string and key of an export as it was', async () => {
  const texts = [...AWKWARD, '\u0085\u007f\uffff'];
  const spec = { texts, keys: Object.fromEntries(texts.map((text) => [text, 1])) };
  const file = saved(
    recordingOf([[0, 'Add', { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'no' }, spec }]]),
  );
  const { stdout } = await succeeds(['export', file]);
  expect(JSON.parse(await kubectl(source, ['label', '--local', 'a=b', '-o', 'json'], stdout)).spec).toEqual(spec);
});

test('takes each form of time and choice, and prints nothing where it fails', async () => {
  const file = saved(
    recordingOf([
      [0, 'Add', valued('1')],
      [0, 'Add', valued('other', 'b', { app: 'mail' })],
      [60, 'Update', valued('2')],
    ]),
  );
  const exported = (...args: string[]) => runCli(['export', file, ...args]);
  expect(valuesIn(await exported('--at', '30s', '-l', 'app!=mail', '--json'))).toEqual(['1']);
  expect(valuesIn(await exported('--at', '2026-03-01T13:01:00+01:00', 'cm/a', '--json'))).toEqual(['2']);
  const failures: [string[], number, string][] = [
    [['cm/absent'], 1, 'no match for cm/absent'],
    [['-n', 'absent'], 1, 'no match for objects in absent'],
    [['--at', '10m ago'], 2, 'The nearest time that it can vouch for is 2026-03-01T12:01:00.000Z'],
    [['--at', '10m', 'ago'], 2, 'put the time in quotes'],
    [['--at', '2026-03-01 12:00'], 2, 'neither a time with a zone'],
    [['all'], 2, 'name no kind'],
    [['-n', ''], 2, '--namespace: it is empty'],
    [['-l', 'a in ('], 2, 'write it as for kubectl'],
  ];
  for (const [args, code, cause] of failures) {
    expect(await exported(...args)).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(cause) });
  }
  expect((await runCli(['history', file, 'cm/absent'])).code).toBe(1);
  expect((await succeeds(['history', file, '--since', '1h'])).stdout).toContain(
    'covers none of that time.\nThe nearest that it can vouch for: 2026-03-01T12:01:00.000Z.',
  );
  expect((await succeeds(['history', file, '--since', '30s'])).stdout).toContain(
    '2026-03-01T12:01:00.000Z ~ update configmaps shop/a\n    data.value: "1" -> "2"\n',
  );
});

test('prints the command that removes what no manifest can', async () => {
  const patched = configMap('shop/a', { data: { value: '2', debug: 'true' }, metadata: { finalizers: ['a.io/keep'] } });
  await source.createAll(namespace('shop'), patched);
  const file = saved(
    recordingOf([
      [0, 'Add', valued('1')],
      [60, 'Update', patched],
    ]),
  );
  const { stderr } = await succeeds(['export', file, '--at', '30s']);
  const [, args] = /kube-syncer (.*) \| kubectl replace -f -\n$/.exec(stderr);
  await kubectl(source, ['replace'], (await succeeds(args.split(' '))).stdout);
  const { data, metadata } = await source.get(patched);
  expect([data, metadata.finalizers]).toEqual([{ value: '1' }, undefined]);
});

test('record leaves its end mark in a file and in a folder, and export refuses them while they are redacted', async () => {
  await source.createAll(namespace('shop'), valued('1'));
  for (const name of ['prod.jsonl.gz', 'history/']) {
    const place = join(tempDir('record'), name);
    if (!name.endsWith('/')) writeFileSync(place, '', { mode: 0o644 });
    await succeeds(['record', place, '--once', '--source', source.kubeconfig, '--profile', 'standby']);
    expect(statSync(place).mode & 0o077).toBe(0);
    expect(JSON.parse((await succeeds(['history', place, '--json'])).stdout)).toMatchObject({
      ended: true,
      changes: [],
    });
    expect(await runCli(['export', place])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('it is redacted'),
    });
  }
});

test("copies lose what the target added, and are refused where they are not the source's", async () => {
  await source.createAll(namespace('shop'), valued('1'), deployment('shop/web'));
  const resources = ['namespaces', 'configmaps', 'deployments'];
  const sync = syncBetween(source, target, {
    profile: 'standby',
    resources,
    transforms: [{ imageRegistry: { '*': 'dr.example.com' } }],
  });
  await sync.inStep();
  await target.patch(valued('1'), {
    metadata: { annotations: { 'backup.example.com/seen': 'yes' }, finalizers: ['example.com/hold'] },
  });
  const { stdout } = await sync.cli('export', '--copies', 'cm', '--json');
  expect(JSON.parse(stdout).items).toEqual([{ ...valued('1'), metadata: { name: 'a', namespace: 'shop' } }]);
  const refusal = (cause: string) => ({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  expect(await sync.cli('export', '--copies', '-n', 'shop')).toMatchObject(
    refusal('may have changed deployments.apps shop/web, so'),
  );
  expect(await sync.with({ redact: true }).cli('export', '--copies', 'cm')).toMatchObject(refusal('are redacted'));
  const fromTarget = (kind: string) =>
    runCli(['export', '--copies', kind, '--target', target.kubeconfig, '--sync', 'test']);
  expect(await fromTarget('deploy')).toMatchObject(refusal('may have changed deployments.apps shop/web, so'));
  expect((await sync.cli('doctor')).stdout).toContain('restore: it keeps no recording');

  // The copies say what was done to them, whatever the config says now.
  await sync.with({ transforms: [], redact: true }).inStep();
  expect(await fromTarget('cm')).toMatchObject(refusal('are redacted'));
  expect(await sync.cli('export', '--copies', 'cm')).toMatchObject(refusal('are redacted'));
  const forOthers = sync.with({
    transforms: [{ match: { where: "object.metadata.name == 'b'" }, mergePatch: { data: {} } }],
  });
  await forOthers.inStep();
  expect((await forOthers.cli('export', '--copies', '-n', 'shop')).code).toBe(0);
});
