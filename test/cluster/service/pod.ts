import { spawn, spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Unavailable } from '../../../lib/simulate/control-plane/cache.ts';
import { cliPath, type Json, type Plane, tempDir } from '../../local/index.ts';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const UNSHARE = ['--map-root-user', '--mount', '--uts'];
const ENTER = `set -e
  for folder in /etc /var/run; do mount -t tmpfs none $folder; cp -R "$FILES$folder/." $folder/; mount -o remount,ro $folder; done
  hostname "$POD"; cd "$FOLDER"; exec "$@"`;

/**
 * Does a kubelet's work for one replica of a Deployment: it runs the container's command with the Pod's volumes and
 * ServiceAccount token at their real paths, in a mount namespace of its own. Only the address to listen on is changed.
 */
export async function runPod(plane: Plane, { metadata: { namespace }, spec: { template } }: Json, name: string) {
  if (spawnSync('unshare', [...UNSHARE, 'true']).status !== 0) throw new Unavailable('it needs Linux user namespaces');
  const { containers, volumes, serviceAccountName } = template.spec;
  const [{ args, volumeMounts, workingDir }] = containers;
  const api = `/api/v1/namespaces/${namespace}`;
  const root = tempDir('pod');
  const write = (path: string, content: string | Buffer) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  };
  for (const { name, mountPath } of volumeMounts) {
    const { configMap, secret } = volumes.find((volume: Json) => volume.name === name);
    const { data } = await plane.get(
      configMap ? `${api}/configmaps/${configMap.name}` : `${api}/secrets/${secret.secretName}`,
    );
    for (const key of secret?.items.map(({ key }: Json) => key) ?? Object.keys(data))
      write(join(mountPath, key), Buffer.from(data[key], secret ? 'base64' : 'utf8'));
  }
  const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} };
  const { status } = await plane.request('POST', `${api}/serviceaccounts/${serviceAccountName}/token`, request);
  write(`${ACCOUNT}/token`, status.token);
  write(`${ACCOUNT}/ca.crt`, plane.ca as string);

  const { hostname, port } = new URL(plane.url);
  const env = {
    PATH: process.env.PATH,
    FILES: root,
    POD: name,
    FOLDER: workingDir,
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
  const onLoopback = args.map((word: string, i: number) => (args[i - 1] === '--listen' ? '127.0.0.1:0' : word));
  const child = spawn(
    'unshare',
    [...UNSHARE, 'sh', '-c', ENTER, 'sh', process.execPath, await cliPath(), ...onLoopback],
    { env, stdio: ['ignore', 'ignore', 'pipe'] },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  const pod = { child, stderr: '' };
  child.stderr.setEncoding('utf8').on('data', (text) => {
    pod.stderr += text;
  });
  return pod;
}
