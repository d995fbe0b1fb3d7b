import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../local/root.ts';

test("an install brings no part of AWS's SDK, whose later versions drop Node 20", () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const installed = Object.keys(packages).filter((path) => !packages[path].dev);
  expect(installed).toContain('node_modules/zod');
  expect(installed.filter((path) => /@aws|@smithy/.test(path))).toEqual([]);
});
