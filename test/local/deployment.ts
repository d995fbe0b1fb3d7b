import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Json } from './api.ts';
import { startLambda } from './lambda.ts';
import { tempDir } from './process.ts';
import { ROOT } from './root.ts';
import { startSecrets } from './secrets.ts';

export const DIST = join(ROOT, 'dist');

/** `npm run build` for some of its targets. */
export async function build(...targets: string[]) {
  await promisify(execFile)('npm', ['run', '--silent', 'build', '--', ...targets], { cwd: ROOT });
}

export interface DeploymentOptions {
  /** `schedule` and `syncs`, as in kube-syncer.yaml. */
  config: Json;
  table: { name: string; url: string };
  /** Kubeconfigs by name, for `{ secret: NAME }`. */
  secrets: Record<string, string>;
  /** Another version's build. */
  dist?: string;
}

/** The built dispatcher and worker behind a local Lambda endpoint, wired as the construct wires them. */
export async function deployLocally({ config, table, secrets, dist = DIST }: DeploymentOptions) {
  const configFile = join(tempDir('deployment'), 'config.json');
  writeFileSync(configFile, JSON.stringify(config));
  const secretsManager = await startSecrets(secrets);
  const env = {
    ...secretsManager.env,
    AWS_ENDPOINT_URL_DYNAMODB: table.url,
    KUBE_SYNCER_TABLE: table.name,
    KUBE_SYNCER_CONFIG: configFile,
  };
  const lambda = await startLambda({
    dispatcher: { bundle: join(dist, 'functions/dispatcher'), env: { ...env, KUBE_SYNCER_WORKER: 'worker' } },
    worker: { bundle: join(dist, 'functions/worker'), env },
  });
  return {
    ...lambda,
    workers: () => lambda.invocations.filter(({ name }) => name === 'worker'),
    async stop() {
      await lambda.stop();
      await secretsManager.stop();
    },
  };
}
