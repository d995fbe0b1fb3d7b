// Seeded churn on real servers. KUBE_SYNCER_SEED repeats a run's changes, though not its timing.
import { randomInt } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFailed, test } from 'vitest';
import {
  configMap,
  crd,
  deployment,
  eventually,
  forThisTest,
  namespace,
  namespaceForPods,
  pod,
  runCli,
  secret,
  service,
  stampOf,
  startCli,
  tempDir,
  useClusters,
  watchForRegressions,
  widget,
} from '../../local/index.ts';
import { randomNumbers, SOAK } from '../faults/rig.ts';

const { source, target } = await useClusters();
const SEED = Number(process.env.KUBE_SYNCER_SEED ?? randomInt(1, 2 ** 31 - 1));
const STEPS = Number(process.env.KUBE_SYNCER_RUNS ?? (SOAK ? 3000 : 100));
const NAMESPACES = ['east', 'west'];
const DEFINITION = crd('widgets.example.com', { metadata: { labels: { copy: 'yes' } } });

const KINDS = {
  configmaps: { build: configMap, path: '/api/v1/configmaps' },
  secrets: { build: secret, path: '/api/v1/secrets' },
  services: { build: service, path: '/api/v1/services' },
  pods: { build: pod, path: '/api/v1/pods' },
  deployments: { build: deployment, path: '/apis/apps/v1/deployments' },
  widgets: { build: widget, path: '/apis/example.com/v1/widgets' },
};

const KINDS_BY_PROFILE = {
  mirror: Object.keys(KINDS),
  simulator: ['configmaps', 'services', 'pods', 'widgets'],
  standby: ['configmaps', 'secrets', 'services', 'deployments', 'widgets'],
};

/** Backdated, since the server delays each create by 2 s while a definition is new. */
async function defineWidgets() {
  const { status } = await source.get(await source.createCrd(DEFINITION));
  const conditions = status.conditions.map((each) => ({ ...each, lastTransitionTime: '2020-01-01T00:00:00Z' }));
  await source.patchStatus(DEFINITION, { conditions });
}

/** Makes random changes in the source. Each version of an object has a higher label `n` than the last. */
function changer(kinds: string[], random: (below: number) => number) {
  const pick = <T>(choices: T[]) => choices[random(choices.length)] as T;
  const existing = new Map();
  let n = 0;

  async function remove(id: string) {
    await source.delete(existing.get(id), { gracePeriodSeconds: 0 });
    existing.delete(id);
  }

  return {
    async object() {
      const [kind, key] = [pick(kinds), `${pick(NAMESPACES)}/o${random(3)}`];
      const id = `${kind} ${key}`;
      const fields = { metadata: { labels: { n: String(++n), copy: random(4) === 0 ? 'no' : 'yes' } } };
      if (!existing.has(id)) existing.set(id, await source.create(KINDS[kind].build(key, fields)));
      else if (random(4) === 0) await remove(id);
      else await source.patch(existing.get(id), fields);
    },
    /** In the order in which the namespace controller would. */
    async namespace() {
      const name = pick(NAMESPACES);
      await source.delete(namespace(name));
      for (const id of [...existing.keys()]) if (id.includes(` ${name}/`)) await remove(id);
      await source.delete(namespaceForPods(name)[1]);
      const ending = await source.get(namespace(name));
      await source.request('PUT', `/api/v1/namespaces/${name}/finalize`, { ...ending, spec: {} });
      await eventually(async () => !(await source.find(namespace(name))));
      await source.create(namespace(name));
      // Admission's cache may still show the Namespace as terminating.
      await eventually(() => source.create(namespaceForPods(name)[1]));
    },
    async definition() {
      await source.delete(DEFINITION);
      for (const id of existing.keys()) if (id.startsWith('widgets ')) existing.delete(id);
      await eventually(async () => !(await source.find(DEFINITION)));
      await defineWidgets();
    },
  };
}

