import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runCli } from '../../local/index.ts';

const WITHOUT_SYNCS = ['history', 'simulate', 'sandbox'];

test('every command has help with examples and the shared flags, and a section in the manual', async () => {
  const { stdout, code } = await runCli(['--help']);
  const names = [...stdout.matchAll(/^ {2}([a-z]+) \[options\]/gm)].map((match) => match[1] as string);
  expect(code).toBe(0);
  expect(names).toEqual(
    expect.arrayContaining(['run', 'diff', 'status', 'approve', 'promote', 'doctor', 'rbac', 'replay']),
  );
  const manual = readFileSync(new URL('../../../docs/commands.md', import.meta.url), 'utf8');
  for (const name of names) {
    const help = (await runCli([name, '--help'])).stdout;
    const shared = WITHOUT_SYNCS.includes(name) ? [] : ['--config', '--sync', '--state'];
    for (const part of [...shared, '--json', 'Examples:']) expect(help).toContain(part);
    expect(manual).toContain(`| \`${name}`);
  }
});
