import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import type { Command } from 'commander';
import { messageOf, SyncError } from '../../base/errors.ts';
import { unwritable, writeWhole } from '../../base/files.ts';
import { JSON_SCHEMA_FILE, jsonSchemaText } from '../../config/shapes.ts';
import { isStateFolder } from '../../config/state-place.ts';
import { findContexts, type KubeContext } from '../../inspect/contexts.ts';
import { findCustomGroups } from '../../inspect/custom-groups.ts';
import { type Choice, portablePath, type Starter, starterConfig, UNCHOSEN } from '../../inspect/starter-config.ts';
import { configFromFlags, stateOf } from '../choose-syncs.ts';
import { commandLine, DEFAULT_CONFIG, type SharedFlags, withSharedFlags } from '../flags.ts';
import { print, printJson, warn } from '../output.ts';
import { ask } from '../terminal.ts';

export function define(command: Command): void {
  withSharedFlags(command, {
    description:
      'Writes a commented config from the contexts in your kubeconfig. It asks for a context that the flags leave ' +
      'open; without a terminal it leaves that choice marked in the file. For a standby it reads which custom groups ' +
      'the source has, and offers to copy them. Otherwise it connects to nothing.',
    examples: [
      ['Choose from the contexts in KUBECONFIG or ~/.kube/config', 'init'],
      ['Without questions', 'init --source-context prod --target-context dr --profile standby'],
      ['From two kubeconfigs, under another name', 'init --source prod.yaml --target sim.yaml --config sim.sync.yaml'],
    ],
  })
    .option('--force', 'replace the file if it exists')
    .action(init);
}

async function init(flags: SharedFlags & { force?: boolean }): Promise<void> {
  const file = flags.config ?? DEFAULT_CONFIG;
  const dir = dirname(resolve(file));
  if (!flags.force && existsSync(file)) {
    throw new SyncError({ object: file, cause: 'it exists', remedy: 'pass --force to replace it, or --config FILE' });
  }
  const [sync] = (await configFromFlags(flags)).syncs;
  const profile = sync?.profile ?? 'simulator';
  const state = portablePath(stateOf(flags, join(dir, '.kube-syncer')), dir);
  const source: Choice =
    sync && 'file' in sync.source
      ? { file: sync.source.file, candidates: [] }
      : await choose('source', flags.source, flags.sourceContext);
  const target = await choose('target', flags.target, flags.targetContext, source.chosen);
  const name = flags.sync ?? nameFor(source.chosen, target.chosen);
  const custom = profile === 'standby' ? await offerCustomGroups(source) : undefined;

  const installed = installedSchema(dir);
  const schemaPath = relative(dir, installed ?? join(dir, JSON_SCHEMA_FILE))
    .split(sep)
    .join('/');
  const text = starterConfig({
    dir,
    schemaPath: schemaPath.startsWith('.') ? schemaPath : `./${schemaPath}`,
    name,
    state: flags.state && !isStateFolder(flags.state) ? flags.state : state,
    profile,
    source,
    target,
    custom,
  });
  const files = { [file]: text, ...(!installed && { [join(dirname(file), JSON_SCHEMA_FILE)]: jsonSchemaText() }) };
  await mkdir(dir, { recursive: true }).catch((error: unknown) => Promise.reject(unwritable(file, error)));
  // The config goes last, since a second try would refuse to replace it.
  for (const [path, content] of Object.entries(files).reverse()) await writeWhole(path, content);

  const unchosen = Object.entries({ source, target }).flatMap(([side, { chosen, file }]) =>
    chosen || file ? [] : [side],
  );
  if (flags.json) return printJson({ files: Object.keys(files), sync: name, unchosen, customGroups: custom?.groups });
  print(`Wrote ${Object.keys(files).join(' and ')}.`);
  if (unchosen.length > 0) print(`Replace ${UNCHOSEN} in it with the context of the ${unchosen.join(' and of the ')}.`);
  if (custom?.groups.length && !custom.isChosen)
    print(`The source has custom groups: ${custom.groups.join(', ')}. To copy them, uncomment "resources" in it.`);
  print(`Then check the set-up: ${commandLine('doctor', { config: flags.config }, name)}`);
}

