import { resolve } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import { parseLabelSelector } from '../kube/label-selector.ts';

// These schemas convert nothing, so what they return can be stored and parsed again.

/** Adds the error that `parse` throws as the value's problem. */
function parsedBy(parse: (text: string) => unknown) {
  return z.string().superRefine((text, context) => {
    try {
      parse(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
    }
  });
}

function exactlyOne(keys: readonly string[]) {
  return (value: Record<string, unknown>, context: z.RefinementCtx): void => {
    const given = keys.filter((key) => value[key] !== undefined);
    if (given.length === 1) return;
    const found = given.length > 0 ? `, but has ${given.join(' and ')}` : '';
    context.addIssue({ code: 'custom', message: `needs exactly one of ${keys.join(', ')}${found}` });
  };
}

/** The construct's props may hold a CDK token, which becomes its value only at deployment. */
export const matching = (pattern: RegExp, expected: string) =>
  z.string().refine((value) => pattern.test(value) || value.includes('${Token['), `must be ${expected}`);

const text = z.string().min(1, 'must not be empty');
export const namespaceName = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be a valid namespace name');
const namespaceGlob = z
  .string()
  .regex(/^[-a-z0-9*?]{1,63}$/, 'must be a namespace name, in which * stands for any text and ? for one character');
const expression = text.max(4096, 'must be at most 4096 characters long');
const pointer = z
  .string()
  .regex(/^\/([^~]|~[01])*$/, 'must be a JSON Pointer such as /spec/replicas, with ~1 for a / and ~0 for a ~ in a key');
const anyValue = z.unknown().refine((value) => value !== undefined, 'is required');
const duration = 'must be a duration in ms or s, such as 500ms or 10s';
const percentage = 'must be a percentage from "0%" to "100%", such as "10%" or "0.5%"';

const selectors = {
  namespaces: z
    .array(namespaceGlob)
    .min(1, 'must name a namespace; leave it out to mean all')
    .optional()
    .describe('Only these namespaces. * and ? are wildcards. Default: all.'),
  excludeNamespaces: z.array(namespaceGlob).optional().describe('Never these namespaces. * and ? are wildcards.'),
  labels: parsedBy(parseLabelSelector).optional().describe('A label selector, as kubectl -l takes it.'),
  where: expression.optional().describe('A CEL condition on `object`.'),
};

const sampling = {
  sample: z
    .string(percentage)
    .regex(/^(100(\.0+)?|\d{1,2}(\.\d+)?)%$/, percentage)
    .optional()
    .describe('The share of workloads to copy, such as "10%".'),
  seed: z.union([z.string(), z.int()]).optional().describe('Another seed draws another sample.'),
};

export const selectSchema = z
  .strictObject({
    ...selectors,
    ...sampling,
    resources: z
      .record(text, z.strictObject({ ...selectors, ...sampling }))
      .optional()
      .describe('Selectors for single resources, named as kubectl takes them. Each key overrides the one above.'),
  })
  .describe('Which objects are copied. Default: all.');

export const namespaceMapSchema = z
  .record(namespaceName, namespaceName)
  .superRefine((map, context) => {
    const sources = new Map<string, string>();
    for (const [from, to] of Object.entries(map)) {
      const other = sources.get(to);
      if (other) context.addIssue({ code: 'custom', path: [from], message: `${other} is mapped to ${to} as well` });
      else sources.set(to, from);
    }
  })
  .describe("The target's name for each source namespace that is renamed.");

const matchSchema = z
  .strictObject({
    resources: z.array(text).min(1).optional().describe('Resources, named as kubectl takes them.'),
    names: z.array(text.max(253)).min(1).optional().describe('Object names. * and ? are wildcards.'),
    ...selectors,
  })
  .describe('The objects that it applies to. Default: all.');

export const patchOperationSchema = z.discriminatedUnion('op', [
  z.strictObject({ op: z.enum(['add', 'replace', 'test']), path: pointer, value: anyValue }),
  z.strictObject({ op: z.literal('remove'), path: pointer }),
  z.strictObject({ op: z.enum(['move', 'copy']), from: pointer, path: pointer }),
]);

const registry = z
  .string()
  .regex(/^[\w[][\w.:/[\]-]*$/, 'must be a registry with an optional path, such as registry.example.com/team')
  .refine((value) => !value.includes('://') && !value.endsWith('/'), 'must have no scheme and no final /');

const actions = {
  jsonPatch: z.array(patchOperationSchema).min(1).optional().describe('A JSON Patch (RFC 6902).'),
  mergePatch: z.record(z.string(), z.unknown()).optional().describe('A JSON merge patch (RFC 7386).'),
  set: z
    .strictObject({
      path: pointer.describe('A JSON Pointer to the field. * stands for every item or key.'),
      expression: expression.describe('CEL on `object` and `self`, the present value. null removes the field.'),
    })
    .optional()
    .describe('Sets a field to a computed value.'),
  imageRegistry: z
    .record(z.union([z.literal('*'), registry]), registry)
    .optional()
    .describe('The new registry for each registry or image prefix. "*" stands for any other registry.'),
  storageClass: z
    .record(text, text)
    .optional()
    .describe('The new name for each storage class. "*" stands for any other class.'),
  schedulerName: text.optional().describe('The scheduler of every Pod and Pod template.'),
};

export const transformSchema = z
  .strictObject({
    name: text.optional().describe('Names it in messages and in `explain`.'),
    match: matchSchema.optional(),
    ...actions,
  })
  .superRefine(exactlyOne(Object.keys(actions)))
  .describe('One change to the objects that match.');

const tlsSchema = z
  .strictObject({
    ca: text.optional().describe("A PEM file with the server's authority. Default: the public authorities."),
    cert: text.optional().describe('A PEM file with a client certificate.'),
    key: text.optional().describe("A PEM file with the client certificate's key."),
    serverName: text.optional().describe("The name in the server's certificate, where it is not the address."),
  })
  .refine(({ cert, key }) => (cert === undefined) === (key === undefined), 'needs cert and key together');

export const pluginSchema = z
  .strictObject({
    name: text.optional().describe('Names it in messages and in `explain`.'),
    module: text.optional().describe('The path of a TypeScript or JavaScript module.'),
    lambda: matching(/^arn:[\w-]+:lambda:[\w-]+:\d{12}:function:[\w-]+(:[\w$.-]+)?$/, "a Lambda function's ARN")
      .optional()
      .describe('The ARN of a Lambda function, with an optional version or alias.'),
    grpc: matching(
      /^(unix:.+|([\w.-]+|\[[\da-fA-F:.]+\]):([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))$/,
      'HOST:PORT or unix:PATH',
    )
      .optional()
      .describe('The address of a gRPC service: HOST:PORT or unix:PATH.'),
    tls: z
      .union([z.boolean(), tlsSchema])
      .optional()
      .describe('For grpc. Default: on, but for loopback and unix sockets.'),
    settings: z.record(z.string(), z.unknown()).optional().describe('Handed to the plugin, which validates them.'),
    match: matchSchema.optional(),
    timeout: z
      .string(duration)
      .regex(/^[1-9]\d{0,4}(ms|s)$/, duration)
      .optional()
      .describe('The deadline of one call. Default: 10s.'),
    batchSize: z.int().min(1).max(1000).optional().describe('The most objects in one call. Default: 100.'),
  })
  .superRefine(exactlyOne(['module', 'lambda', 'grpc']))
  .refine(({ tls, grpc }) => tls === undefined || grpc !== undefined, { path: ['tls'], error: 'is only for grpc' })
  .describe('Your own code, which selects or transforms objects.');

export type SelectConfig = z.infer<typeof selectSchema>;
export type MatchConfig = z.infer<typeof matchSchema>;
export type PatchOperation = z.infer<typeof patchOperationSchema>;
export type TransformConfig = z.infer<typeof transformSchema>;
export type PluginConfig = z.infer<typeof pluginSchema>;

/** Makes a plugin's module, socket and certificate paths absolute. */
export function resolvePluginPaths(plugin: PluginConfig, baseDir: string): PluginConfig {
  const resolved = { ...plugin };
  if (plugin.module) resolved.module = resolve(baseDir, plugin.module);
  if (plugin.grpc?.startsWith('unix:')) resolved.grpc = `unix:${resolve(baseDir, plugin.grpc.slice('unix:'.length))}`;
  if (typeof plugin.tls === 'object') {
    const tls = { ...plugin.tls };
    for (const file of ['ca', 'cert', 'key'] as const) if (tls[file]) tls[file] = resolve(baseDir, tls[file]);
    resolved.tls = tls;
  }
  return resolved;
}
