// The first example of docs/deploy.md, with its own words, on the local stand-ins.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { deploy } from '../cluster/aws/deploy.ts';
import { startTokenWebhook } from '../cluster/aws/token-webhook.ts';
import { startServices } from '../local/aws-services.ts';
import { deployment, eventually, forThisTest, runCli, startPlane, tempDir } from '../local/index.ts';
import { ROOT } from '../local/root.ts';
import { ACCOUNT, assemblyOf, buildFunctions, REGION } from '../unit/infra/synth.ts';

const page = readFileSync(join(ROOT, 'docs/deploy.md'), 'utf8');
const example = (language: string) => new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'ms').exec(page)?.[1] ?? '';
const commands = (name: string) => [...page.matchAll(new RegExp(`^npx kube-syncer (${name}[^|\\n]*)(.*)`, 'gm'))];

test('the first example syncs, as a worker that has only its access entries and the printed RBAC', async () => {
  await buildFunctions();
  const cwd = tempDir('syncs');
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  writeFileSync(join(cwd, 'kube-syncer.yaml'), example('yaml'));
  const app = example('ts').replace('kube-syncer/cdk', join(ROOT, 'infra/index.ts'));
  writeFileSync(join(cwd, 'syncs.mts'), `${app}\nexport default App.of(stack).synth();`);
  const fromCdk = { CDK_DEFAULT_ACCOUNT: ACCOUNT, CDK_DEFAULT_REGION: REGION, CDK_OUTDIR: join(cwd, 'cdk.out') };
  for (const [name, value] of Object.entries(fromCdk)) vi.stubEnv(name, value);
  const { directory, stacks } = (await import(join(cwd, 'syncs.mts'))).default;
  const assembly = assemblyOf(directory, stacks[0].template);

  const services = await forThisTest(startServices());
  const entries = assembly.all('AWS::EKS::AccessEntry');
  const clusters = {};
  for (const { ClusterName, KubernetesGroups } of entries) {
    const groups = { Worker: KubernetesGroups };
    const webhook = await forThisTest(startTokenWebhook(ClusterName, services.identities, groups));
    clusters[ClusterName] = await forThisTest(startPlane({ flags: webhook.flags }));
  }
  Object.assign(services.clusters, clusters);
  await clusters.prod.create(deployment('web'));
  const cli = (words: string) => runCli(words.trim().split(' '), { cwd, env: { AWS_ENDPOINT_URL: services.url } });
  const aws = await deploy(assembly, { services });
  await aws.interceptWorkers();
  await aws.tick();
  services.upstream.lambda = aws.lambda.url;

  // Before the RBAC, only the worker is locked out.
  const [[, doctor]] = commands('doctor');
  expect((await cli('doctor')).code).toBe(0);
  expect(await cli(doctor)).toMatchObject({ code: 1, stdout: expect.stringContaining('--group kube-syncer-target') });

  for (const [, rbac, pipe] of commands('rbac')) {
    const objects = parseAllDocuments((await cli(rbac)).stdout).map((each) => each.toJS());
    await clusters[/--context (\w+) apply -f -$/.exec(pipe)[1]].createAll(objects);
  }
  await eventually(async () => expect(await cli(doctor)).toMatchObject({ code: 0 }));
  await aws.tick();
  await eventually(async () => expect((await clusters.dr.get(deployment('web'))).spec.replicas).toBe(0));
  await eventually(async () => expect((await cli('status')).stdout).toContain('in step'));
});
