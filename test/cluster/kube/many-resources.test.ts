import { expect, onTestFinished, test } from 'vitest';
import { cliPath, crd, eventually, inParallel, privatePlane, startDaemon } from '../../local/index.ts';
import { project, syncOf } from '../cli/project.ts';

const PLURALS = Array.from({ length: 300 }, (_, i) => `thing${i}s`);

test.runIf(process.env.KUBE_SYNCER_SOAK === '1')(
  'a mirror of 300 resources copies and restores them within 1,024 descriptors',
  { timeout: 900_000 },
  async () => {
    const [source, target] = await Promise.all([privatePlane(), privatePlane()]);
    const definitions = PLURALS.map((plural) => crd(`${plural}.example.com`));
    await Promise.all([source, target].map((plane) => inParallel(definitions, 30, (each) => plane.createCrd(each))));
    const objects = definitions.map(({ spec }) => ({
      apiVersion: 'example.com/v1',
      kind: spec.names.kind,
      metadata: { namespace: 'default', name: 'a' },
    }));
    const resources = definitions.map(({ metadata }) => metadata.name);
    const { cwd } = project(syncOf(source, target, { profile: 'mirror', resources }));
    const limited = ['-c', 'cd "$0" && ulimit -n 1024 && exec "$@"', cwd, process.execPath, await cliPath(), 'run'];
    const run = startDaemon('/bin/sh', limited, `${cwd}/log`);
    onTestFinished(() => run.stop());
    const allCopied = async () => {
      for (const object of objects) await eventually(() => target.get(object), { timeoutMs: 120_000 });
    };
    await inParallel(objects, 50, (object) => source.create(object));
    await allCopied();
    await inParallel(objects, 8, (object) => target.delete(object));
    await allCopied();
    expect(run.log()).not.toMatch(/EMFILE|cannot be reached/);
  },
);
