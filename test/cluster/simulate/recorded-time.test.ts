import { expect, test } from 'vitest';
import { measure } from '../../../lib/compare/figures.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { POD_RESOURCE } from '../../../lib/kube/well-known.ts';
import { claim, container, merge, namespace, storageClass, volume } from '../../local/builders.ts';
import { eventually } from '../../local/index.ts';
import { testSettling } from './settling.ts';
import { storyOf, useStage } from './stage.ts';
import { all, bornAt, daemon, machine, on, ownedBy, START, sized, Trace, timeAt, withPriority, ZONE } from './trace.ts';

const run = useStage();
const inPool = (pool: string) => ({ spec: { nodeSelector: { pool } } });
const labelled = (labels: object) => ({ metadata: { labels } });

testSettling(run);

test("DaemonSets' Pods go first, so packing needs 14 Nodes and preempts nothing", async () => {
  const names = Array.from({ length: 20 }, (_, index) => `n${index}`);
  const critical = { spec: { priority: 2_000_001_000, priorityClassName: 'system-node-critical' } };
  const trace = new Trace(
    ...names.map((name) => machine(name)),
    merge(machine('draining'), { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] } }),
    daemon('draining'),
    ...names.flatMap((name) => [0, 1].map((index) => sized(`a-${name}-${index}`, 1, all(on(name), bornAt(-60))))),
    ...names.map((name, index) => daemon(name, 1, all(bornAt(-1), index % 2 ? critical : {}))),
  );
  const { ledger, recorded } = await run(trace, { isPacking: true });
  expect(measure(ledger)).toMatchObject({ peakNodes: 14, pods: 40, unplaced: 0, preemptions: 0 });
  expect(measure(recorded).peakNodes).toBe(20);
});

test('a job keeps its run time from when it is placed, and a service ends when the recording says', async () => {
  const trace = new Trace(machine('a', { pool: 'a' }), machine('b', { pool: 'b' }), machine('c', { pool: 'c' }));
  for (const index of [1, 2, 3]) trace.job(sized(`hour-${index}`, 4, inPool('a')), `elsewhere-${index}`, [1, 1, 61]);
  trace.job(sized('waited', 4, inPool('b')), 'b', [1, 51, 61]);
  // The first is a Job's Pod that is deleted with no last phase. The recording shows no binding of the second.
  const [swept, unbound] = [sized('swept', 4, all(inPool('b'), ownedBy('Job', 'j'))), sized('unbound', 4, inPool('b'))];
  trace
    .add(2, swept)
    .update(30, merge(swept, on('b')))
    .delete(35, swept);
  trace.add(3, unbound).update(10, merge(unbound, { status: { phase: 'Succeeded' } }));
  const [early, late, brief] = ['early', 'late', 'brief'].map((name) => sized(name, 4, inPool('c')));
  trace.add(1, early).add(2, late).add(3, brief).delete(4, brief).delete(20, early).delete(30, late);
  const { ledger } = await run(trace);
  expect(storyOf(ledger)).toEqual({
    ...{ 'hour-1': 'a 1-61', 'hour-2': 'a 61-121', 'hour-3': 'a 121-181' },
    ...{ waited: 'b 1-11', swept: 'b 11-16', unbound: 'b 16-23' },
    ...{ early: 'c 1-20', late: 'c 20-30', brief: 'unplaced' },
  });
  expect(measure(ledger).waitSeconds.max).toBe(7200);
});

test('a waiting Pod gets its turn where the API server completes what a person wrote', async () => {
  const bare = machine('n1');
  delete bare.status.allocatable;
  const sandboxed = { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'vm' }, handler: 'vm' };
  const trace = new Trace(bare, { ...sandboxed, overhead: { podFixed: { cpu: '2' } } });
  for (const name of ['a', 'b']) trace.job(sized(name, 1, { spec: { runtimeClassName: 'vm' } }), 'n1', [1, 1, 11]);
  expect(storyOf((await run(trace)).ledger)).toEqual({ a: 'n1 1-11', b: 'n1 11-21' });
});

test('the opening Pods are placed by age, or keep their Nodes under baseline', async () => {
  const small = [1, 2, 3, 4].map((index) => sized(`a${index}`, 1, all(on(index % 2 ? 'n1' : 'n2'), bornAt(-index))));
  const trace = new Trace(machine('n1'), machine('n2'), ...small, sized('z-old', 4, bornAt(-60)));
  expect(measure((await run(trace)).ledger)).toMatchObject({ pods: 5, unplaced: 0 });
  const { ledger } = await run(trace, { placement: 'baseline' });
  expect(storyOf(ledger)).toEqual({ a1: 'n1 0-', a2: 'n2 0-', a3: 'n1 0-', a4: 'n2 0-', 'z-old': 'unplaced' });
  expect(measure(ledger).pods).toBe(1);
});

