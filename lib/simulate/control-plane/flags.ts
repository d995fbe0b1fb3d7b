// What every local control plane is started with, the tests' too.

/** Gives the path of a file in the control plane's folder. */
type PathOf = (name: string) => string;

/** Settings of the user's that would send a server to another cluster, or clash with its flags. */
const FOREIGN_SETTING = /^(KUBECONFIG$|KUBERNETES_|ETCD_)/;

export function serverEnv(): NodeJS.ProcessEnv {
  return {
    // Memory is cheaper than the processor time that Go spends collecting it.
    GOGC: '300',
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !FOREIGN_SETTING.test(name))),
    ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }),
  };
}

export function etcdFlags(path: PathOf, clientUrl: string, peerUrl: string): string[] {
  return [
    `--data-dir=${path('etcd')}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
    '--quota-backend-bytes=8000000000',
    '--election-timeout=500',
  ];
}

/** For the API server and the scheduler. */
export function servingFlags(path: PathOf, port: number | string): string[] {
  return [
    `--secure-port=${port}`,
    '--bind-address=127.0.0.1',
    `--tls-cert-file=${path('server.crt')}`,
    `--tls-private-key-file=${path('server.key')}`,
    `--client-ca-file=${path('ca.crt')}`,
  ];
}

export function apiServerFlags(path: PathOf, url: string, etcdUrl: string, serviceCidr: string): string[] {
  return [
    ...servingFlags(path, new URL(url).port),
    `--etcd-servers=${etcdUrl}`,
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--token-auth-file=${path('tokens.csv')}`,
    '--authorization-mode=RBAC',
    '--allow-privileged=true',
    `--service-account-key-file=${path('ca.key')}`,
    `--service-account-signing-key-file=${path('ca.key')}`,
    '--service-account-issuer=https://localhost',
    `--service-cluster-ip-range=${serviceCidr}`,
    // Renewing its own Lease would be a write that nobody asked for.
    '--feature-gates=APIServerIdentity=false',
    '--profiling=false',
  ];
}

/** All answer once an API server has started. It makes the objects for itself just after it reports ready. */
export const READY_PATHS = [
  '/readyz',
  '/api/v1/namespaces/default/services/kubernetes',
  '/api/v1/namespaces/kube-node-lease',
  '/api/v1/namespaces/kube-public',
  '/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication',
  '/api/v1/namespaces/kube-system/configmaps/kube-apiserver-legacy-service-account-token-tracking',
];
