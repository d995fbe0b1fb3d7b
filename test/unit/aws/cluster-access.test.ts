import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { awsClusterAccess } from '../../../lib/aws/cluster-access.ts';
import { eksLoginOf } from '../../../lib/aws/eks-exec.ts';
import { Outage, SyncError } from '../../../lib/base/errors.ts';
import { arn } from '../../cluster/aws/template.ts';
import { verifyToken } from '../../cluster/aws/token-webhook.ts';
import { startServices } from '../../local/aws-services.ts';
import { kubeconfigText } from '../../local/index.ts';

const ROLE = 'arn:aws:iam::444455556666:role/reader';
const url = 'https://127.0.0.1:1';
const ask = (access, refused = false) => access.credentials({ refused, signal: new AbortController().signal });
const tokenOf = ({ authorization }) => authorization.replace('Bearer ', '');

let aws;
beforeEach(async () => {
  aws = await startServices();
  aws.clusters.prod = { url, ca: 'THE CA' };
  vi.stubEnv('AWS_ENDPOINT_URL', aws.url);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await aws.stop();
});

describe('eks', () => {
  test('gives the endpoint, the CA and a token for this cluster alone, to be renewed before it expires', async () => {
    const access = await awsClusterAccess({ eks: 'prod' });
    expect(access).toMatchObject({ endpoint: url, ca: 'THE CA' });
    const credentials = await ask(access);
    const verify = (cluster, now) => verifyToken(tokenOf(credentials), cluster, aws.identities, now);
    expect(verify('prod', credentials.expiresAt)).toBe('developer');
    expect(credentials.expiresAt - Date.now()).toBeGreaterThan(10 * 60_000);
    expect(() => verify('other', Date.now())).toThrow('wrong signature');
    expect(() => verify('prod', Date.now() + 16 * 60_000)).toThrow('expired');
  });

  test('describes the cluster and signs in as the role, which is assumed again only after a 401', async () => {
    const access = await awsClusterAccess({ eks: 'prod', region: 'eu-west-1', roleArn: ROLE });
    expect(verifyToken(tokenOf(await ask(access)), 'prod', aws.identities)).toBe(ROLE);
    await ask(access, true);
    expect(aws.calls).toMatchObject([
      { action: 'sts:AssumeRole', caller: 'developer' },
      { action: 'eks:DescribeCluster', caller: ROLE, resource: arn('eks', 'cluster/prod', 'eu-west-1') },
      { action: 'sts:AssumeRole' },
    ]);
  });

  test('gives the external ID that the trust policy asks for', async () => {
    aws.identities.get('dummy').may = ({ context }) => context['sts:ExternalId'] === 'tenant-7';
    await expect(awsClusterAccess({ eks: 'prod', roleArn: ROLE })).rejects.toThrow('give the externalId');
    const access = await awsClusterAccess({ eks: 'prod', roleArn: ROLE, externalId: 'tenant-7' });
    expect(verifyToken(tokenOf(await ask(access)), 'prod', aws.identities)).toBe(ROLE);
  });

  test("a token lasts no longer than the role's session", async () => {
    aws.roleLifeMs = 60_000;
    const { expiresAt } = await ask(await awsClusterAccess({ eks: 'prod', roleArn: ROLE }));
    expect(expiresAt).toBeLessThanOrEqual(Date.now() + 60_000);
  });
});