async function offerCustomGroups({ file, chosen }: Choice): Promise<Starter['custom']> {
  const ref = file ? { file } : chosen && { kubeconfig: chosen.kubeconfig, context: chosen.context };
  if (!ref) return undefined;
  const groups = await findCustomGroups(ref).catch((error: unknown) => {
    warn(`note: the source's custom groups could not be read, so none are offered: ${messageOf(error)}`);
    return [];
  });
  if (groups.length === 0 || !process.stdin.isTTY) return { groups, isChosen: false };
  warn('The source has these custom groups:', ...groups.map((group) => `  ${group}`));
  return { groups, isChosen: !/^no?$/i.test(await ask('Keep their objects on the shelf until promotion? [Y/n]')) };
}

/** The direction of a sync is never guessed: kubectl's current context may as well be the target as the source. */
async function choose(
  side: string,
  path: string | undefined,
  name: string | undefined,
  taken?: KubeContext,
): Promise<Choice> {
  const all = await findContexts(path);
  const isTaken = (each: KubeContext): boolean =>
    each.kubeconfig === taken?.kubeconfig && each.context === taken.context;
  const candidates = all.filter((each) => !isTaken(each));
  if (name !== undefined && !all.some(({ context }) => context === name)) {
    throw new SyncError({
      object: `--${side}-context`,
      cause: `there is no context "${name}"`,
      remedy: `use one of ${all.map(({ context }) => context).join(', ')}`,
    });
  }
  const chosen = candidates.find((each) =>
    name === undefined ? path !== undefined && (each.current || all.length === 1) : each.context === name,
  );
  if (chosen) return { chosen, candidates };
  if (name !== undefined || candidates.length === 0) {
    throw new SyncError({
      object: `context ${taken?.context}`,
      cause: 'it would be both the source and the target',
      remedy: 'name the target with --target KUBECONFIG or --target-context NAME',
    });
  }
  return { candidates, chosen: process.stdin.isTTY ? await askForContext(side, candidates) : undefined };
}

async function askForContext(side: string, candidates: KubeContext[]): Promise<KubeContext> {
  const inOneFile = new Set(candidates.map(({ kubeconfig }) => kubeconfig)).size === 1;
  const describe = ({ context, kubeconfig }: KubeContext): string =>
    inOneFile ? context : `${context}, in ${kubeconfig}`;
  warn(...candidates.map((each, index) => `  ${index + 1}. ${describe(each)}`));
  for (;;) {
    const answer = await ask(`Which is the ${side}, which is ${side === 'source' ? 'only read' : 'written to'}?`);
    const named = candidates.filter(({ context }) => context === answer);
    const chosen = named.length === 1 ? named[0] : candidates[Number(answer) - 1];
    if (chosen) return chosen;
  }
}

function nameFor(source: KubeContext | undefined, target: KubeContext | undefined): string {
  // An EKS context is an ARN that ends in the cluster's name.
  const short = (each: KubeContext | undefined): string =>
    (
      each?.context
        .split('/')
        .at(-1)
        ?.toLowerCase()
        .match(/[a-z0-9]+/g) ?? []
    )
      .join('-')
      .slice(0, 29)
      .replace(/-$/, '');
  return short(source) && short(target) && short(source) !== short(target)
    ? `${short(source)}-to-${short(target)}`
    : 'default';
}

/** The project's own copy of the package keeps the schema current through upgrades. */
function installedSchema(dir: string): string | undefined {
  const path = join(dir, 'node_modules', 'kube-syncer', 'docs', JSON_SCHEMA_FILE);
  if (existsSync(path)) return path;
  return dirname(dir) === dir ? undefined : installedSchema(dirname(dir));
}
