import { randomUUID } from 'node:crypto';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { KubeSyncer } from '../../../infra/index.ts';
import { cacheDir, installOnce } from '../../../lib/simulate/control-plane/cache.ts';
import {
  condaTool,
  DUMMY_AWS_ENV,
  differences,
  eventually,
  forThisTest,
  type Json,
  kubeconfigText,
  type LocalFunction,
  namespaceForPods,
  node,
  pod,
  sendJson,
  serve,
  startDaemon,
  startPlane,
  tempDir,
} from '../../local/index.ts';
import { buildFunctions, run, synth } from '../../unit/infra/synth.ts';
import { deploy } from './deploy.ts';

const CLIENT = 'aws-lambda-ric@4.0.2';

/** It compiles its own curl, which needs cmake, make and a C++ compiler on this machine. */
async function installClient() {
  const bin = await condaTool(['nodejs=24', 'autoconf', 'automake', 'libtool']);
  const folder = join(cacheDir(), CLIENT);
  const env = {
    ...process.env,
    PATH: `${bin}:${process.env.PATH}`,
    npm_config_nodedir: dirname(bin),
    CPATH: join(bin, '../include'),
  };
  await installOnce(folder, () => run('npm', ['install', '--prefix', folder, CLIENT], { env, maxBuffer: 2 ** 26 }));
  return { node: join(bin, 'node'), client: join(folder, 'node_modules/aws-lambda-ric/index.mjs') };
}

/** Serves Lambda's runtime API to the client, and returns a way to invoke the function behind it. */
async function underClient({ node, client }, { bundle, env, timeoutMs = 0 }: LocalFunction) {
  const events: Json[] = [];
  const replies: Json[] = [];
  const api = await serve(async ({ url = '' }, response, body) => {
    if (!url.endsWith('/next')) {
      replies.push({ [String(url.split('/').at(-1))]: JSON.parse(body.toString()) });
      return sendJson(response, 202, {});
    }
    await eventually(() => events.length > 0 || response.destroyed, { timeoutMs: 120_000 });
    sendJson(response, 200, events.shift(), {
      'lambda-runtime-aws-request-id': randomUUID(),
      'lambda-runtime-deadline-ms': Date.now() + timeoutMs,
      'lambda-runtime-invoked-function-arn': 'arn:aws:lambda:us-east-1:111122223333:function:local',
    });
  }).then(forThisTest);
  await forThisTest(
    startDaemon(node, [client, 'index.handler'], join(tempDir(), 'log'), {
      ...DUMMY_AWS_ENV,
      ...env,
      AWS_LAMBDA_RUNTIME_API: new URL(api.url).host,
      AWS_LAMBDA_FUNCTION_NAME: 'local',
      AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: '512',
      AWS_LAMBDA_LOG_GROUP_NAME: 'local',
      AWS_LAMBDA_LOG_STREAM_NAME: 'local',
      LAMBDA_TASK_ROOT: bundle,
      _HANDLER: 'index.handler',
    }),
  );
  return async (event: Json) => {
    events.push(event);
    await eventually(() => replies.length > 0);
    return replies.shift();
  };
}

describe.runIf(process.env.KUBE_SYNCER_SOAK)("under AWS's own runtime client", () => {
  test('the bundles sync, resume and report a failure', { timeout: 900_000 }, async () => {
    const [runtime] = await Promise.all([installClient(), buildFunctions()]);
    const [source, target] = await Promise.all([forThisTest(startPlane()), forThisTest(startPlane())]);
    const sync = {
      name: 'main',
      source: { secret: 'source' },
      target: { secret: 'target' },
      mode: 'catch-up' as const,
    };
    const aws = await deploy(synth((stack) => new KubeSyncer(stack, 'Syncer', { syncs: [sync] })));
    aws.services.secrets = { source: kubeconfigText(source), target: kubeconfigText(target) };
    const orders = await aws.interceptWorkers();
    const dispatcher = await underClient(runtime, aws.lambda.functions[aws.dispatcher]);
    const worker = await underClient(runtime, aws.lambda.functions[aws.worker]);
    await source.createNode(node('n1'));
    await source.createAll(namespaceForPods('shop'));

    for (const name of ['first', 'second']) {
      await source.create(pod(`shop/${name}`, { spec: { nodeName: 'n1' } }));
      expect(await dispatcher({})).toEqual({ response: { started: ['main'] } });
      expect(await worker(orders.pop())).toMatchObject({ response: { ended: 'caught-up' } });
      expect(await differences(source, target)).toEqual([]);
    }
    expect(await worker({ sync: 'nope' })).toMatchObject({ error: { errorType: 'SyncError' } });
  });
});
