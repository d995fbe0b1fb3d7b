import { invertMap } from '../base/collections.ts';
import { SyncError } from '../base/errors.ts';
import { isLiteral, matchesAny } from '../base/glob.ts';
import type { SyncInput } from '../config/schema.ts';
import type { MatchConfig, SelectConfig, TransformConfig } from '../config/selection-schema.ts';
import { isCluster, type SyncConfig } from '../config/types.ts';
import { admitsNamespace } from '../rules/selectors.ts';

/** A part of the forward sync that the reverse one does not undo. */
export interface NotInverted {
  /** Its place in the forward sync, such as `transforms[2] (handles)`. */
  rule: string;
  cause: string;
}

export interface ReverseOptions {
  /** The forward sync as it was written. */
  written: SyncInput;
  name: string;
  /** When the first part of it was promoted, if that is known. */
  since: number | undefined;
}

const LONGEST_NAME = 63;

/** `west-to-east` for `east-to-west`. A name that was promoted once can never sync to that cluster again. */
export function reverseName({ name, standby }: SyncConfig, others: string[]): string {
  const [, stem = name, round = '1'] = /^(.+?)(?:-(\d{1,3}))?$/.exec(name) ?? [];
  const [, from, to] = /^(.+)-to-(.+)$/.exec(standby.failback ? stem : name) ?? [];
  const base = (from ? `${to}-to-${from}` : `${name}-back`).slice(0, LONGEST_NAME - 4).replace(/[^a-z0-9]+$/i, '');
  const isTaken = (each: string): boolean => [name, standby.failback?.of, ...others].includes(each);
  for (let count = standby.failback ? Number(round) : 1; ; count++) {
    const candidate = count > 1 ? `${base}-${count}` : base;
    if (!isTaken(candidate)) return candidate;
  }
}

/** The sync that makes the old cluster a standby of the one that `forward` has filled. */
export function reverseSync(forward: SyncConfig, { written, name, since }: ReverseOptions) {
  const refuse = (cause: string, remedy?: string) => new SyncError({ object: `sync ${forward.name}`, cause, remedy });
  if (forward.profile !== 'standby')
    throw refuse(`its profile is ${forward.profile}, and only a standby can fail back`);
  if (!isCluster(forward.source)) throw refuse('its source is a file, so there is no cluster to go back to');
  if (forward.redact) {
    const remedy = 'put the real values into the new cluster, take "redact" out of the config, and run this again';
    throw refuse("its copies are redacted, and going back would overwrite the old cluster's real values", remedy);
  }
  const notInverted: NotInverted[] = [];
  const names = new NamespaceNames(forward, notInverted);
  const transforms = forward.transforms.flatMap((transform, index) => {
    const rule = `transforms[${index}]${transform.name ? ` (${transform.name})` : ''}`;
    const inverse = invertTransform(transform);
    if (typeof inverse === 'string') notInverted.push({ rule, cause: inverse });
    else return [{ ...inverse, match: transform.match && names.inMatch(transform.match, `${rule}.match`) }];
    return [];
  });
  const plugins = forward.plugins.map((plugin, index) => {
    const rule = `plugins[${index}]${plugin.name ? ` (${plugin.name})` : ''}`;
    notInverted.push({ rule, cause: 'it is kept, since it may select objects, and what it changes is not undone' });
    return { ...plugin, match: plugin.match && names.inMatch(plugin.match, `${rule}.match`) };
  });
  const select = names.inSelect(forward.select);
  // These were never copied, so the old cluster's are not leftovers, and the new cluster's are not for it.
  if (forward.standby.replicas === 'source' && !forward.resources.includes('secrets'))
    select.resources = { ...select.resources, secrets: { where: 'false' } };

  const { record: _record, ...kept } = written;
  const sync = {
    ...kept,
    name,
    source: forward.target,
    target: forward.source,
    onConflict: 'adopt',
    // Without a guard nothing could wait for approval.
    guard: written.guard || undefined,
    limits: written.limits && { source: written.limits.target, target: written.limits.source },
    standby: {
      ...written.standby,
      replicas: undefined,
      waves: forward.standby.waves?.map((wave) => ({ ...wave, namespaces: names.inList(wave.namespaces) })),
      failback: { of: forward.name, since: since === undefined ? undefined : new Date(since).toISOString() },
    },
    select: unlessEmpty(select),
    namespaceMap: unlessEmpty(invertMap(names.map)),
    transforms: unlessEmpty(transforms.reverse()),
    plugins: unlessEmpty(plugins),
  };
  return { sync, notInverted };
}

