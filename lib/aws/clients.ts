import { messageOf, Outage, SyncError } from '../base/errors.ts';

type ClientOptions = { region?: string; timeoutMs?: number; attempts?: number };

/** Settings for any SDK client. The SDK's own would wait minutes for a silent connection. */
export function clientSettings({ region, timeoutMs = 5000, attempts = 3 }: ClientOptions = {}) {
  // This package supports Node 20, of which the SDK would warn in every command's output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  return {
    ...(region && { region }),
    maxAttempts: attempts,
    requestHandler: {
      connectionTimeout: Math.min(timeoutMs, 2000),
      requestTimeout: timeoutMs,
      // The request's timeout ends with the reply's headers; this one covers its body.
      socketTimeout: timeoutMs,
      throwOnRequestTimeout: true,
    },
  };
}

/** The region in an ARN; undefined for a plain name. */
export function regionOf(arn: string): string | undefined {
  return (arn.startsWith('arn:') && arn.split(':')[3]) || undefined;
}

export interface AwsCall {
  /** What was asked for, as a message names it. */
  object: string;
  /** The IAM action. */
  action: string;
  /** The remedy where AWS does not know the object. */
  ifMissing: string;
  /** The remedy where it is forbidden, if allowing the action is not all. */
  ifDenied?: string;
}

const BAD_CREDENTIALS =
  /^(CredentialsProviderError|TokenProviderError|UnrecognizedClient|InvalidClientTokenId|ExpiredToken)/;
const PASSING =
  /Throttl|ThroughputExceeded|RequestLimitExceeded|TooManyRequests|RequestTimeout|(Transaction|Write)Conflict/;

/** Sorts an SDK failure into one that the user must mend and one that may pass. */
export function awsFailure(error: unknown, { object, action, ifMissing, ifDenied }: AwsCall): SyncError | Outage {
  if (error instanceof SyncError || error instanceof Outage) return error;
  const { name = '', code } = error as Partial<NodeJS.ErrnoException>;
  const status = statusOf(error) ?? 0;
  // A connection that was refused at several addresses has no message.
  const cause = (messageOf(error) || code || name).replace(/\.$/, '');
  const mend = (remedy?: string, said = cause): SyncError => new SyncError({ object, cause: said, remedy });

  if (cause === 'Region is missing') return mend('set AWS_REGION', 'no AWS region is set');
  if (cause.startsWith('Region not accepted')) return mend('set AWS_REGION to a region, such as eu-west-1');
  if (BAD_CREDENTIALS.test(name))
    return mend('sign in to AWS, or set AWS_PROFILE', `AWS credentials are missing or refused (${cause})`);
  if (name.startsWith('AccessDenied')) return mend(ifDenied ?? `allow ${action} on it`);
  if (name.startsWith('ResourceNotFound')) return mend(ifMissing, 'AWS does not know it');
  if (status >= 400 && status < 500 && status !== 429 && !PASSING.test(name)) return mend();
  const advice = status === 0 ? '. If it lasts, check the region, and that AWS can be reached from here' : '';
  return new Outage(`${object}: ${action} failed (${cause})${advice}`);
}

export function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}