test("a baseline Pod's wait counts once it loses its Node, and the source's own victims are not lost twice", async () => {
  const victim = { conditions: [{ type: 'DisruptionTarget', status: 'True', reason: 'PreemptionByScheduler' }] };
  const low = (name: string, kind: string) => sized(name, 2, all(inPool('p'), on('p'), ownedBy(kind, name)));
  const victims = [low('service', 'ReplicaSet'), low('job', 'Job')];
  const [moved, blocker] = [sized('moved', 4, all(inPool('q'), on('a'))), sized('blocker', 4, on('b'))];
  const trace = new Trace(machine('p', { pool: 'p' }), machine('a', { pool: 'q' }), machine('b', { pool: 'q' }))
    .add(0, ...victims, moved, blocker)
    .job(sized('urgent', 4, all(inPool('p'), withPriority(9))), 'p', [10, 11, 21])
    .update(10.1, ...victims.map((it) => merge(it, { metadata: { deletionTimestamp: timeAt(11) }, status: victim })))
    .delete(11, ...victims)
    .delete(15, machine('a'))
    .delete(45, blocker);
  const { ledger } = await run(trace, { placement: 'baseline' });
  expect(storyOf(ledger)).toMatchObject({ job: 'p 0-10 preempted, preempted', moved: 'a 0-15 displaced, b 45-' });
  expect(measure(ledger)).toMatchObject({ pods: 4, preemptions: 2, withoutNode: [], waitSeconds: { p99: 1800 } });
});

test('every Pod is accounted for', async () => {
  const gated = (name: string) => sized(name, 1, { spec: { schedulingGates: [{ name: 'example.com/quota' }] } });
  const trace = new Trace(machine('n1'), daemon('n1'), sized('moved', 1, on('n2')), sized('lost', 2, on('n2')))
    .add(
      1,
      sized('invalid', 1, { spec: { dnsPolicy: 'Sometimes' } }),
      sized('stranger', 1, { spec: { schedulerName: 'volcano' } }),
    )
    .add(1, gated('held'), gated('released'), sized('giant', 64))
    .add(5, machine('n2', {}, { cpu: '2' }))
    .delete(10, machine('n1'))
    .update(12, sized('released', 1));
  const { ledger } = await run(trace);
  expect(storyOf(ledger)).toEqual({
    ...{ 'agent-n1': 'n1 0-10', moved: 'n1 0-10 displaced, n2 10-', lost: 'n1 0-10 displaced, displaced' },
    ...{ invalid: 'refused', stranger: 'unanswered', held: 'unplaced', released: 'n2 12-', giant: 'unplaced' },
  });
  expect(Object.fromEntries(ledger.pods.map(({ key, reason }) => [key, reason]))).toMatchObject({
    'default/invalid': expect.stringMatching(/Pod "invalid" is invalid: spec.dnsPolicy/),
    'default/stranger': 'no scheduler is named volcano',
    'default/held': expect.stringMatching(/gates/),
    'default/giant': expect.stringMatching(/Insufficient cpu/),
  });
  expect(measure(ledger)).toMatchObject({ unplaced: 4, displaced: 2 });
});

