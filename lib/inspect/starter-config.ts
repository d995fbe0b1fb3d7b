import { homedir } from 'node:os';
import { delimiter, isAbsolute, relative, sep } from 'node:path';
import { stringify } from 'yaml';
import { printable } from '../base/text.ts';
import type { ProfileName } from '../config/types.ts';
import { kubeconfigFiles } from '../kube/credentials/kubeconfig-file.ts';
import type { KubeContext } from './contexts.ts';

/** Stands where a context must still be chosen. No kubeconfig has it, so nothing can run by accident. */
export const UNCHOSEN = 'CHOOSE-A-CONTEXT';

export interface Choice {
  /** A file or folder of objects, in place of a context. */
  file?: string;
  chosen?: KubeContext;
  candidates: KubeContext[];
}

export interface Starter {
  /** The folder that the file is written to. */
  dir: string;
  schemaPath: string;
  name: string;
  state: string;
  profile: ProfileName;
  source: Choice;
  target: Choice;
  /** The source's custom groups, as `*.GROUP`, and whether the user has chosen to copy them. */
  custom?: { groups: string[]; isChosen: boolean };
}

const PROFILE_LINES: Record<ProfileName, string> = {
  simulator: `
    # Which Pods the target's scheduler places: those after the first list (baseline), all (reschedule) or none (keep).
    # placement: baseline`,
  mirror: '',
  standby: `
    # Workloads wait at zero replicas until "kube-syncer promote". "source" runs them, for staging.
    # standby: { replicas: zero }`,
};

function scalar(text: string): string {
  return printable(text) === text ? stringify(text, { lineWidth: 0 }).trimEnd() : printable(JSON.stringify(text));
}

/** Spelt so that the file still works for a colleague who has the same layout. */
export function portablePath(path: string, dir: string): string {
  for (const [base, prefix] of [
    [dir, ''],
    [homedir(), '~/'],
  ] as const) {
    const below = relative(base, path);
    if (below && !below.startsWith('..') && !isAbsolute(below)) return prefix + below.split(sep).join('/');
  }
  return path;
}

function clusterLines({ file, chosen, candidates }: Choice, dir: string): string {
  if (file) return `file: ${scalar(portablePath(file, dir))}`;
  const kubeconfig = (chosen ?? candidates[0])?.kubeconfig ?? '';
  const portable = (list: string): string =>
    kubeconfigFiles(list)
      .map((file) => portablePath(file, dir))
      .join(delimiter);
  const [, region, name] = chosen?.context.match(/^arn:[\w-]+:eks:([\w-]+):\d+:cluster\/([\w-]+)$/) ?? [];
  const others = candidates.map((each) =>
    printable(`#   ${each.context}${each.kubeconfig === kubeconfig ? '' : `, in ${portable(each.kubeconfig)}`}`),
  );
  return [
    `kubeconfig: ${scalar(portable(kubeconfig))}`,
    ...(chosen ? [] : ['# Choose one of these contexts:', ...others]),
    `context: ${scalar(chosen?.context ?? UNCHOSEN)}`,
    ...(name ? [`# To deploy, replace both keys with "eks: ${name}" and "region: ${region}".`] : []),
  ].join('\n      ');
}

function resourceLines(custom: Starter['custom']): string {
  if (!custom?.groups.length) return '# resources: [default, podgroups.scheduling.x-k8s.io]';
  const lines = ['resources:', ...['default', ...custom.groups].map((name) => `  - ${scalar(name)}`)];
  return [
    '# The source has these custom groups. Their objects are shelved until promotion if named here, and missing if not.',
    ...lines.map((line) => (custom.isChosen ? line : `# ${line}`)),
  ].join('\n    ');
}

export function starterConfig({ dir, schemaPath, name, state, profile, source, target, custom }: Starter): string {
  return `# yaml-language-server: $schema=${schemaPath}
# Check this file with "kube-syncer doctor", and preview it with "kube-syncer diff". Relative paths start here.
version: 1

# Where checkpoints are kept: a folder, or dynamodb://TABLE for a deployed sync.
state: ${scalar(state)}

syncs:
  - name: ${scalar(name)}

    # Only read, never written.
    source:
      ${clusterLines(source, dir)}

    # Gets the copies.
    target:
      ${clusterLines(target, dir)}

    # simulator: test a scheduler. mirror: a faithful copy to query. standby: a cluster kept ready to take over.
    profile: ${profile}
${PROFILE_LINES[profile] && `${PROFILE_LINES[profile]}\n`}
    # What to copy, named as kubectl takes it. "default" is the profile's own list.
    ${resourceLines(custom)}

    # Copy a part of the source.
    # select: { namespaces: ["team-*"], labels: "tier in (web,db)" }

    # Leave out env values, commands, and the values in Secrets and ConfigMaps. Only simulator does by default.
    # redact: true

    # Hold deletes past a limit, and all deletes of some resources, until "kube-syncer approve".
    # guard: { maxDeletes: 50, per: 10m, protect: [${profile === 'standby' ? 'namespaces, crds, pvc, pv' : 'namespaces'}] }

    # Ask less of a busy API server.
    # limits: { source: { qps: 20 } }
`;
}