const unlessEmpty = <T extends object>(value: T): T | undefined =>
  Object.values(value).some((item) => item !== undefined) ? value : undefined;

/** The transform that undoes this one, or why there is none. */
function invertTransform({ match: _match, name, ...action }: TransformConfig): TransformConfig | string {
  const kind = action.imageRegistry ? 'imageRegistry' : 'storageClass';
  const map = action[kind];
  if (!map) return `${Object.keys(action).join()} does not say what the old value was`;
  if ('*' in map) return `${kind} has "*", which stands for many old values`;
  const inverse = invertMap(map);
  if (Object.keys(inverse).length < Object.keys(map).length) return `${kind} gives several old values one new one`;
  return { name, [kind]: inverse };
}

type Selectors = Pick<MatchConfig, 'namespaces' | 'excludeNamespaces' | 'where'>;

/** Puts the forward sync's choices of namespaces in the new cluster's terms. */
class NamespaceNames {
  /** Only the renamed namespaces that the forward sync copied from. */
  readonly map: Record<string, string>;

  constructor(
    { namespaceMap, select: { resources = {}, ...top } }: SyncConfig,
    private readonly notInverted: NotInverted[],
  ) {
    const blocks = [top, ...Object.values(resources).map((own) => ({ ...top, ...own }))];
    const isCopied = ([from]: [string, string]): boolean => blocks.some((block) => admitsNamespace(block, from));
    this.map = Object.fromEntries(Object.entries(namespaceMap).filter(isCopied));
  }

  inList(globs: string[]): string[] {
    const renamed = Object.entries(this.map).flatMap(([from, to]) => (matchesAny(globs, from) ? [to] : []));
    const isUnaffected = (glob: string): boolean => !Object.entries(this.map).flat().includes(glob);
    const names = [...new Set([...globs.filter(isUnaffected), ...renamed])];
    return names.length > 0 ? names : globs;
  }

  inMatch<T extends Selectors>(block: T, rule: string): T {
    const pairs = Object.entries(this.map);
    if (pairs.length === 0) return block;
    const taken = Object.values(this.map);
    const excluded = block.excludeNamespaces ?? [];
    const shut = pairs.flatMap(([from, to]) => (matchesAny(excluded, from) ? [to] : []));
    // A namespace of the new cluster that has an old name would land on the one that is renamed back.
    const vacated = pairs.flatMap(([from]) => (taken.includes(from) ? [] : [from]));
    const namespaces = block.namespaces && this.inList(block.namespaces);
    const strangers = pairs.flatMap(([from, to]) =>
      namespaces && !matchesAny(block.namespaces ?? [], from) ? [to] : [],
    );
    const unwanted = [
      ...shut,
      ...[...vacated, ...strangers].filter((name) => !namespaces || matchesAny(namespaces, name)),
    ];
    const excludeNamespaces = [...new Set([...excluded.filter((glob) => !taken.includes(glob)), ...unwanted])];

    const hidden = pairs.find(
      ([from, to]) =>
        admitsNamespace(block, from) &&
        matchesAny(
          excluded.filter((glob) => !isLiteral(glob)),
          to,
        ),
    );
    if (hidden)
      this.notInverted.push({
        rule: `${rule}.excludeNamespaces`,
        cause: `a wildcard also excludes ${hidden[1]}, the new name of ${hidden[0]}`,
      });
    if (block.where?.includes('namespace'))
      this.notInverted.push({
        rule: `${rule}.where`,
        cause: 'it is kept as it is, and may name a namespace that is renamed',
      });
    return { ...block, namespaces, excludeNamespaces: unlessEmpty(excludeNamespaces) };
  }

  inSelect({ resources = {}, ...top }: SelectConfig): SelectConfig {
    const blocks = Object.entries(resources).map(([name, own]) => {
      const place = `select.resources.${name}`;
      // A cluster-scoped resource's block may not name namespaces, and a key of a block replaces the one above.
      if (own.namespaces || own.excludeNamespaces) {
        const { namespaces, excludeNamespaces } = top;
        const whole = this.inMatch({ namespaces, excludeNamespaces, ...own }, place);
        return [name, { ...whole, excludeNamespaces: whole.excludeNamespaces ?? own.excludeNamespaces?.slice(0, 0) }];
      }
      this.inMatch(own, place);
      return [name, own];
    });
    return { ...this.inMatch(top, 'select'), resources: unlessEmpty(Object.fromEntries(blocks)) };
  }
}
