import type { V1ServiceSpec } from '@kubernetes/client-node';
import { Refusal } from '../../base/errors.ts';
import { isJsonObject, type JsonObject, stringifyJson, tryParseJson } from '../../base/json.ts';
import { PREFIX } from '../../copy/stamp.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { annotate, dropAnnotations, takeAnnotation } from '../common/metadata.ts';
import type { Hold } from '../types.ts';

// An external-dns in the target would point production's names at a standby that serves nothing.

/** What the controller annotations said in the source. */
const DNS_CONTROLLER = `${PREFIX}dns-controller`;
const DNS_ENDPOINTS = `${PREFIX}dns-endpoints`;
/** external-dns passes over an object that names another controller. It reads the second key since v0.22. */
const CONTROLLER_KEYS = ['external-dns.alpha.kubernetes.io/controller', 'external-dns.kubernetes.io/controller'];
const HELD = `${PREFIX}standby`;
const PUBLISHED = 'DNS names';

function takeJson(live: KubeObject, key: string): unknown {
  const note = takeAnnotation(live, key);
  const value = note && tryParseJson(note);
  if (note === undefined || typeof value === 'object') return value;
  throw new Refusal(`its annotation ${key} is not JSON; correct it in the target`);
}

function unpublished(mayBePublished: (copy: KubeObject) => boolean = () => true): Hold {
  return {
    apply(copy) {
      if (!mayBePublished(copy)) return;
      const written = Object.entries(copy.metadata.annotations ?? {}).filter(([key]) => CONTROLLER_KEYS.includes(key));
      if (written.length > 0) annotate(copy, DNS_CONTROLLER, JSON.stringify(Object.fromEntries(written)));
      for (const key of CONTROLLER_KEYS) annotate(copy, key, HELD);
    },
    release(live) {
      const held = CONTROLLER_KEYS.filter((key) => live.metadata.annotations?.[key] === HELD);
      const written = takeJson(live, DNS_CONTROLLER);
      dropAnnotations(live, ...held);
      for (const key of held) if (isJsonObject(written) && key in written) annotate(live, key, String(written[key]));
      return held.length > 0 ? PUBLISHED : undefined;
    },
  };
}

/** external-dns reads no such annotation on a DNSEndpoint. */
const noEndpoints: Hold = {
  apply(copy) {
    const spec = copy.spec as JsonObject | undefined;
    if (!spec?.endpoints) return;
    annotate(copy, DNS_ENDPOINTS, stringifyJson(spec.endpoints));
    delete spec.endpoints;
  },
  release(live) {
    const endpoints = takeJson(live, DNS_ENDPOINTS);
    if (!endpoints) return undefined;
    live.spec = { ...(live.spec as JsonObject), endpoints };
    return PUBLISHED;
  },
};

/** A load balancer can get a name from a template. Any other Service must ask for one. */
const asksForName = ({ metadata, spec }: KubeObject): boolean =>
  (spec as V1ServiceSpec | undefined)?.type === 'LoadBalancer' ||
  Object.keys(metadata.annotations ?? {}).some((key) => key.startsWith('external-dns.'));

const ROUTES = [
  'ingresses.networking.k8s.io',
  ...['http', 'grpc', 'tls', 'tcp', 'udp'].map((protocol) => `${protocol}routes.gateway.networking.k8s.io`),
  'gateways.networking.istio.io',
  'virtualservices.networking.istio.io',
  'httpproxies.projectcontour.io',
  'routes.route.openshift.io',
  'routegroups.zalando.org',
];

export const DNS_HOLDS: ReadonlyMap<string, Hold[]> = new Map([
  ['services', [unpublished(asksForName)]],
  ['dnsendpoints.externaldns.k8s.io', [noEndpoints]],
  ...ROUTES.map((id): [string, Hold[]] => [id, [unpublished()]]),
]);
