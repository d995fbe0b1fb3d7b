import { onTestFailed } from 'vitest';
import { type Services, startServices } from '../../local/aws-services.ts';
import { eventually, forThisTest, type Json, runCli, serve, startLambda, startTable } from '../../local/index.ts';
import type { Synthesised } from '../../unit/infra/synth.ts';
import { evaluate, type Grant, grantsOf } from './template.ts';

export type Deployed = Awaited<ReturnType<typeof deploy>>;

/** Stands up, for the running test, what a template describes: its table, and its functions under their own roles. */
export async function deploy(assembly: Synthesised, options: { node?: string; services?: Services } = {}) {
  const { value, nameOf, arnOf } = evaluate(assembly);
  const services = options.services ?? (await forThisTest(startServices()));
  const dynalite = await forThisTest(startTable('unused'));
  const [{ id, KeySchema, AttributeDefinitions, BillingMode }] = assembly.all('AWS::DynamoDB::Table');
  const TableName = nameOf(id);
  const table = (action: string, input: Json = {}) => dynalite.call(action, { TableName, ...input });
  await table('CreateTable', { KeySchema, AttributeDefinitions, BillingMode });
  await eventually(async () => (await table('DescribeTable')).Table.TableStatus === 'ACTIVE');
  for (const secret of assembly.all('AWS::SecretsManager::Secret')) {
    services.secrets[arnOf(secret.id)] = value(secret.SecretString);
  }

  const grants: Record<string, Grant[]> = {};
  const functions = {};
  for (const name of ['Dispatcher', 'Worker']) {
    const { id, Role, Environment, Timeout, MemorySize, Handler } = assembly.functionOf(name);
    if (Handler !== 'index.handler') throw new Error(`the local runtime cannot call ${Handler}`);
    grants[name] = grantsOf(assembly, Role['Fn::GetAtt'][0]);
    const may = (call) => {
      const allowing = grants[name].filter((grant) => grant.allows(call));
      for (const grant of allowing) grant.used = true;
      return allowing.length > 0;
    };
    services.identities.set(name, { name, secret: `${name}-secret`, may });
    functions[id] = {
      bundle: assembly.folderOf(name),
      node: options.node,
      timeoutMs: Timeout * 1000,
      memoryMb: MemorySize,
      env: {
        AWS_ACCESS_KEY_ID: name,
        AWS_SECRET_ACCESS_KEY: `${name}-secret`,
        AWS_ENDPOINT_URL: services.url,
        AWS_ENDPOINT_URL_LAMBDA: services.url,
        ...value(Environment.Variables),
      },
    };
  }
  const lambda = await forThisTest(startLambda(functions));
  onTestFailed(() => {
    const said = lambda.invocations.flatMap(({ logs }) => logs.filter((line) => !/"_aws"|"level":"INFO"/.test(line)));
    console.error(said.slice(-20).join('\n'));
  });
  services.upstream = { dynamodb: dynalite.url, lambda: lambda.url };

  const [dispatcher, worker] = [assembly.functionOf('Dispatcher').id, assembly.functionOf('Worker').id];
  const [{ Target }] = assembly.all('AWS::Scheduler::Schedule');
  const lines = (): Json[] =>
    lambda.invocations.flatMap(({ logs }) =>
      logs.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line)),
    );
  const tick = (event: Json = JSON.parse(Target.Input)) => lambda.invoke(Target.Arn['Fn::GetAtt'][0], event).done;
  return {
    services,
    lambda,
    grants,
    dispatcher,
    worker,
    table,
    tableName: TableName,
    /** Runs the command line against this table. */
    async operate(sync: string, ...command: string[]) {
      const args = [...command, '--sync', sync, '--state', `dynamodb://${TableName}`];
      const { code, stderr } = await runCli(args, { env: { AWS_ENDPOINT_URL: services.url } });
      if (code !== 0) throw new Error(`${command[0]} exited ${code}: ${stderr}`);
    },
    tick,
    /** Deploys another template's code and environment. Invocations under way go on with the old. */
    update(next: Synthesised) {
      for (const name of ['Dispatcher', 'Worker']) {
        const { id, Environment } = next.functionOf(name);
        const env = { ...functions[id].env, ...evaluate(next).value(Environment.Variables) };
        functions[id] = { ...functions[id], bundle: next.folderOf(name), env };
      }
    },
    /** A tick, and then the end of every worker. Returns the last worker's outcome. */
    async round(event?: Json) {
      const { error } = await tick(event);
      if (error) throw new Error(error.errorMessage);
      await lambda.idle();
      return lambda.invocations.findLast(({ name }) => name === worker)?.outcome as Json;
    },
    workers: () => lambda.invocations.filter(({ name }) => name === worker),
    /** From now on the dispatcher's orders are collected, and start no local worker. */
    async interceptWorkers() {
      const orders: Json[] = [];
      const taking = serve((_, response, body) => {
        orders.push(JSON.parse(body.toString()));
        response.writeHead(202).end();
      });
      services.upstream.lambda = (await forThisTest(taking)).url;
      return orders;
    },
    lines,
    /** Each value that was logged in the embedded metric format, as CloudWatch would read it. */
    metrics: () =>
      lines().flatMap((line) =>
        (line._aws?.CloudWatchMetrics ?? []).flatMap(({ Namespace, Dimensions, Metrics }) =>
          Dimensions.flatMap((names) =>
            Metrics.flatMap(({ Name }) =>
              [line[Name]].flat().map((value) => ({
                namespace: Namespace,
                name: Name,
                dimensions: Object.fromEntries(names.map((each) => [each, line[each]])),
                value,
              })),
            ),
          ),
        ),
      ),
  };
}
