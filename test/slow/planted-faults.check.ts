import { expect, test } from 'vitest';
import { syncBetween } from '../cluster/harness.ts';
import { FAULTS, mendFaults, plantFaults, SECRET_VALUE, unreported } from '../cluster/readiness/faults.ts';
import { grantPrinted } from '../cluster/readiness/roles.ts';
import { lineOf } from '../cluster/readiness/standby.ts';
import { deployment, eventually, namespaceForPods, node, useClusters } from '../local/index.ts';

const { source, target } = await useClusters();

test('with only the printed RBAC, ten planted faults are found, and nothing once they are mended', async () => {
  await target.createNode(node('n1'));
  await source.createAll(namespaceForPods('shop'), deployment('shop/web', { spec: { replicas: 3 } }));
  await plantFaults({ source, target });
  const [reader, writer] = [source.user('alice'), target.user('bob')];
  const sync = syncBetween(reader, writer, { profile: 'standby', audit: '1s' });
  await Promise.all([grantPrinted(sync, source, 'source', 'alice'), grantPrinted(sync, target, 'target', 'bob')]);
  await sync.once();

  const before = [await source.writes(), await target.writes()];
  const broken = await sync.cli('readiness', '--json');
  expect([await source.writes(), await target.writes()]).toEqual(before);
  const [{ findings, ...verdict }] = JSON.parse(broken.stdout).syncs;
  expect([broken.code, verdict]).toEqual([1, { sync: 'test', ready: false }]);
  expect(unreported(findings)).toEqual([]);
  const others = findings.filter((finding) => !FAULTS.some(({ matches }) => matches(finding)));
  expect(others.map(lineOf)).toEqual([
    'note secrets faulty/db: it is not in the standby (left out by kube-syncer/ignore)',
  ]);
  for (const finding of findings)
    expect(Object.keys(finding)).toEqual(['severity', 'resource', 'key', 'cause', 'remedy']);
  expect(broken.stdout).not.toContain(SECRET_VALUE);

  // The run has checked itself.
  expect((await sync.status())?.readiness).toMatchObject({ ready: false, problemCount: 10 });
  const [status, doctor, rehearsal] = await Promise.all([
    sync.cli('status'),
    sync.cli('doctor'),
    sync.cli('promote', '--dry-run'),
  ]);
  expect(status.stdout).toMatch(/Readiness: not ready to take over \(10 problems\), checked/);
  expect(doctor.stdout).toMatch(/readiness: gadgets.faults.example.com faulty\/unnamed/);
  expect(doctor.stdout).toMatch(/but test is not ready to take over/);
  expect(doctor.stdout).not.toMatch(/No problems found|may not/);
  expect(rehearsal.stderr).toMatch(/PROBLEM +sync test: the source is still live/);

  await mendFaults({ source, target });
  await sync.inStep();
  const mended = await sync.cli('readiness');
  expect([mended.code, mended.stdout]).toEqual([0, expect.stringMatching(/^test: ready to take over\nChecked: .*\n$/)]);
  await eventually(async () =>
    expect((await sync.once()).status.readiness).toMatchObject({ ready: true, problems: [] }),
  );
}, 120_000);
