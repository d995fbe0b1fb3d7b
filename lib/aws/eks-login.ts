import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Credentials, CredentialsRequest } from '../kube/credentials/access.ts';
import { awsFailure, clientSettings } from './clients.ts';

export interface EksLogin {
  cluster: string;
  region?: string;
  roleArn?: string;
  externalId?: string;
  profile?: string;
}

export interface AwsIdentity {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

// EKS accepts a token for 15 minutes from its signing, whatever it says itself. One minute is left for clock skew.
const TOKEN_LIFE_MS = 14 * 60_000;

/** Signs in to one EKS cluster, as the caller or through a role. */
export class EksSession {
  readonly #login: EksLogin;
  readonly #sts: STSClient;
  #assumed?: AwsIdentity;

  constructor(login: EksLogin) {
    this.#login = login;
    this.#sts = new STSClient({ ...clientSettings({ region: login.region }), profile: login.profile });
  }

  /** The AWS credentials that stand behind the tokens. */
  async identity({ refused = false, signal }: Partial<CredentialsRequest> = {}): Promise<AwsIdentity> {
    const { roleArn } = this.#login;
    try {
      if (!roleArn) return await this.#sts.config.credentials({ forceRefresh: refused });
      const lasts = (this.#assumed?.expiration?.getTime() ?? 0) - Date.now();
      if (!this.#assumed || refused || lasts < TOKEN_LIFE_MS) this.#assumed = await this.#assume(roleArn, signal);
      return this.#assumed;
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** A presigned GetCallerIdentity URL, bound to the cluster's name, which EKS calls to learn who we are. */
  async token(request: CredentialsRequest): Promise<Credentials> {
    const credentials = await this.identity(request);
    const { config } = this.#sts;
    const region = await config.region().catch((error) => Promise.reject(this.#failure(error)));
    // EKS calls the URL itself, so it must be the public one even where our own calls go elsewhere.
    const { hostname } = config.endpointProvider({ Region: region, UseFIPS: await config.useFipsEndpoint() }).url;
    const signingDate = new Date();
    const { query } = await new SignatureV4({ service: 'sts', region, credentials, sha256: config.sha256 }).presign(
      {
        method: 'GET',
        protocol: 'https:',
        hostname,
        path: '/',
        query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
        headers: { host: hostname, 'x-k8s-aws-id': this.#login.cluster },
      },
      { expiresIn: 60, signingDate },
    );
    const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
    return {
      authorization: `Bearer k8s-aws-v1.${Buffer.from(url).toString('base64url')}`,
      expiresAt: Math.min(signingDate.getTime() + TOKEN_LIFE_MS, credentials.expiration?.getTime() ?? Infinity),
    };
  }

  async #assume(roleArn: string, abortSignal?: AbortSignal): Promise<AwsIdentity> {
    const { externalId } = this.#login;
    const command = new AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: 'kube-syncer', ExternalId: externalId });
    const { Credentials: role } = await this.#sts.send(command, { abortSignal }).finally(() => this.#sts.destroy());
    if (!role?.AccessKeyId || !role.SecretAccessKey) throw new Error('the reply holds no credentials');
    return {
      accessKeyId: role.AccessKeyId,
      secretAccessKey: role.SecretAccessKey,
      sessionToken: role.SessionToken,
      expiration: role.Expiration,
    };
  }

  #failure(error: unknown): Error {
    const { cluster, roleArn } = this.#login;
    return awsFailure(error, {
      object: `EKS cluster ${cluster}${roleArn ? `, role ${roleArn}` : ''}`,
      action: 'sts:AssumeRole',
      ifMissing: 'check roleArn',
      ifDenied:
        "allow sts:AssumeRole on the role, name the caller in the role's trust policy, and give the externalId that it asks for",
    });
  }
}
