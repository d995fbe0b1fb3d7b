import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { onTestFinished, vi } from 'vitest';
import { parseJson, stringifyJson } from '../../../lib/base/json.ts';
import { forThisTest, freePort, serve, startDaemon, startLambda, tempDir } from '../../local/index.ts';

export const PROTO = resolve('lib/plugins/plugin.proto');
const EXAMPLES = resolve('docs/examples/plugins');
const ARN = 'arn:aws:lambda:eu-west-1:123456789012:function:teams';

function useLambdaAt(url) {
  vi.stubEnv('AWS_ENDPOINT_URL_LAMBDA', url);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { lambda: ARN };
}

/** Each starts the manual's example of its kind, and gives its entry in `plugins`. */
export const examples = {
  module: async () => ({ module: join(EXAMPLES, 'module/teams.ts') }),
  lambda: async () =>
    useLambdaAt((await forThisTest(startLambda({ teams: { bundle: join(EXAMPLES, 'lambda') } }))).url),
  async grpc() {
    const dir = tempDir('grpc');
    const grpc = `unix:${join(dir, 's')}`;
    const server = startDaemon(process.execPath, [join(EXAMPLES, 'grpc/server.mjs'), PROTO, grpc], join(dir, 'log'));
    onTestFinished(() => server.stop());
    await server.ready(() => server.log().includes('listening'));
    return { grpc };
  },
};

/** Answers a call of the wire protocol with a plugin object. `plugin.onBatch` may change or fail a whole answer. */
async function answer(plugin, hook, { settings, items }) {
  if (hook === 'describe') return { hooks: Object.keys(plugin), version: plugin.version };
  const resultFor = async ({ id, object }) => {
    try {
      const result = await plugin[hook](object, settings);
      if (hook === 'transform') return { id, object: result };
      return { id, ...(typeof result === 'boolean' ? { selected: result } : result) };
    } catch (error) {
      return { id, error: error.message };
    }
  };
  const results = await Promise.all(items.map(resultFor));
  return { results: plugin.onBatch?.(results, items) ?? results };
}

export async function serveGrpc(plugin, credentials = ServerCredentials.createInsecure(), port?) {
  const handler = (hook) => (call, reply) => {
    const { settingsJson = '{}', items = [] } = call.request;
    const parsed = items.map(({ id, objectJson }) => ({ id, object: parseJson(objectJson) }));
    const encode = ({ object, ...result }) => ({ ...result, objectJson: stringifyJson(object) });
    answer(plugin, hook, { settings: parseJson(settingsJson), items: parsed }).then(
      (body) => reply(null, { ...body, results: body.results?.map(encode) }),
      reply,
    );
  };
  const server = new Server();
  server.addService(loadSync(PROTO)['kubesyncer.plugin.v1.Plugin'], {
    Describe: handler('describe'),
    Select: handler('select'),
    Transform: handler('transform'),
  });
  const address = `127.0.0.1:${port ?? (await freePort())}`;
  await new Promise((bound) => server.bindAsync(address, credentials, bound));
  onTestFinished(() => server.forceShutdown());
  return { entry: { grpc: address }, stop: async () => server.forceShutdown() };
}

/** Each serves a plugin object from this process, as its kind. A remote one can be stopped and started again. */
export const hosts = {
  async module(plugin) {
    const module = join(tempDir('plugin'), 'plugin.mjs');
    vi.stubGlobal(module, plugin);
    writeFileSync(module, `export default globalThis[${JSON.stringify(module)}];`);
    return { entry: { module } };
  },
  async lambda(plugin) {
    const host = await forThisTest(
      serve(async (_, response, body) => {
        const event = parseJson(body.toString());
        await answer(plugin, event.hook, event).then(
          (result) => response.end(stringifyJson(result)),
          ({ message }) =>
            response
              .writeHead(200, { 'x-amz-function-error': 'Unhandled' })
              .end(stringifyJson({ errorMessage: message })),
        );
      }),
    );
    const start = () => once(host.server.listen(new URL(host.url).port, '127.0.0.1'), 'listening');
    return { entry: useLambdaAt(host.url), stop: host.stop, start };
  },
  async grpc(plugin) {
    const host = await serveGrpc(plugin);
    return { ...host, start: () => serveGrpc(plugin, undefined, host.entry.grpc.split(':')[1]) };
  },
};
