import { isIPv6 } from 'node:net';
import { dirname, join, resolve } from 'node:path';
// The package's entry point and its KubeConfig class load every generated API, which takes longer than a cold start.
import { type Cluster, newClusters, newUsers, type User } from '@kubernetes/client-node/dist/config_types.js';
import { SyncError } from '../../base/errors.ts';
import { isJsonObject, type JsonObject } from '../../base/json.ts';
import { authorizationOf, basicAuthorization, parseUrl } from '../../base/url.ts';
import { isLoopback, parseProxyUrl } from '../proxy.ts';
import type { ClusterAccess, Credentials, CredentialsRequest } from './access.ts';
import { type ExecEntry, runExecPlugin } from './exec-plugin.ts';
import {
  type ChosenContext,
  chooseContext,
  type Entry,
  parseKubeconfig,
  readKubeconfig,
  readSmallFile,
} from './kubeconfig-file.ts';

type Fetch = (request: CredentialsRequest) => Promise<Credentials>;

export interface KubeconfigOptions {
  /** Names the kubeconfig in messages. */
  origin: string;
  context?: string;
  /** Offered each exec entry first. It returns what stands in for the plugin, or undefined to decline. */
  serveExec?: (entry: ExecEntry) => Promise<Fetch | undefined> | Fetch | undefined;
  execTimeoutMs?: number;
}

const EXEC_TIMEOUT_MS = 30_000;
/** A projected token is replaced on disk well before it expires. */
const TOKEN_FILE_MS = 60_000;
const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** `path` may be a list, as KUBECONFIG is. After a 401 it is read again, so that credentials which were replaced in it take effect. */
export async function accessFromKubeconfigFile(
  path: string,
  context?: string,
  options: Pick<KubeconfigOptions, 'serveExec' | 'execTimeoutMs'> = {},
): Promise<ClusterAccess & { context: string }> {
  const settings = { ...options, origin: `kubeconfig ${path}` };
  const load = async (name: string | undefined): Promise<ChosenContext> =>
    chooseContext(await readKubeconfig(path), name);
  const chosen = await load(context);
  const first = { ...(await accessTo(chosen, settings)), context: chosen.name };
  if (!first.credentials) return first;
  let latest: ClusterAccess = first;
  const credentials: Fetch = async (request) => {
    if (request.refused) {
      // It may be half written. Then the credentials in hand are all there is.
      const fresh = await load(chosen.name)
        .then((again) => accessTo(again, settings))
        .catch(() => undefined);
      // Another cluster's credentials must not be sent to this one.
      if (fresh?.endpoint === first.endpoint) latest = fresh;
    }
    return { ca: latest.ca, ...(await latest.credentials?.(request)) };
  };
  return { ...first, credentials };
}

/** The text must stand alone: files and exec plugins are refused. */
export async function accessFromKubeconfigText(text: string, options: KubeconfigOptions): Promise<ClusterAccess> {
  return accessTo(chooseContext(parseKubeconfig(text, options.origin), options.context), options);
}

export async function inClusterAccess(env = process.env, folder = SERVICE_ACCOUNT): Promise<ClusterAccess> {
  const origin = 'inCluster';
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host) {
    const cause = 'this is not a Pod: KUBERNETES_SERVICE_HOST is not set';
    const remedy = 'run the command in the Pod, as with "kubectl exec", or give a kubeconfig instead';
    throw new SyncError({ object: origin, cause, remedy });
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const file = join(folder, 'token');
  const cluster = { fields: { server, 'certificate-authority': 'ca.crt' }, file };
  return accessTo({ name: origin, cluster, user: { fields: { tokenFile: file }, file } }, { origin });
}

