import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { churn, PODS, randomNumbers, rig, SOAK, WRITES } from '../cluster/faults/rig.ts';
import {
  eventually,
  forThisTest,
  merge,
  namespaceForPods,
  pod,
  startProxy,
  tempDir,
  useClusters,
} from '../local/index.ts';
import { ROOT } from '../local/root.ts';

const { source, target } = await useClusters();
const outdir = tempDir('worker');
symlinkSync(join(ROOT, 'node_modules'), join(outdir, 'node_modules'));
await build({
  entryPoints: [join(ROOT, 'test/cluster/faults/worker.ts')],
  outdir,
  outExtension: { '.js': '.mjs' },
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
});

async function startWorker({ sync, store, options: { timing } }) {
  const options = { state: store.location, timing, waitForLeaseMs: 30_000 };
  const child = spawn(process.execPath, [join(outdir, 'worker.mjs'), JSON.stringify({ sync, options })], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (text) => {
    output += text;
  });
  const printed = (word: string) => eventually(() => output.includes(word), { everyMs: 5 });
  await printed('started');
  return { child, printed };
}

test.each([['mirror', SOAK ? 100 : 20], ...(SOAK ? [['simulator', 100]] : [])])(
  'a %s converges and never goes back, killed %d times under churn',
  { timeout: SOAK ? 900_000 : 120_000 },
  async (profile, kills) => {
    await source.createAll(namespaceForPods());
    const sync = rig(source, target, { profile, redact: false, resources: ['configmaps', 'pods', 'serviceaccounts'] });
    const load = await churn(source, target, { pods: profile === 'mirror' });
    const random = randomNumbers();
    for (let i = 0; i < kills; i++) {
      const { child } = await startWorker(sync);
      await sleep(random(500));
      child.kill('SIGKILL');
      expect(await once(child, 'exit')).toEqual([null, 'SIGKILL']);
    }
    await load.stop();
    const { status } = await sync.once();
    expect(status.inStep, JSON.stringify(status)).toBe(true);
    await load.finish();
  },
);

// The server marks a Pod and then removes it. If its client dies between the two, it stops there.
test.each(['mirror', 'simulator'])('a %s finishes a delete that the target dropped half-way', async (profile) => {
  await source.createAll(namespaceForPods(), pod('gone'), pod('kept'));
  const sync = rig(source, target, { profile, resources: ['pods', 'serviceaccounts'] });
  await sync.once();
  const marked = { deletionTimestamp: new Date().toISOString().replace(/\.\d+/, ''), deletionGracePeriodSeconds: 0 };
  for (const name of ['gone', 'kept']) {
    const stored = merge(await target.get(pod(name)), { metadata: { ...marked, resourceVersion: '' } });
    await target.etcd.putAll({
      [`/registry/pods/default/${name}`]: Buffer.from(JSON.stringify(stored)).toString('base64'),
    });
  }
  await source.delete(pod('gone'));
  expect((await sync.once()).status).toMatchObject({ inStep: true, parkedCount: 0 });
  const left = (await target.list(PODS)).map(({ metadata }) => [metadata.name, metadata.deletionTimestamp]);
  expect(left).toEqual([['kept', undefined]]);
});

test('a worker that is frozen past its lease does no harm when it wakes beside its successor', async () => {
  const proxy = await forThisTest(startProxy(target));
  const frozen = rig(source, proxy, {}, { timing: { leaseMs: 2000 } });
  const successor = rig(source, target, {}, { store: frozen.store });
  const load = await churn(source, target);
  const { child, printed } = await startWorker(frozen);
  await load.more(30);
  // It is frozen with writes on their way, and these arrive only once the successor is far ahead.
  const wake = {};
  const held = proxy.on({ method: 'PUT' }, { until: new Promise((resolve) => Object.assign(wake, { resolve })) });
  await eventually(() => held.hits >= 3);
  child.kill('SIGSTOP');
  await successor.window({ waitForLeaseMs: 30_000 });
  await load.more(60);
  const sent = proxy.seen({ method: WRITES }).length;
  wake.resolve();
  child.kill('SIGCONT');
  await printed('lease-lost');
  await load.more();
  await load.finish();
  // The signal may fall between one write's check of the lease and its sending.
  expect(proxy.seen({ method: WRITES }).length - sent).toBeLessThanOrEqual(1);
  expect((await successor.status()).phase).toBe('running');
});
