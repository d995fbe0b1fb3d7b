// The app that cdk.json starts. `cdk synth -c config=FILE` reads another file than kube-syncer.yaml.
import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { App, Stack } from 'aws-cdk-lib';
import { SyncError } from '../lib/base/errors.ts';
import { configError } from '../lib/config/problems.ts';
import type { ConfigInput } from '../lib/config/schema.ts';
import { stateTable, tableNameOf } from '../lib/config/state-place.ts';
import { readConfigFile } from '../lib/run/load-config.ts';
import { checkDeployable } from './deployable.ts';
import { KubeSyncer } from './kube-syncer.ts';

const EXAMPLE = fileURLToPath(new URL('example.yaml', import.meta.url));

function configPath(app: App): string {
  const chosen = app.node.tryGetContext('config');
  if (chosen !== undefined) return String(chosen);
  if (existsSync('kube-syncer.yaml')) return 'kube-syncer.yaml';
  console.error('There is no kube-syncer.yaml, so this is the stack of infra/example.yaml.');
  return EXAMPLE;
}

async function addStack(app: App): Promise<void> {
  const path = configPath(app);
  const file = await readConfigFile(path);
  const table = stateTable(file.config.state);
  if (!table) {
    const remedy = 'set "state: dynamodb://NAME"; the stack creates that table';
    throw configError([{ path: ['state'], cause: 'must name a table to be deployed', remedy }], file.locate);
  }
  const { syncs, schedule } = file.input as ConfigInput;
  // The construct checks this too, but cannot name the line.
  checkDeployable({ syncs, schedule }, file.locate);

  const tableName = tableNameOf(table);
  // An ARN says where the table is, and so where its stack goes.
  const [, , , region, account] = table.split(':');
  // Each table has its own stack, so that a second config, or the example, never replaces the first one's.
  const stack = new Stack(app, 'KubeSyncer', {
    env: { account, region },
    stackName: `KubeSyncer-${tableName.replace(/[^A-Za-z0-9]/g, '-')}`.slice(0, 128),
    description: 'kube-syncer: keeps target Kubernetes clusters in step with their sources',
  });
  const home = process.cwd();
  process.chdir(dirname(resolve(path)));
  try {
    new KubeSyncer(stack, 'Syncer', { syncs, schedule, tableName });
  } finally {
    process.chdir(home);
  }
}

try {
  const app = new App({ outdir: resolve(process.env.CDK_OUTDIR ?? 'cdk.out') });
  await addStack(app);
  app.synth();
} catch (error) {
  if (!(error instanceof SyncError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