async function accessTo(chosen: ChosenContext, options: KubeconfigOptions): Promise<ClusterAccess> {
  const [cluster] = newClusters([{ name: chosen.name, cluster: chosen.cluster.fields }]) as [Cluster];
  // To kubectl, a bare HOST:PORT is plain HTTP. Beside TLS settings, that cannot be what was meant.
  const scheme = cluster.caData || cluster.caFile || cluster.skipTLSVerify ? 'https' : 'http';
  const server = parseUrl(cluster.server.includes('://') ? cluster.server : `${scheme}://${cluster.server}`);
  if (!server || !/^https?:$/.test(server.protocol)) {
    throw problem(options, `the server of context "${chosen.name}" is not an address`, 'write it as https://HOST:PORT');
  }
  if (cluster.proxyUrl && !parseProxyUrl(cluster.proxyUrl)) {
    throw problem(options, 'its proxy-url is not valid', 'give an http, https or socks5 URL');
  }
  const access: ClusterAccess = {
    endpoint: server.origin + server.pathname.replace(/\/+$/, ''),
    proxyUrl: cluster.proxyUrl || undefined,
    headers: impersonation(chosen.user.fields, options),
  };
  if (server.protocol === 'https:') {
    access.ca = await readPem(chosen.cluster, 'certificate-authority', options);
    access.serverName = cluster.tlsServerName || undefined;
    access.skipTlsVerify = cluster.skipTLSVerify;
  }
  // The user's credentials never cross a network in the clear; kubectl too leaves them out.
  const isPrivate = server.protocol === 'https:' || (isLoopback(server) && !access.proxyUrl);
  const credentials = isPrivate ? await credentialsOf(chosen, access, options) : undefined;
  // As in kubectl, a login in the server's address wins over the user's token.
  const authorization = authorizationOf(server);
  if (!authorization) return { ...access, credentials };
  return { ...access, credentials: async (request) => ({ ...(await credentials?.(request)), authorization }) };
}

async function credentialsOf(
  chosen: ChosenContext,
  access: ClusterAccess,
  options: KubeconfigOptions,
): Promise<Fetch | undefined> {
  const entry = chosen.user;
  // The library would read `token-file` here, once, and whether or not files are allowed.
  const [user] = newUsers([{ name: chosen.name, user: { ...entry.fields, 'token-file': undefined } }]) as [User];
  const tokenKey = entry.fields.tokenFile || user.token ? 'tokenFile' : 'token-file';
  const halfAPair = (): SyncError =>
    problem(options, 'it has only one of client-certificate and client-key', 'give both');
  const read = async (): Promise<Credentials> => {
    const cert = await readPem(entry, 'client-certificate', options);
    const key = cert && (await readPem(entry, 'client-key', options));
    if (cert && !key) throw halfAPair();
    if (entry.fields[tokenKey]) {
      // As in kubectl, the file wins, and a token beside it serves while the file is missing or empty.
      const reading = readNamedFile(entry, tokenKey, options);
      const token = user.token ? (await reading.catch(() => '')).trim() || user.token : await reading;
      return { cert, key, authorization: bearer(token, options), expiresAt: Date.now() + TOKEN_FILE_MS };
    }
    if (user.token) return { cert, key, authorization: bearer(user.token, options) };
    if (user.username) return { cert, key, authorization: basicAuthorization(user.username, user.password ?? '') };
    const providerGivesToken = user.authProvider && (user.authProvider.name === 'oidc' || !(cert || user.exec));
    return { cert, key, authorization: providerGivesToken ? providerToken(user, options) : undefined };
  };
  // Read now, so that a missing file is reported at load.
  const { authorization, cert } = await read();
  if (user.authProvider) access.ifRefused = 'run any kubectl command with this context, which renews its id-token';
  // As in kubectl, a token or certificate that is written out wins over a plugin.
  if (authorization || cert) return read;
  if (user.exec) return execCredentials(execEntry(chosen, access, options), entry, options);
  if (await readPem(entry, 'client-key', options)) throw halfAPair();
  return undefined;
}

