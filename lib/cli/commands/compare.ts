import type { Command } from 'commander';
import { defineCommand, type SharedFlags } from '../context.ts';

export interface CompareFlags extends SharedFlags {
  against?: string;
  againstContext?: string;
  html?: string;
  failOn?: string[];
}

export function register(program: Command): void {
  defineCommand(program, {
    usage: 'compare',
    summary: "Compare the target's placements with the source's, or another target's",
    description:
      "Sets the decisions of the target's scheduler beside the source's, or beside another target's. " +
      "It reads targets only: each copy notes its Pod's node in the source.",
    examples: [
      ['Compare the target with the source', 'compare'],
      [
        'Compare two schedulers that were given the same recording',
        'compare --target new.yaml --against old.yaml --html report.html',
      ],
      [
        'Fail if the new one leaves more Pods out, or needs over 5% more nodes',
        "compare --fail-on 'unschedulable>+0,nodes>+5%'",
      ],
    ],
    footer: `Thresholds are METRIC>N, or METRIC>+N and METRIC>+N% for an increase over the reference. The metrics:
  unschedulable, pending, unmatched, elsewhere, nodes, preemptions, stranded-cpu (cores),
  stranded-memory (GiB), stranded-gpu, time-to-schedule (the 99th percentile, in seconds)
Pods that are pending, or that only one side was given, stop the gate unless a threshold allows them.
Pods that a target refused are not seen here, so check the exit code of replay too.

Exit codes:
  0  no threshold is exceeded
  1  a threshold is exceeded
  2  a usage or config error, a target cannot be read, or the figures cannot be judged`,
  })
    .option('--against <kubeconfig>', 'another target, as the reference in place of the source')
    .option('--against-context <name>', "the other target's context (default: the current one)")
    .option('--html <file>', 'also write a self-contained page with charts')
    .option('--fail-on <thresholds>', 'exit 1 past a threshold; may be repeated', (text, earlier?: string[]) => [
      ...(earlier ?? []),
      text,
    ])
    .action(async (flags: CompareFlags) => (await import('../compare.ts')).compare(flags));
}
