import type { Command } from 'commander';

export const DEFAULT_CONFIG = 'kube-syncer.yaml';

export interface SharedFlags {
  config?: string;
  sync?: string;
  state?: string;
  json?: boolean;
  source?: string;
  target?: string;
  sourceContext?: string;
  targetContext?: string;
  profile?: string;
}

interface Help {
  description: string;
  /** Each is what it does, and the command after `kube-syncer`. */
  examples: [string, string][];
  /** Shown after the examples, such as the exit codes. */
  footer?: string;
}

/** Gives a command its description and examples. */
export function withHelp(command: Command, help: Help): Command {
  const examples = help.examples.map(([what, words]) => `  # ${what}\n  kube-syncer ${words}`).join('\n\n');
  return command
    .description(help.description)
    .addHelpText('after', `\nExamples:\n${examples}${help.footer ? `\n\n${help.footer}` : ''}`);
}

/** The same, with the flags that choose syncs from a config file. */
export function withConfigFlags(command: Command, help: Help): Command {
  return withHelp(command, help)
    .optionsGroup('Choosing syncs:')
    .option('--config <file>', `the config file (default: ${DEFAULT_CONFIG})`)
    .option('--sync <name>', 'only this sync')
    .option(
      '--state <place>',
      "a folder, dynamodb://TABLE or configmap://NAMESPACE (default: the config's, or .kube-syncer)",
    )
    .optionsGroup('Options:');
}

/** The same, with the flags that describe a sync without a file. Add a command's own options and action to the result. */
export function withSharedFlags(command: Command, help: Help): Command {
  return withConfigFlags(command, help)
    .optionsGroup('Without a config file:')
    .option('--source <kubeconfig>', "the source's kubeconfig, or a file or folder of objects")
    .option('--target <kubeconfig>', "the target's kubeconfig")
    .option('--source-context <name>', "the source's context, in --source or else in kubectl's own kubeconfig")
    .option('--target-context <name>', "the target's context, in --target or else in kubectl's own kubeconfig")
    .option('--profile <name>', 'simulator (the default), mirror or standby')
    .optionsGroup('Options:');
}

/** The parser of a flag that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** A command that the user can paste, and that reaches the same sync as the present one. */
export function commandLine(words: string, flags: SharedFlags, sync: string): string {
  const { config, state, source, sourceContext, target, targetContext, profile } = flags;
  const given = { config, state, source, sourceContext, target, targetContext, profile, sync };
  const options = Object.entries(given).flatMap(([name, value]) =>
    value === undefined ? [] : [`--${name.replace('Context', '-context')}`, shellWord(value)],
  );
  return ['kube-syncer', words, ...options].join(' ');
}