function execEntry(chosen: ChosenContext, access: ClusterAccess, options: KubeconfigOptions): ExecEntry {
  const exec: JsonObject = isJsonObject(chosen.user.fields.exec) ? chosen.user.fields.exec : {};
  if (!exec.command || typeof exec.command !== 'string')
    throw problem(options, 'its exec entry has no command', 'add one');
  const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
  const extensions = list(chosen.cluster.fields.extensions).filter(isJsonObject);
  const cluster = {
    server: access.endpoint,
    'tls-server-name': access.serverName,
    'insecure-skip-tls-verify': access.skipTlsVerify,
    'certificate-authority-data': access.ca && Buffer.from(access.ca).toString('base64'),
    'proxy-url': access.proxyUrl,
    config: extensions.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
  return {
    command: exec.command,
    args: list(exec.args).map(String),
    env: Object.fromEntries(
      list(exec.env)
        .filter(isJsonObject)
        .map(({ name, value }) => [name, String(value ?? '')]),
    ),
    apiVersion: String(exec.apiVersion ?? 'client.authentication.k8s.io/v1'),
    installHint: typeof exec.installHint === 'string' ? exec.installHint : undefined,
    cluster: exec.provideClusterInfo === true ? cluster : undefined,
  };
}

async function execCredentials(entry: ExecEntry, { file }: Entry, options: KubeconfigOptions): Promise<Fetch> {
  const { origin, execTimeoutMs: timeoutMs = EXEC_TIMEOUT_MS } = options;
  const served = await options.serveExec?.(entry);
  if (served) return served;
  if (file === undefined) {
    const remedy = "give it a ServiceAccount's token or a client certificate, or use { eks: NAME } for an EKS cluster";
    throw problem(options, `it needs the exec plugin "${entry.command}", which cannot be run from here`, remedy);
  }
  const command = /[\\/]/.test(entry.command) ? resolve(dirname(file), entry.command) : entry.command;
  return ({ signal }) => runExecPlugin({ ...entry, command }, { origin, timeoutMs, signal });
}

/** kubectl has dropped every provider but `oidc`. Refreshing here would spend the token that kubectl has on file. */
function providerToken({ authProvider }: User, options: KubeconfigOptions): string {
  const token: unknown = authProvider.name === 'oidc' && authProvider.config?.['id-token'];
  if (typeof token === 'string') return bearer(token, options);
  const remedy = "use the provider's exec plugin, such as kubelogin or gke-gcloud-auth-plugin";
  throw problem(options, `its auth-provider "${authProvider.name}" gives no token`, remedy);
}

function impersonation(user: JsonObject, options: KubeconfigOptions): ClusterAccess['headers'] {
  if (!user.as) {
    const stray = ['as-uid', 'as-groups', 'as-user-extra'].find((key) => Object.keys(user[key] ?? {}).length > 0);
    // Going on would act with the user's own rights, which the key was meant to narrow.
    if (stray) throw problem(options, `it has "${stray}" without "as"`, 'name the user to impersonate in "as"');
    return undefined;
  }
  const values = (value: unknown): string[] => [value].flat().map(String);
  const headers: Record<string, string | string[]> = { 'impersonate-user': String(user.as) };
  if (user['as-uid']) headers['impersonate-uid'] = String(user['as-uid']);
  if (user['as-groups']) headers['impersonate-group'] = values(user['as-groups']);
  for (const [key, value] of Object.entries(user['as-user-extra'] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values(value);
  }
  return headers;
}

function bearer(text: string, options: KubeconfigOptions): string {
  const token = text.trim();
  if (/^[\x20-\x7e]+$/.test(token)) return `Bearer ${token}`;
  throw problem(options, 'its token is empty, or holds a line break or another stray character', 'copy it again');
}

async function readPem(entry: Entry, key: string, options: KubeconfigOptions): Promise<string | undefined> {
  const [data, file] = [entry.fields[`${key}-data`], entry.fields[key]];
  if (!data && !file) return undefined;
  const pem = data ? Buffer.from(String(data), 'base64').toString() : await readNamedFile(entry, key, options);
  if (/-----BEGIN [\s\S]+-----END /.test(pem)) return pem;
  throw problem(
    options,
    data ? `its ${key}-data is not PEM in base64` : `its ${key} ${file} is not PEM`,
    'export it again',
  );
}

async function readNamedFile(entry: Entry, key: string, options: KubeconfigOptions): Promise<string> {
  const path = String(entry.fields[key]);
  // A key pasted where its path belongs must not be quoted.
  if (/^(LS0tLS1CRUdJTi|-----BEGIN|eyJ)|\n/.test(path)) {
    throw problem(
      options,
      `its ${key} holds data where a path belongs`,
      `use ${key === 'tokenFile' ? 'token' : `${key}-data`}`,
    );
  }
  if (entry.file === undefined) {
    const remedy = 'embed its contents, as "kubectl config view --minify --flatten" does';
    throw problem(options, `its ${key} names a file, which cannot be read from here`, remedy);
  }
  const file = resolve(dirname(entry.file), path);
  return readSmallFile(file, options.origin, `its ${key} ${file}`);
}

function problem({ origin }: KubeconfigOptions, cause: string, remedy: string): SyncError {
  return new SyncError({ object: origin, cause, remedy });
}
