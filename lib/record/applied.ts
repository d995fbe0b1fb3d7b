import { basename } from 'node:path';
import { canonicalBytes } from '../base/canonical.ts';
import type { PluginConfig } from '../config/selection-schema.ts';
import type { SyncConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';

// One config usually serves both `record` and `replay`. A transform that halves requests must not run in both.

/** The number rises when redaction covers more, so that a replay redacts an older recording again. */
const REDACTION = 'redact 2';

/** Without the key of an anonymised recording, a digest of a selection would let a reader test guesses at its names. */
const digest = (step: unknown, key?: string): string => shortHash(canonicalBytes(key ? [key, step] : step), 10);

/** Without the paths that differ from one machine to the next. */
const portable = ({ module, tls, ...plugin }: PluginConfig): unknown => ({
  ...plugin,
  module: module && basename(module),
});

export function appliedSteps(sync: SyncConfig, key?: string): string[] {
  return [
    { select: sync.select },
    ...sync.transforms,
    ...sync.plugins.map(portable),
    ...(sync.redact ? [REDACTION] : []),
  ].map((step) => digest(step, key));
}

/** What a recording that is not anonymised has been through, besides its selection. */
export function effectsOf(applied: string[]): { isRedacted: boolean; isTransformed: boolean } {
  const steps = applied.slice(1);
  const others = steps.filter((step) => ![digest('redact'), digest(REDACTION)].includes(step));
  return { isRedacted: others.length < steps.length, isTransformed: others.length > 0 };
}

export function withoutApplied(sync: SyncConfig, applied: string[], key?: string): SyncConfig {
  const isDue = (step: unknown): boolean => !applied.includes(digest(step, key));
  return {
    ...sync,
    select: isDue({ select: sync.select }) ? sync.select : {},
    transforms: sync.transforms.filter(isDue),
    plugins: sync.plugins.filter((plugin) => isDue(portable(plugin))),
    redact: sync.redact && isDue(REDACTION),
  };
}
