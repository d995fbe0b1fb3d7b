import { execFile } from 'node:child_process';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../../lib/kube/client.ts';
import type { Resource } from '../../../lib/kube/objects.ts';
import type { KeyPair } from '../../../lib/simulate/control-plane/certificates.ts';
import { forThisTest, serve, tempDir } from '../../local/index.ts';

export function resource(id: string, kind: string, extra: Partial<Resource> = {}): Resource {
  const [plural, ...group] = id.split('.');
  const names = { id, plural, group: group.join('.'), kind, singular: kind.toLowerCase(), shortNames: [] };
  return { ...names, version: 'v1', namespaced: true, verbs: [], subresources: [], ...extra };
}

export const configMaps = resource('configmaps', 'ConfigMap');
export const pods = resource('pods', 'Pod');
export const widgets = resource('widgets.example.com', 'Widget');
export const named = (name: string) => ({ namespace: 'default', name });

export function clientOf(access, options = {}) {
  const client = new KubeClient(access, { side: 'source', ...options });
  onTestFinished(() => client.close());
  return client;
}

export async function collect<T>(items: AsyncIterable<T> | Promise<AsyncIterable<T>>, into: T[] = []) {
  for await (const item of await items) into.push(item);
  return into;
}

/** An HTTP proxy that tunnels every CONNECT to the port that it names on loopback. `asked` has the addresses. */
export async function tunnellingProxy(tls?: KeyPair) {
  const proxy = await forThisTest(serve((_, response) => response.writeHead(405).end(), 0, tls));
  const asked: string[] = [];
  proxy.server.on('connect', ({ url }, near) => {
    asked.push(url);
    const far = connect(Number(url.split(':').at(-1)), '127.0.0.1');
    near.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(near, far, near, () => {});
  });
  return { url: proxy.url, asked };
}

/** Runs a script of the tests, with the code that it imports, in a process of its own. It prints its result as JSON. */
export async function runScript(script: URL, input: object, { node = process.execPath, descriptors = 0 } = {}) {
  const outfile = join(tempDir('script'), 'script.cjs');
  await build({ entryPoints: [fileURLToPath(script)], outfile, bundle: true, platform: 'node', logLevel: 'error' });
  const shell = `${descriptors ? `ulimit -n ${descriptors} && ` : ''}exec "$@"`;
  const running = promisify(execFile)('/bin/sh', ['-c', shell, 'sh', node, outfile, JSON.stringify(input)]);
  onTestFinished(() => void running.child.kill('SIGKILL'));
  return JSON.parse((await running).stdout);
}
