import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../local/root.ts';

test('an install resolves no range, since a later release of any package may drop Node 20', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const installed = Object.keys(packages).filter((path) => !packages[path].dev);
  expect(installed).toContain('node_modules/zod');
  expect(installed.filter((path) => /@aws|@smithy/.test(path))).toEqual([]);
  const asked = installed.flatMap((path) =>
    Object.entries<string>({ ...packages[path].dependencies, ...packages[path].optionalDependencies }),
  );
  const ranges = asked.filter(([, version]) => !/^\d+\.\d+\.\d+$/.test(version));
  expect(ranges, 'the build bundles whatever is in devDependencies').toEqual([]);
});
