import { createHash, createHmac } from 'node:crypto';
import type { Identity } from '../../local/aws-services.ts';
import { sendJson, serve, writeKubeconfig } from '../../local/index.ts';

const PARAMETERS =
  /^(Action|Version|X-Amz-(Algorithm|Credential|Date|Expires|Security-Token|Signature|SignedHeaders))$/;

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const hmac = (key: string | Buffer, text: string) => createHmac('sha256', key).update(text).digest();

function demand(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Error(what);
}

/** What EKS and STS check of a token between them, with Signature Version 4 worked out without the SDK. */
export function verifyToken(token: string, cluster: string, identities: Map<string, Identity>, now = Date.now()) {
  demand(/^k8s-aws-v1\.[\w-]+$/.test(token), 'malformed');
  const url = new URL(Buffer.from(token.slice('k8s-aws-v1.'.length), 'base64url').toString());
  const { 'X-Amz-Signature': signature, ...query } = Object.fromEntries(url.searchParams);
  const [key, ...scope] = query['X-Amz-Credential'].split('/');
  demand(url.origin === `https://sts.${scope[1]}.amazonaws.com` && scope[2] === 'sts', 'not STS');
  demand(
    query.Action === 'GetCallerIdentity' && Object.keys(query).every((name) => PARAMETERS.test(name)),
    'parameters',
  );
  demand(query['X-Amz-SignedHeaders'] === 'host;x-k8s-aws-id', 'not bound to a cluster');

  const identity = identities.get(key);
  demand(identity && identity.sessionToken === query['X-Amz-Security-Token'], 'unknown key');
  const signedAt = Date.parse(query['X-Amz-Date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
  demand(Number(query['X-Amz-Expires']) <= 900, 'parameters');
  demand(now < Math.min(signedAt + 15 * 60_000, identity.expiresAt ?? Infinity), 'expired');

  const sorted = Object.keys(query)
    .sort()
    .map((name) => `${name}=${encodeURIComponent(query[name])}`);
  const headers = `host:${url.host}\nx-k8s-aws-id:${cluster}\n`;
  const request = ['GET', url.pathname, sorted.join('&'), headers, 'host;x-k8s-aws-id', sha256('')].join('\n');
  const toSign = ['AWS4-HMAC-SHA256', query['X-Amz-Date'], scope.join('/'), sha256(request)].join('\n');
  const signingKey = scope.reduce<string | Buffer>(hmac, `AWS4${identity.secret}`);
  demand(hmac(signingKey, toSign).toString('hex') === signature, 'wrong signature');
  return identity.name;
}

/**
 * A TokenReview webhook for one cluster. `flags` make a real API server ask it, and remember no answer for long.
 * `groups` stands for the access entries; anyone else is an administrator.
 */
export async function startTokenWebhook(cluster: string, identities: Map<string, Identity>, groups = {}) {
  const accepted = new Map<string, string>();
  const refused: string[] = [];
  const { url, stop } = await serve((_, response, body) => {
    const review = JSON.parse(body.toString());
    let status: object = { authenticated: false };
    try {
      const username = verifyToken(review.spec.token, cluster, identities);
      accepted.set(review.spec.token, username);
      status = { authenticated: true, user: { username, groups: groups[username] ?? ['system:masters'] } };
    } catch (error) {
      refused.push((error as Error).message);
    }
    sendJson(response, 200, { apiVersion: review.apiVersion, kind: review.kind, status });
  });
  const flags = [
    `--authentication-token-webhook-config-file=${writeKubeconfig({ url })}`,
    '--authentication-token-webhook-cache-ttl=1s',
  ];
  return { flags, accepted, refused, stop };
}