describe('secret', () => {
  test('is read again after a 401, and only then', async () => {
    aws.secrets.sim = kubeconfigText({ url, token: 'old' });
    const access = await awsClusterAccess({ secret: 'sim' });
    aws.secrets.sim = kubeconfigText({ url, token: 'new' });
    expect(tokenOf(await ask(access))).toBe('old');
    expect(tokenOf(await ask(access, true))).toBe('new');
  });

  test("is read by a partial ARN that looks like a full one, but never from another account's namesake", async () => {
    aws.secrets['kube-config'] = kubeconfigText({ url, token: 'ours' });
    const partial = arn('secretsmanager', 'secret:kube-config', 'eu-west-1');
    expect(tokenOf(await ask(await awsClusterAccess({ secret: partial })))).toBe('ours');
    const foreign = partial.replace(/\d{12}/, '444455556666');
    await expect(awsClusterAccess({ secret: foreign })).rejects.toThrow('its full ARN');
  });

  test("never sends another server's token to this one", async () => {
    aws.secrets.sim = kubeconfigText({ url, token: 'old' });
    const access = await awsClusterAccess({ secret: 'sim' });
    aws.secrets.sim = kubeconfigText({ url: 'https://127.0.0.1:2', token: 'new' });
    await expect(ask(access, true)).rejects.toThrow('it now names another server');
  });

  const text = `\ufeff${kubeconfigText({ url, token: 'abc' }).replaceAll('\n', '\r\n')}`;
  test.each([
    ['text', text],
    ['UTF-8', Buffer.from(text)],
    ['UTF-16', Buffer.from(text, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(text, 'utf16le').swap16()],
  ])('is read with CRLF and a byte-order mark, stored as %s', async (_, stored) => {
    aws.secrets.sim = stored;
    expect(tokenOf(await ask(await awsClusterAccess({ secret: 'sim' })))).toBe('abc');
  });

  test('from "aws eks update-kubeconfig" needs no AWS CLI', async () => {
    const args = [
      '--region',
      'eu-west-1',
      'eks',
      'get-token',
      '--cluster-name',
      'prod',
      '--output',
      'json',
      '--role',
      ROLE,
    ];
    aws.secrets.sim = kubeconfigText({ url }, { user: { exec: { command: 'aws', args } } });
    vi.stubEnv('PATH', '');
    const credentials = await ask(await awsClusterAccess({ secret: 'sim' }));
    expect(verifyToken(tokenOf(credentials), 'prod', aws.identities)).toBe(ROLE);
  });

  test('with any other exec plugin fails at load, with the remedy', async () => {
    aws.secrets.sim = kubeconfigText({ url }, { user: { exec: { command: 'gke-gcloud-auth-plugin' } } });
    await expect(awsClusterAccess({ secret: 'sim' })).rejects.toThrow(/gke-gcloud-auth-plugin.*To fix it.*token/);
  });
});

test.each([
  [{ eks: 'nope' }, true, /^EKS cluster nope: AWS does not know it. To fix it, check the name and region/],
  [{ secret: 'nope' }, true, /^secret nope: AWS does not know it/],
  [{ eks: 'prod' }, false, /allow eks:DescribeCluster/],
  [{ eks: 'prod', roleArn: ROLE }, false, /role\/reader.*trust policy/],
  [{ secret: 'sim' }, false, /allow secretsmanager:GetSecretValue/],
])('names the remedy for %j (allowed: %s)', async (ref, allowed, message) => {
  aws.identities.get('dummy').may = () => allowed;
  const error = await awsClusterAccess(ref).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SyncError);
  expect(error.message).toMatch(message);
});

test('says so when no region is set', async () => {
  vi.stubEnv('AWS_REGION', undefined);
  vi.stubEnv('AWS_DEFAULT_REGION', undefined);
  await expect(awsClusterAccess({ eks: 'prod' })).rejects.toThrow('no AWS region is set. To fix it, set AWS_REGION');
});

test('an AWS endpoint that is down is an outage', async () => {
  await aws.stop();
  await expect(awsClusterAccess({ eks: 'prod' })).rejects.toBeInstanceOf(Outage);
});

test.each([
  ['aws', 'eks get-token --cluster-name=a', { AWS_PROFILE: 'p' }, { cluster: 'a', profile: 'p' }],
  ['C:\\bin\\aws.exe', 'eks get-token --cluster-name a --role-arn r', {}, { cluster: 'a', roleArn: 'r' }],
  ['aws', 'eks get-token --cluster-name a --endpoint-url x', {}, undefined],
  ['aws', 'eks get-token --cluster-name a', { AWS_CONFIG_FILE: 'x' }, undefined],
  ['aws-vault', 'exec p -- aws eks get-token --cluster-name a', {}, undefined],
])('stands in for "%s %s" only if it understands all of it', (command, args, env, login) => {
  expect(eksLoginOf({ command, args: args.split(' '), env })).toEqual(login);
});
