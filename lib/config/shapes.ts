import { z } from 'zod';
import { DURATION, parseDuration } from './duration.ts';
import { readinessSchema } from './readiness-schema.ts';
import {
  matching,
  namespaceMapSchema,
  namespaceName,
  pluginSchema,
  selectSchema,
  transformSchema,
} from './selection-schema.ts';
import { stateNamespace, stateTable, tableNameOf } from './state-place.ts';

// What a config may hold, as it is written. The descriptions are what an editor shows.

const text = z.string().min(1);

const duration = z
  .string('must be a duration with its unit, such as 90s, 10m or 1h30m')
  .refine((value) => Boolean(parseDuration(value)), 'must be a duration above zero, such as 90s, 10m or 1h30m')
  .meta({ pattern: DURATION.source });

export const syncNameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/,
    'must be a valid label value: at most 63 letters, digits, "-", "_" or ".", with a letter or digit at each end',
  );

function isState(value: string): boolean {
  const namespace = stateNamespace(value);
  if (namespace) return namespaceName.safeParse(namespace).success;
  const isAddress = /^(arn:|dynamodb:|configmaps?:|[a-z][\w+.-]*:\/\/)/i.test(value);
  const table = stateTable(value) ?? '';
  return !isAddress || /^[\w.-]{3,255}$|\$\{Token\[/.test(tableNameOf(table));
}

export const stateSchema = text.refine(
  isState,
  'must be a folder, or dynamodb://TABLE with its ARN or a name of 3 to 255 letters, digits, "-", "_" or ".", ' +
    'or configmap://NAMESPACE with a valid namespace name',
);

const clusterKeys = {
  kubeconfig: text.optional().describe('The path of a kubeconfig file.'),
  context: text
    .optional()
    .describe("The kubeconfig's context, with `kubeconfig` or `secret`. Default: its current one."),
  eks: matching(/^[A-Za-z0-9][\w-]{0,99}$/, "an EKS cluster's name, not its ARN")
    .optional()
    .describe('The name of an EKS cluster, reached with AWS credentials.'),
  region: matching(/^[a-z]+(-[a-z]+)+-\d+$/, 'an AWS region, such as eu-west-1')
    .optional()
    .describe("The EKS cluster's region. Default: the caller's."),
  roleArn: matching(/^arn:[\w-]+:iam::\d{12}:role\/.+$/, "an IAM role's ARN")
    .optional()
    .describe('A role to assume for the EKS cluster, such as one in another account.'),
  externalId: matching(/^[\w+=,.@:/-]{2,1224}$/, 'an external ID: 2 to 1,224 letters, digits or any of _+=,.@:/-')
    .optional()
    .describe('The external ID that the trust policy of `roleArn` asks for.'),
  secret: text.optional().describe('The ARN of a Secrets Manager secret that holds a kubeconfig.'),
  inCluster: z
    .literal(true)
    .optional()
    .describe("The cluster that this process runs in, as its Pod's service account."),
};

const snapshotKeys = {
  file: text.optional().describe('A file or folder of Kubernetes objects, read as if it were a cluster.'),
  url: matching(/^https?:\/\/[^/\s]\S*$/i, 'an http:// or https:// address')
    .optional()
    .describe('The address of a file of Kubernetes objects, polled as if it were a cluster.'),
};

export const CLUSTER_FORMS = ['kubeconfig', 'eks', 'secret', 'inCluster'] as const;
export const SOURCE_FORMS = [...CLUSTER_FORMS, 'file', 'url'] as const;

const oneOf = (forms: readonly string[]) => ({ oneOf: forms.map((form) => ({ required: [form] })) });

const guard = z.strictObject({
  maxDeletes: z
    .int()
    .min(0)
    .optional()
    .describe('Deletes past this many within `per` are held. Default: any number; 50 in standby.'),
  per: duration.default('10m').describe('The period that `maxDeletes` counts over.'),
  protect: z
    .array(text)
    .optional()
    .describe('Resources whose every delete is held. Default: none; Namespaces, CRDs, claims and volumes in standby.'),
});

const redaction = z.strictObject({
  keepAnnotations: z.array(text).describe('More annotation keys to keep. * and ? are wildcards.'),
});

const requestLimits = z.strictObject({
  qps: z.number().positive().optional().describe('The most requests in a second. Default: no limit.'),
  concurrency: z
    .int()
    .min(1)
    .max(1000)
    .optional()
    .describe("The most requests at once. Default: as the server's latency allows."),
});

const pointer = z.string().regex(/^(\/([^~/]|~[01])*)+$/, 'must be a JSON Pointer, such as /spec/replicas');

const wave = z.strictObject({
  name: text.describe('Names it in `promote --wave` and in reports.'),
  namespaces: selectSchema.shape.namespaces.unwrap().describe("The source's namespaces. * and ? are wildcards."),
});

const failback = z.strictObject({
  of: syncNameSchema.describe('The sync that was promoted.'),
  since: z.iso
    .datetime({ offset: true, error: 'must be a time, such as 2025-03-01T09:30:00Z' })
    .meta({ pattern: undefined })
    .optional()
    .describe("When it was promoted. What the source had of its own before then never replaces the target's."),
});

export const syncSchema = z.strictObject({
  name: syncNameSchema.describe("Names the sync's state and labels its copies. A new name makes a new sync."),
  source: z
    .strictObject({ ...clusterKeys, ...snapshotKeys })
    .meta({ description: 'Where objects are read. Nothing is ever written to it.', ...oneOf(SOURCE_FORMS) }),
  target: z
    .strictObject(clusterKeys)
    .meta({ description: 'The cluster that gets the copies.', ...oneOf(CLUSTER_FORMS) }),
  profile: z
    .enum(['simulator', 'mirror', 'standby'])
    .default('simulator')
    .describe('What the copy is for: testing a scheduler, querying, or taking over.'),
  mode: z
    .enum(['continuous', 'catch-up'])
    .default('continuous')
    .describe('`continuous` always watches; `catch-up` drains the backlog on each tick of the schedule.'),
  window: duration.default('10m').describe('How long one worker runs before the next takes over.'),
  audit: duration.default('1h').describe('How often the bodies on both sides are compared.'),
  resources: z
    .array(text)
    .min(1)
    .default(['default'])
    .describe("What to copy: names as kubectl takes them, `*.GROUP`, or `default` for the profile's list."),
  placement: z
    .enum(['baseline', 'reschedule', 'keep'])
    .optional()
    .describe(
      "simulator only. The target's scheduler places Pods after the first list (`baseline`, the default), all (`reschedule`) or none (`keep`).",
    ),
  onConflict: z
    .enum(['park', 'skip', 'adopt'])
    .default('park')
    .describe('What to do where the target has an object of the same name that this sync did not make.'),
  guard: z
    .union([z.literal(false), guard], 'must be false, or a mapping with maxDeletes, per or protect')
    .optional()
    .describe('Holds deletes until they are approved. On by default in standby only; `false` turns it off.'),
  allowLiveTarget: z
    .boolean()
    .optional()
    .describe('simulator and mirror only. Accept a target with live kubelets, which will run the copied Pods.'),
  standby: z
    .strictObject({
      replicas: z
        .enum(['zero', 'source'])
        .default('zero')
        .describe('`zero` holds workloads until promotion; `source` runs them, for staging.'),
      live: z
        .array(text)
        .optional()
        .describe('Resources whose objects are created at once, instead of being shelved until promotion.'),
      owned: z
        .array(text)
        .optional()
        .describe('Resources whose objects are copied even where an operator owns them, such as `secrets`.'),
      publishDns: z
        .boolean()
        .optional()
        .describe('Let external-dns in the target publish names before promotion, as for staging.'),
      waves: z
        .array(wave)
        .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'must have a different name each')
        .optional()
        .describe('The order in which namespaces are promoted. Those that no wave names come last.'),
      failback: failback
        .optional()
        .describe('Makes it the reverse of a promoted sync. `kube-syncer failback` writes it.'),
    })
    .optional()
    .describe('Settings of the standby profile.'),
  readiness: readinessSchema(duration).optional().describe('standby only. How `kube-syncer readiness` judges it.'),
  keepFields: z
    .record(text, z.array(pointer))
    .default({})
    .describe('For each resource, JSON Pointers to fields that the target owns. `*` stands for every item or key.'),
  limits: z
    .strictObject({
      source: requestLimits.default({}).describe('Limits on requests to the source.'),
      target: requestLimits.default({}).describe('Limits on requests to the target.'),
    })
    .prefault({})
    .describe('Ask less of a shared API server.'),
  select: selectSchema.prefault({}).describe('Which objects are copied. Default: all.'),
  namespaceMap: namespaceMapSchema.prefault({}).describe("The target's name for a source namespace."),
  transforms: z.array(transformSchema).default([]).describe('Changes made to the copies, in order.'),
  redact: z
    .union([z.boolean(), redaction], 'must be true, false, or a mapping with keepAnnotations')
    .optional()
    .describe('Remove the values that may hold credentials. Default: true for simulator and recordings, else false.'),
  plugins: z.array(pluginSchema).default([]).describe('Your own code that selects or transforms objects.'),
  record: z
    .strictObject({
      s3: matching(/^s3:\/\/[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](\/.*)?$/, 's3://BUCKET or s3://BUCKET/PREFIX')
        .optional()
        .describe('Where the segments go: s3://BUCKET/PREFIX.'),
      folder: text.optional().describe('Where the segments go, instead of S3: a folder of their own.'),
      keep: duration.optional().describe('How far back any time stays restorable, such as 30d. Default: for ever.'),
      snapshotEvery: duration
        .optional()
        .describe('The time between full snapshots, from which reading starts. Default: 1h, or keep if that is less.'),
      kmsKey: text.optional().describe("The ARN of a KMS key that encrypts what goes to S3. Default: the bucket's."),
    })
    .optional()
    .describe('Keep a recording of the source while syncing.'),
});

export const configSchema = z.strictObject({
  $schema: text.optional().describe('Where an editor finds this schema.'),
  version: z
    .literal(1, 'must be 1, the only format that this release of kube-syncer reads')
    .optional()
    .describe("The file's format."),
  state: stateSchema
    .default('.kube-syncer')
    .describe(
      'Where leases and checkpoints are kept: a folder, dynamodb://TABLE, or configmap://NAMESPACE in the target.',
    ),
  schedule: duration.default('1m').describe('How often the deployed dispatcher looks for syncs that are due.'),
  syncs: z.array(syncSchema).min(1).describe('Each keeps one target in step with one source.'),
});

export const JSON_SCHEMA_FILE = 'kube-syncer.schema.json';

/** The config's schema for editors, in the draft that all of them read. */
export function jsonSchemaText(): string {
  const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
  return `${JSON.stringify({ title: 'kube-syncer config', ...schema }, undefined, 2)}\n`;
}