test("the scheduler sees what decided the source's placements", async () => {
  const spread = (name: string, extra = {}) => {
    const labelSelector = { matchLabels: { app: 'web' } };
    const topologySpreadConstraints = [
      { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule', labelSelector },
    ];
    return sized(name, 1, all(labelled({ app: 'web' }), inPool('web'), { spec: { topologySpreadConstraints } }, extra));
  };
  const old = spread('old', on('roomy'));
  const infeasible = {
    conditions: [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }],
    containerStatuses: [{ name: 'app', resources: { requests: { cpu: '1' } } }],
  };
  const term = { labelSelector: { matchLabels: { app: 'db' } }, namespaceSelector: { matchLabels: { tier: 'core' } } };
  const podAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [{ ...term, topologyKey: 'kubernetes.io/hostname' }],
  };
  const growing = sized('growing', 1, all(inPool('misc'), on('misc')));
  const trace = new Trace(
    namespace('default', labelled({ tier: 'core' })),
    machine('roomy', { pool: 'web', [ZONE]: 'a' }),
    machine('full', { pool: 'web', [ZONE]: 'b' }, { cpu: '100m' }),
    machine('misc', { pool: 'misc' }),
    ...[old, growing, sized('resized', 64, all(inPool('misc'), on('misc'), { status: infeasible }))],
  )
    .add(1, spread('new'), sized('shop/follower', 1, { spec: { affinity: { podAffinity } } }))
    .update(2, merge(old, { metadata: { deletionTimestamp: timeAt(9) } }))
    .add(3, sized('db', 1, all(inPool('misc'), labelled({ app: 'db' }))))
    .update(4, merge(growing, { spec: { containers: [container({ cpu: '500m' })] } }))
    .add(5, sized('filler', 0.5, inPool('misc')))
    .update(6, merge(growing, { spec: { containers: [container({ cpu: '2' })] } }))
    .delete(9, old);
  expect(storyOf((await run(trace)).ledger)).toEqual({
    ...{ old: 'roomy 0-9', new: 'roomy 2-', resized: 'misc 0-', db: 'misc 3-', 'shop/follower': 'misc 3-' },
    ...{ filler: 'misc 5-', growing: 'misc 0-6 displaced, displaced' },
  });
});

test('a volume that waits for its first consumer is made where the candidate places that Pod', async () => {
  const using = (claimName: string) => ({
    spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] },
  });
  const inZone = (zone: string) => ({
    nodeAffinity: {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] }] },
    },
  });
  const late = { volumeBindingMode: 'WaitForFirstConsumer' };
  const data = claim('data', { spec: { storageClassName: 'zonal' } });
  const boundInB = {
    metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
    spec: { volumeName: 'in-b' },
  };
  const blocker = sized('blocker', 4, { spec: { nodeSelector: { [ZONE]: 'b' } } });
  const trace = new Trace(
    ...[machine('a', { [ZONE]: 'a' }), machine('b', { [ZONE]: 'b' }), blocker],
    storageClass('zonal', late),
    storageClass('local', { ...late, provisioner: 'kubernetes.io/no-provisioner' }),
    volume('disk', { spec: { storageClassName: 'local', ...inZone('b') }, status: { phase: 'Available' } }),
  )
    .add(1, data, sized('first', 4, using('data')))
    .add(
      2,
      volume('in-b', {
        spec: { storageClassName: 'zonal', claimRef: { namespace: 'default', name: 'data' }, ...inZone('b') },
      }),
    )
    .update(2, all(data, boundInB, { status: { phase: 'Bound' } }))
    .delete(3, blocker)
    .job(sized('second', 4, using('data')), 'b', [4, 4, 6])
    .delete(7, data)
    .add(8, claim('scratch', { spec: { storageClassName: 'local' } }), sized('third', 1, using('scratch')))
    .delete(10, sized('first', 4));
  expect(storyOf((await run(trace)).ledger)).toEqual({
    blocker: 'b 0-3',
    first: 'a 1-10',
    second: 'a 10-12',
    third: 'b 8-',
  });
});

test('devices are freed when their Pod ends', async () => {
  const of = (kind: string, metadata: object, spec: object) => ({
    apiVersion: 'resource.k8s.io/v1',
    kind,
    metadata,
    spec,
  });
  const slice = {
    driver: 'gpu.example.com',
    nodeName: 'n1',
    pool: { name: 'n1', generation: 1, resourceSliceCount: 1 },
  };
  const trace = new Trace(
    machine('n1'),
    of('DeviceClass', { name: 'gpu' }, {}),
    of('ResourceSlice', { name: 'n1' }, { ...slice, devices: [{ name: 'gpu-0' }] }),
  );
  for (const name of ['one', 'two']) {
    const request = of(
      'ResourceClaim',
      { name, namespace: 'default' },
      { devices: { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] } },
    );
    const resourceClaims = [{ name: 'gpu', resourceClaimName: name }];
    trace
      .job(sized(name, 1, { spec: { resourceClaims } }), 'n1', [1, 2, 12])
      .add(2, request)
      .delete(12, request);
  }
  expect(storyOf((await run(trace)).ledger)).toEqual({ one: 'n1 2-12', two: 'n1 12-22' });
});

