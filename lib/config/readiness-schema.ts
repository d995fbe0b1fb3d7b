import { z } from 'zod';

const glob = z.string().min(1);

const acceptance = z.strictObject({
  resource: glob.describe('The resource as the finding names it, or `sync`. * and ? are wildcards.'),
  key: glob.optional().describe('The object, as `namespace/name`. * and ? are wildcards. Default: any.'),
  cause: glob.optional().describe("Words that the finding's cause contains. Default: any cause."),
});

export type Acceptance = z.output<typeof acceptance>;

export const readinessSchema = (duration: z.ZodString) =>
  z.strictObject({
    accept: z.array(acceptance).default([]).describe('Findings to silence.'),
    growsOnDemand: z
      .boolean()
      .default(false)
      .describe('The target adds Nodes when Pods wait, so those that it has now need not hold them.'),
    maxStaleness: duration
      .optional()
      .describe('A standby that is further behind is not ready. Default: 5m, or three ticks in catch-up mode.'),
    atAudit: z.boolean().default(true).describe('Whether a running standby checks itself at each audit.'),
  });
