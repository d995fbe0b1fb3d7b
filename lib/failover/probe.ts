import { causeOf } from '../apply/failures.ts';
import type { Clock } from '../base/clock.ts';
import { Refusal } from '../base/errors.ts';
import type { JsonObject } from '../base/json.ts';
import { HELPER_PREFIX, PREFIX, tagOf } from '../copy/stamp.ts';
import { ApiError, type Cluster, unlessCode } from '../kube/api.ts';
import { apiVersionOf, type KubeObject, type Resource } from '../kube/objects.ts';
import { IGNORE, NAMESPACE_RESOURCE } from '../kube/well-known.ts';

// Only the API server knows whether it can reach a webhook and trusts its certificate. So it is given the webhook under
// a rule that matches nothing but one dry run, and that dry run is made.

const PROBE_LABEL = `${PREFIX}probe`;
const LOAD_POLL_MS = 50;
const LOAD_POLLS = 200;

/** How the API server words a call that did not reach the webhook. Any other error may be about the probe's kind. */
const NOT_REACHED = [
  'could not get REST client', // Its caBundle cannot be read.
  'Post "', // There was no reply.
  // A proxy in front of it answered: 404, 502, 503, 504.
  'the server could not find the requested resource',
  'an error on the server .*bad gateway',
  'the server is currently unable to handle the request',
  'the server was unable to return a response',
];
const UNREACHED = new RegExp(
  `failed calling webhook "[^"]*": (?:failed to call webhook: )?((?:${NOT_REACHED.join('|')}).*)`,
  'i',
);

export interface ProbeTools {
  target: Cluster;
  clock: Clock;
}

/** Why the target's API server cannot call one of `webhooks`, of a configuration of `resource`. Undefined if it can. */
export async function whyUnreachable(
  { target, clock }: ProbeTools,
  resource: Resource,
  of: string,
  webhooks: JsonObject[],
): Promise<string | undefined> {
  const name = `${HELPER_PREFIX}probe-${tagOf(`${resource.id} ${of}`)}`;
  const run = tagOf(`${name} ${clock.now()}`);
  // A webhook that is sure to fail, without a connection, shows when the server has loaded the configuration.
  const loaded = { clientConfig: { service: { namespace: 'default', name } }, admissionReviewVersions: ['v1'] };
  const hookName = (index: number): string => `${index}.${run}.probe.kube-syncer`;
  const probes = [loaded, ...webhooks].map(({ clientConfig, admissionReviewVersions }, index) => ({
    name: hookName(index),
    clientConfig,
    admissionReviewVersions,
    sideEffects: 'None',
    failurePolicy: 'Fail',
    timeoutSeconds: 5,
    objectSelector: { matchLabels: { [PROBE_LABEL]: hookName(index) } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: [NAMESPACE_RESOURCE.plural] }],
  }));

  /** The server's error about this probe's webhook, if it had one. */
  const call = async (index: number): Promise<string | undefined> => {
    const metadata = { name, labels: { [PROBE_LABEL]: hookName(index) } };
    try {
      await target.create(
        NAMESPACE_RESOURCE,
        { apiVersion: 'v1', kind: NAMESPACE_RESOURCE.kind, metadata },
        { dryRun: true },
      );
      return undefined;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.message.includes(hookName(index))) return error.message;
      // A mutating webhook is called first, so a later stage of admission may be what refused the Namespace.
      if (index > 0) return undefined;
      if (error.status.code === 401) throw error;
      refusal = causeOf(error);
      return undefined;
    }
  };
  let refusal: string | undefined;
  const remove = () => unlessCode(target.delete(resource, { name }, { preconditions: {} }), 404);

  const metadata = { name, annotations: { [IGNORE]: 'true' } };
  const configuration: KubeObject = {
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    metadata,
    webhooks: probes,
  };
  // A run that was cut short may have left one.
  await remove();
  await target.create(resource, configuration);
  try {
    for (let polls = 0; !(await call(0)); polls++) {
      if (polls === LOAD_POLLS)
        throw new Refusal(`its backend could not be tried: ${refusal ?? 'no webhook was called'}`);
      await clock.sleep(LOAD_POLL_MS);
    }
    for (const [index, { name: hook }] of webhooks.entries()) {
      const [, cause] = UNREACHED.exec((await call(index + 1)) ?? '') ?? [];
      if (cause) return `the API server cannot call ${hook}: ${cause.replace(/ \(\d+ \w+\)$/, '')}`;
    }
    return undefined;
  } finally {
    await remove();
  }
}
