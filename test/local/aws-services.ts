import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { arn, type Call } from '../cluster/aws/template.ts';
import { type Json, sendJson, serve } from './index.ts';

interface Handled extends Call {
  /** Returns JSON, XML as text, or another server's reply. */
  answer(): Json;
}

export interface Identity {
  /** Who the key belongs to. */
  name: string;
  secret: string;
  sessionToken?: string;
  expiresAt?: number;
  /** Absent: anything. */
  may?(call: Call): boolean;
}

class Refused extends Error {}

export type Services = Awaited<ReturnType<typeof startServices>>;

/** The AWS APIs that the product calls, behind one loopback endpoint that knows who calls and what IAM would check. */
export async function startServices() {
  const state = {
    identities: new Map<string, Identity>([['dummy', { name: 'developer', secret: 'dummy' }]]),
    calls: [] as (Call & { caller: string; allowed: boolean })[],
    secrets: {} as Record<string, string | Buffer>,
    clusters: {} as Record<string, { url: string; ca: string }>,
    events: [] as Json[],
    objects: new Map<string, Buffer>(),
    upstream: { dynamodb: '', lambda: '' },
    roleLifeMs: 3_600_000,
  };

  const found = (thing: Json) => {
    if (thing === undefined) throw new Refused('ResourceNotFoundException');
    return thing;
  };

  /** A region's endpoint knows only that region's resources. */
  const inRegion = (resource: string, region: string) => found(resource.split(':')[3] === region || undefined);

  function route(
    { url = '', method, headers }: IncomingMessage,
    body: Buffer,
    service: string,
    region: string,
  ): Handled {
    const path = decodeURIComponent(url.split('?')[0]);
    const operation = String(headers['x-amz-target']).split('.')[1];
    const input = operation ? JSON.parse(body.toString()) : {};
    const forward = (sent = body) => {
      const { host, connection, 'content-length': length, ...rest } = headers as Json;
      return fetch(state.upstream[service] + url, { method, headers: rest, body: sent });
    };
    const action = `${service}:${operation}`;
    switch (service) {
      case 'dynamodb': {
        const context = { 'dynamodb:LeadingKeys': (input.Key ?? input.Item).key.S };
        // dynalite knows a table only by its name.
        const TableName = input.TableName.split('/').at(-1);
        const resource = input.TableName.startsWith('arn:')
          ? input.TableName
          : arn(service, `table/${TableName}`, region);
        const answer = () => {
          inRegion(resource, region);
          return forward(Buffer.from(JSON.stringify({ ...input, TableName })));
        };
        return { action, resource, context, answer };
      }
      case 'lambda': {
        const name = path.split('/')[3];
        const resource = name.startsWith('arn:') ? name : arn(service, `function:${name}`);
        return { action: 'lambda:InvokeFunction', resource, answer: () => inRegion(resource, region) && forward() };
      }
      case 'secretsmanager': {
        const id = input.SecretId;
        const ARN = id.startsWith('arn:') ? id : arn(service, `secret:${id}-AbCdEf`, region);
        const answer = () => {
          const value = found(state.secrets[id]);
          return { ARN, [typeof value === 'string' ? 'SecretString' : 'SecretBinary']: value.toString('base64') };
        };
        return { action, resource: ARN, answer };
      }
      case 'events': {
        const [entry] = input.Entries;
        const answer = () => {
          inRegion(entry.EventBusName, region);
          state.events.push({ ...entry, Detail: JSON.parse(entry.Detail) });
          return { FailedEntryCount: 0, Entries: [{ EventId: randomUUID() }] };
        };
        return { action, resource: entry.EventBusName, context: { 'events:source': entry.Source }, answer };
      }
      case 'eks': {
        const name = path.split('/')[2];
        const answer = () => {
          const { url: endpoint, ca } = found(state.clusters[name]);
          return { cluster: { name, endpoint, certificateAuthority: { data: Buffer.from(ca).toString('base64') } } };
        };
        return { action: 'eks:DescribeCluster', resource: arn(service, `cluster/${name}`, region), answer };
      }
      case 'sts': {
        const form = new URLSearchParams(body.toString());
        const role = String(form.get('RoleArn'));
        const context = { 'sts:ExternalId': form.get('ExternalId') ?? '' };
        return { action: `sts:${form.get('Action')}`, resource: role, context, answer: () => assume(role) };
      }
      case 's3':
        return s3(method, path.slice(1).replace(/\/$/, ''), new URLSearchParams(url.split('?')[1]), body);
      default:
        throw new Error(`${service} is not served here`);
    }
  }

  function s3(method: string | undefined, name: string, query: URLSearchParams, body: Buffer): Handled {
    const resource = `arn:aws:s3:::${name}`;
    if (method === 'PUT')
      return { action: 's3:PutObject', resource, answer: () => state.objects.set(name, body) && '' };
    if (name.includes('/')) {
      const missing = () => new Response('<Error><Code>NoSuchKey</Code></Error>', { status: 404 });
      const answer = () => (state.objects.has(name) ? new Response(state.objects.get(name)) : missing());
      return { action: 's3:GetObject', resource, answer };
    }
    const contents = [...state.objects]
      .map(([path, { length }]) => [path.slice(name.length + 1), length] as const)
      .filter(([key]) => key > (query.get('start-after') ?? ''))
      .map(([key, size]) => `<Contents><Key>${key}</Key><Size>${size}</Size></Contents>`);
    return {
      action: 's3:ListBucket',
      resource,
      answer: () => `<ListBucketResult>${contents.join('')}</ListBucketResult>`,
    };
  }

  function assume(role: string) {
    const [key, secret, sessionToken] = [`ASIA${state.identities.size}`, randomUUID(), `${randomUUID()}+/=`];
    const expiresAt = Date.now() + state.roleLifeMs;
    state.identities.set(key, { name: role, secret, sessionToken, expiresAt });
    return `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>${key}</AccessKeyId>
      <SecretAccessKey>${secret}</SecretAccessKey><SessionToken>${sessionToken}</SessionToken>
      <Expiration>${new Date(expiresAt).toISOString()}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`;
  }

  const server = await serve(async (request, response, body) => {
    const [key, , region, service] = String(/Credential=([^,]+)/.exec(request.headers.authorization ?? '')?.[1]).split(
      '/',
    );
    const caller = state.identities.get(key) as Identity;
    const { answer, ...call } = route(request, body, service, region);
    const allowed = caller.may?.(call) ?? true;
    state.calls.push({ ...call, caller: caller.name, allowed });
    try {
      if (!allowed) throw new Refused('AccessDeniedException');
      const reply = await answer();
      if (typeof reply === 'string') return response.end(reply);
      if (!(reply instanceof Response)) return sendJson(response, 200, reply);
      const headers = [...reply.headers].filter(([name]) => /^(x-amz|content-type)/.test(name));
      response.writeHead(reply.status, Object.fromEntries(headers)).end(Buffer.from(await reply.arrayBuffer()));
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      const [type, message] = [error.message, `${caller.name} cannot ${call.action} on ${call.resource}`];
      if (service !== 'sts') return sendJson(response, 400, { __type: type, message }, { 'x-amzn-errortype': type });
      response
        .writeHead(403)
        .end(`<ErrorResponse><Error><Code>AccessDenied</Code><Message>${message}</Message></Error></ErrorResponse>`);
    }
  });
  return Object.assign(state, server);
}
