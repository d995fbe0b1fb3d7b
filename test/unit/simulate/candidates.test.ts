import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseCandidates, prepareCandidates } from '../../../lib/simulate/control-plane/candidates.ts';
import { tempDir } from '../../local/process.ts';

const HEAD = 'apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n';
const dir = tempDir();

function file(name: string, content: string | Buffer = HEAD, mode = 0o644) {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), content, { mode });
  return join(dir, name);
}

test('names each candidate by its config, and by its version or binary', async () => {
  const binary = file('v@2/my-scheduler', '#!/bin/sh', 0o755);
  const texts = [
    'default',
    'most-allocated@v1.31',
    file('me@work/packing.yaml'),
    `${file('gpu.yaml')}@${binary}`,
    'default@my-scheduler',
  ];
  expect(await parseCandidates(texts, { PATH: dirname(binary) })).toMatchObject([
    { name: 'default' },
    { name: 'most-allocated@1.31', version: '1.31' },
    { name: 'packing' },
    { name: 'gpu@my-scheduler', binary },
    { name: 'default@my-scheduler', binary },
  ]);
});

test('tells apart candidates that would have one name', async () => {
  const texts = [file('a/config.yaml'), file('b/config.yaml'), 'default', 'default'];
  const names = (await parseCandidates(texts)).map(({ name }) => name);
  expect(names).toEqual([texts[0], texts[1], 'default', 'default (2)']);
});

test('reads a config as PowerShell saves it, or from among other documents', async () => {
  const text = `${HEAD}parallelism: 2\n`;
  const utf16 = Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
  const specs = await parseCandidates([file('utf16.yaml', utf16), file('two.yaml', `kind: Other\n---\n${text}`)]);
  expect(specs.map(({ config }) => config.parallelism)).toEqual([2, 2]);
});

const withArgs = `${HEAD}profiles: [{ pluginConfig: [{ name: Quota, args: { kubeConfigPath: /etc/kubernetes/admin.conf } }] }]`;

test.each([
  ['most-alocated', 'there is no such scheduler or file. To fix it, write default, most-allocated, or'],
  ['', 'there is no such scheduler or file'],
  ['1.31', 'write default@1.31'],
  ['default@latest', '"latest" is neither a Kubernetes version nor an executable file'],
  [file('kube-scheduler', '\x7fELF', 0o755), 'a binary needs a config before it'],
  [file('pod.yaml', 'kind: Pod'), 'it holds no KubeSchedulerConfiguration'],
  [file('twice.yaml', `${HEAD}---\n${HEAD}`), 'it holds more than one'],
  [file('binder.yaml', `${HEAD}extenders: [{ bindVerb: bind }]`), 'it would bind Pods in the cluster that it serves'],
  [file('plugin.yaml', withArgs), 'the plugin Quota would reach another cluster'],
])('refuses candidate %#, with the cause', async (text, cause) => {
  await expect(parseCandidates([text])).rejects.toThrow(cause);
});

test('says what to install for a version that cannot be had', async () => {
  const specs = await parseCandidates(['default@1.29']);
  await expect(prepareCandidates(specs, { env: { PATH: '', KUBE_SYNCER_CACHE: tempDir() } })).rejects.toThrow(
    /^the scheduler default@1\.29: micromamba is not on PATH.*or write @BINARY/,
  );
});