test('the ledger is what a watch on the target shows, and a long queue costs few offers', async () => {
  const JOBS = 120;
  const minutesOf = (index: number) => 7 + ((index * 13) % 23);
  const trace = new Trace(...[1, 2, 3, 4].map((index) => machine(`n${index}`)));
  for (let index = 0; index < JOBS; index++) {
    const job = sized(`job-${index}`, 1 + (index % 3), index % 17 === 16 ? withPriority(5) : {});
    trace.job(job, 'elsewhere', [1 + index / 2, 1 + index / 2, 1 + index / 2 + minutesOf(index)]);
  }

  // The check knows the run times, and reads all else from the Pods in the target.
  const stays = new Map<string, { pod: string; node: string; from: number; to: number; cpu: number }>();
  let [created, deleted, clock, peak, preemptions] = [0, 0, 0, 0, 0];
  const running = new Map<string, string>();
  let client: KubeClient;
  const watch = async (plane) => {
    client = new KubeClient(plane.access, { side: 'target' });
    const pods = POD_RESOURCE;
    const events = await client.watch(pods, { ...(await client.position(pods)), timeoutSeconds: 300 });
    const read = async () => {
      for await (const { type, object } of events) {
        const { metadata, spec, status } = object as never;
        if (type === 'ADDED')
          [created, clock] = [created + 1, Date.parse(metadata.annotations['kube-syncer/offered-at'])];
        if (type === 'DELETED') deleted++;
        if (!spec?.nodeName) continue;
        const pod = metadata.annotations['kube-syncer/pod'];
        const from = Date.parse(metadata.annotations['kube-syncer/offered-at']);
        const stay = stays.get(metadata.uid) ?? {
          pod,
          node: spec.nodeName,
          from,
          to: from + minutesOf(Number(pod.slice(4))) * 60_000,
        };
        stays.set(metadata.uid, stay as never);
        if (type === 'DELETED') running.delete(metadata.uid);
        else running.set(metadata.uid, spec.nodeName);
        peak = Math.max(peak, new Set(running.values()).size);
        if (type === 'DELETED' && status.conditions.some(({ reason }) => reason === 'PreemptionByScheduler')) {
          stay.to = clock;
          preemptions++;
        }
      }
    };
    read().catch(() => {});
  };
  const { ledger } = await run(trace, { before: watch });
  await eventually(() => deleted === created);
  client.close();

  const inLedger = ledger.pods.flatMap(({ key, stays }) =>
    stays.map(({ node, from, to }) => ({ pod: key.slice(8), node, from, to })),
  );
  const sorted = (all) => all.map((stay) => JSON.stringify(stay)).sort();
  expect(sorted(inLedger)).toEqual(sorted([...stays.values()]));
  let halfMinutes = 0;
  for (let time = START; time < START + 48 * 3_600_000; time += 30_000) {
    halfMinutes += new Set(
      [...stays.values()].filter(({ from, to }) => from <= time && time < to).map(({ node }) => node),
    ).size;
  }
  const figures = measure(ledger);
  expect(figures).toMatchObject({ pods: JOBS, unplaced: 0, peakNodes: peak, preemptions });
  expect(figures.nodeHours).toBeCloseTo(halfMinutes / 120, 2);
  expect(preemptions).toBeGreaterThan(0);
  expect(figures.waitSeconds.median).toBeGreaterThan(1800);
  expect(created).toBeLessThan(JOBS * 1.5);
});

test('a scheduler that never answers is given up on once, and the others go on', async () => {
  const haunted = (name: string) => sized(name, 1, { spec: { schedulerName: 'ghost' } });
  const trace = new Trace(machine('n1')).add(1, haunted('a')).add(2, haunted('b')).add(3, sized('c', 1));
  const patienceMs = new Map([['ghost', 250]]);
  const { ledger } = await run(trace, { schedulerNames: ['default-scheduler', 'ghost'], patienceMs });
  expect(storyOf(ledger)).toEqual({ a: 'unanswered', b: 'unanswered', c: 'n1 3-' });
  expect(ledger.pods[0].reason).toMatch(/ghost gave no answer/);
});

test("a gang is offered whole to a candidate's own build, and one that is split is counted", async () => {
  const trace = new Trace(machine('n1'));
  for (const name of ['a', 'b', 'c']) {
    trace.job(sized(name, 2, labelled({ 'scheduling.x-k8s.io/pod-group': 'train' })), 'elsewhere', [1, 1, 11]);
  }
  const { ledger } = await run(trace, { isOwnBuild: true });
  expect(storyOf(ledger)).toEqual({ a: 'n1 1-11', b: 'n1 1-11', c: 'n1 11-21' });
  expect(measure(ledger).partialGangs).toHaveLength(1);
});