/** The objects that the entries on a standby's shelf stand for, each with its entry's stamp. */
async function shelvedWidgets() {
  const entries = await target.list('/api/v1/namespaces/kube-syncer-shelf/secrets');
  return entries.flatMap(({ data, metadata: { annotations } }) => {
    const object = JSON.parse(String(gunzipSync(Buffer.from(data['object.json.gz'], 'base64'))));
    return object.kind === 'Widget' ? [{ metadata: { ...object.metadata, annotations } }] : [];
  });
}

/** What is there of each kind, as lines that name the source object and its version. */
async function contents(cluster, kinds: string[], uidOf, areWidgetsShelved = false) {
  const list = (kind: string) =>
    kind === 'widgets' && areWidgetsShelved ? shelvedWidgets() : cluster.list(`${KINDS[kind].path}?labelSelector=n`);
  const lines = kinds.map(async (kind) =>
    (await list(kind)).flatMap((object) => {
      const { namespace, name, labels, deletionTimestamp = '' } = object.metadata;
      return uidOf(object) ? [`${kind} ${namespace}/${name} ${labels.n} ${uidOf(object)} ${deletionTimestamp}`] : [];
    }),
  );
  return (await Promise.all(lines)).flat();
}

test.each(Object.entries(KINDS_BY_PROFILE))(
  'a %s converges and never goes back, through recreated Namespaces and definitions, selection flips and kills',
  { timeout: SOAK ? 1_800_000 : 120_000 },
  async (profile, kinds) => {
    onTestFailed(() => console.error(`To repeat these changes, set KUBE_SYNCER_SEED=${SEED}`));
    await defineWidgets();
    for (const name of NAMESPACES) await source.createAll(namespaceForPods(name));
    const cwd = tempDir('churn');
    const sync = {
      ...{ name: 'churn', profile, select: { labels: 'copy=yes' } },
      ...{ source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } },
      resources: ['customresourcedefinitions', 'serviceaccounts', ...kinds],
    };
    writeFileSync(join(cwd, 'kube-syncer.yaml'), JSON.stringify({ syncs: [sync] }));
    const numberOf = ({ metadata }) => Number(metadata.labels?.n);
    const watches = await Promise.all(
      kinds.flatMap((kind) =>
        kind === 'widgets' ? [] : forThisTest(watchForRegressions(target, KINDS[kind].path, numberOf)),
      ),
    );

    const random = randomNumbers(SEED);
    const change = changer(kinds, random);
    const start = async () => {
      const cli = await startCli(['run', '--json'], { cwd });
      await eventually(() => cli.stdout.includes('"status"') || cli.child.exitCode !== null);
      return cli;
    };
    let worker = await start();
    const kill = async () => {
      worker.kill('SIGKILL');
      expect(await worker.exited).toMatchObject({ signal: 'SIGKILL' });
    };
    // Each of the rarer events comes once in every hundred steps, so that the shortest run has them all.
    const rare = [change.namespace, change.namespace, change.definition, kill];
    let due: number[] = [];
    for (let step = 0; step < STEPS; step++) {
      if (step % 100 === 0) due = rare.map(() => step + 20 + random(70));
      for (const [index, event] of rare.entries()) if (due[index] === step) await event();
      if (worker.child.signalCode && (due.at(-1) as number) + 10 === step) worker = await start();
      await change.object();
      await sleep(random(10));
    }
    await kill();

    const once = async () => JSON.parse((await runCli(['run', '--once', '--json'], { cwd })).stdout).syncs[0];
    let result = await once();
    for (let round = 0; round < 3 && result.status?.heldDigest; round++) {
      await runCli(['approve', result.status.heldDigest], { cwd });
      result = await once();
    }
    expect(result.status?.inStep, JSON.stringify(result)).toBe(true);
    const selected = await contents(source, kinds, ({ metadata }) => metadata.labels.copy === 'yes' && metadata.uid);
    const uidOf = (copy) => stampOf(copy)?.uid ?? 'unstamped';
    expect(await contents(target, kinds, uidOf, profile === 'standby')).toEqual(selected);
    expect(watches.flatMap(({ regressions }) => regressions)).toEqual([]);
    expect(watches.some(({ seen }) => seen() > 0)).toBe(true);
  },
);
