import {
  GetSecretValueCommand,
  type GetSecretValueResponse,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import { SyncError } from '../base/errors.ts';
import { decodeText } from '../base/text.ts';
import type { ClusterAccess } from '../kube/credentials/access.ts';
import { accessFromKubeconfigText } from '../kube/credentials/kubeconfig.ts';
import { awsFailure, clientSettings, regionOf } from './clients.ts';
import { eksExecCredentials } from './eks-exec.ts';

/** A secret's present value as text, whether it was stored as a string or as a file's bytes. */
export async function readSecret(id: string, abortSignal?: AbortSignal): Promise<string> {
  const client = new SecretsManagerClient(clientSettings({ region: regionOf(id) }));
  const get = (SecretId: string) => client.send(new GetSecretValueCommand({ SecretId }), { abortSignal });
  try {
    const secret = await get(id).catch((error: Error) => getByName(id, get, error));
    return decodeText(secret.SecretBinary ?? Buffer.from(secret.SecretString ?? ''));
  } catch (error) {
    throw awsFailure(error, {
      object: `secret ${id}`,
      action: 'secretsmanager:GetSecretValue',
      ifMissing: 'give its name or its full ARN, and check that it has a value',
      ifDenied: 'allow secretsmanager:GetSecretValue on it, and kms:Decrypt if it has a customer key',
    });
  } finally {
    client.destroy();
  }
}

/**
 * A full ARN ends in a hyphen and six random characters, so AWS mistakes the partial ARN of `kube-config` for the full
 * one of `kube`. Such a secret can be read by its name.
 */
async function getByName(
  arn: string,
  get: (id: string) => Promise<GetSecretValueResponse>,
  failure: Error,
): Promise<GetSecretValueResponse> {
  const name = /^arn:.*:secret:(.+-[^-]{6})$/.exec(arn)?.[1];
  if (!name || !/^(AccessDenied|ResourceNotFound)/.test(failure.name)) throw failure;
  const secret = await get(name).catch(() => undefined);
  // A name is looked up in the caller's account, which may have a namesake of another account's secret.
  if (!secret?.ARN?.startsWith(`${arn}-`)) throw failure;
  return secret;
}

/** Reaches a cluster by a kubeconfig in Secrets Manager. After a 401 it is read again, so it may be rotated. */
export async function secretAccess({ secret, context }: { secret: string; context?: string }): Promise<ClusterAccess> {
  const origin = `kubeconfig in secret ${secret}`;
  const load = async (signal?: AbortSignal): Promise<ClusterAccess> =>
    accessFromKubeconfigText(await readSecret(secret, signal), { origin, context, serveExec: eksExecCredentials });
  const first = await load();
  let latest = first;
  return {
    ...first,
    credentials: async (request) => {
      if (request.refused) {
        const fresh = await load(request.signal);
        // Another cluster's credentials must not be sent to this one.
        if (fresh.endpoint !== first.endpoint) {
          throw new SyncError({ object: origin, cause: 'it now names another server', remedy: 'start the sync again' });
        }
        latest = fresh;
      }
      return { ca: latest.ca, ...(await latest.credentials?.(request)) };
    },
  };
}
