import { parseCandidates, prepareCandidates } from '../../../lib/simulate/control-plane/candidates.ts';
import { ControlPlane } from '../../../lib/simulate/control-plane/control-plane.ts';
import { openInput } from '../../../lib/simulate/input/open.ts';
import { readScript } from '../../../lib/simulate/input/script.ts';
import { play } from '../../../lib/simulate/player/play.ts';
import { machine, sized, Trace } from '../../cluster/simulate/trace.ts';
import { Api, type Json } from '../../local/api.ts';
import { merge, serviceAccount } from '../../local/builders.ts';
import { expectCount, type Row } from '../bench.ts';
import { counted, figure } from '../figures.ts';
import { medianRate, type Round, shareFigure } from '../rounds.ts';

const PODS = '/api/v1/namespaces/default/pods';

/** Jobs that come at uneven times. About 40 run at once, so that arrivals and ends alternate as in a real trace. */
function jobsOf(count: number) {
  let seed = 1;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  let minute = 1;
  return Array.from({ length: count }, (_, index) => {
    minute -= Math.log(random());
    return { pod: sized(`job-${index}`, 0.5 * (1 + (index % 4))), from: minute, to: minute + 1 + 80 * random() };
  });
}
type Jobs = ReturnType<typeof jobsOf>;

const nodesOf = (count: number) => Array.from({ length: count }, (_, index) => machine(`n${index}`));

/** One event at a time. It waits for each verdict, and does not care whether the scheduler has seen a delete. */
async function bareRate(api: Api, nodes: Json[], jobs: Jobs) {
  for (const node of nodes) await api.patch(await api.create(node), { spec: { taints: null } });
  let decided = (_name: string) => {};
  // A watch from no version waits for the API server's cache, which an idle etcd does not move on.
  const watch = await api.watch(
    `${PODS}?resourceVersion=0`,
    ({ object }) => object.status.conditions && decided(object.metadata.name),
  );
  const broken = watch.ended.then(() => Promise.reject(new Error("The bare client's watch ended")));
  broken.catch(() => {});
  const short = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };
  const events = jobs.flatMap(({ pod, from, to }) => [
    { pod, at: from, arrives: true },
    { pod, at: to, arrives: false },
  ]);
  const began = performance.now();
  for (const { pod, arrives } of events.sort((a, b) => a.at - b.at)) {
    const verdict = new Promise((resolve) => {
      decided = (name) => name === pod.metadata.name && resolve(name);
    });
    if (arrives) await Promise.all([api.request('POST', PODS, pod, short), Promise.race([verdict, broken])]);
    else await api.delete(`${PODS}/${pod.metadata.name}`);
  }
  const rate = (events.length * 1000) / (performance.now() - began);
  watch.stop();
  return { rate };
}

export const simulate: Row = async (bench) => {
  const [candidate] = await prepareCandidates(await parseCandidates(['default']));
  const plane = await ControlPlane.start(candidate, { isLean: true });
  const jobs = jobsOf(Math.ceil(bench.size.pods / 10));
  const nodes = nodesOf(100);

  /** From the first event to the last. */
  async function playRate(machines: Json[], played: Jobs, stretch = 1) {
    const trace = new Trace(...machines);
    for (const { pod, from, to } of played) {
      trace.add(from * stretch, merge(pod, { spec: { restartPolicy: 'Never', nodeName: 'n0' } }));
      trace.delete(to * stretch, pod);
    }
    const script = await readScript(await openInput(trace.save(), { onNote() {} }));
    await plane.reset(candidate);
    let began: number | undefined;
    const progress = {
      steps: 0,
      set at(_time: number) {
        began ??= performance.now();
      },
    };
    const ledger = await play({
      plane,
      candidate,
      script,
      steps: script.steps(),
      placement: 'reschedule',
      progress,
      onNote() {},
    });
    const rate = (2 * played.length * 1000) / (performance.now() - began);
    expectCount('Jobs that ran', ledger.pods.filter(({ outcome }) => outcome === 'placed').length, played.length);
    return { rate };
  }

  const contenders = {
    async bare() {
      const target = await bench.freshTarget();
      await target.create(serviceAccount('default'));
      await target.startScheduler();
      return bareRate(target, nodes, jobs).finally(() => bench.cleanUp());
    },
    simulate: () => playRate(nodes, jobs),
    async tuned() {
      await plane.reset(candidate);
      await plane.startScheduler(candidate);
      const { endpoint: url, ca, credentials } = plane.access;
      return bareRate(new Api({ url, ca, token: (await credentials()).authorization.split(' ')[1] }), nodes, jobs);
    },
    longer: () => playRate(nodes, jobs, 1000),
    shortQueue: () => playRate(nodesOf(2), jobs.slice(0, Math.ceil(jobs.length / 4))),
    longQueue: () => playRate(nodesOf(2), jobs),
  };
  try {
    // Only the ceiling needs a target from the benchmark, so the turns are taken here.
    const rounds: Round[] = [];
    for (let order = Object.keys(contenders); rounds.length < bench.settings.rounds; order = order.toReversed()) {
      const round: Round = {};
      for (const name of order) round[name] = await contenders[name]();
      rounds.push(round);
    }
    return [
      figure('Ceiling: a bare client, one event at a time', medianRate(rounds, 'bare'), 'events/s'),
      figure(`simulate, ${counted(jobs.length)} jobs, start-up aside`, medianRate(rounds, 'simulate'), 'events/s'),
      shareFigure(rounds, ['simulate', 'bare'], 'Its share of the ceiling', 1),
      shareFigure(rounds, ['simulate', 'tuned'], "Its share of that client's rate on simulate's own control plane"),
      shareFigure(rounds, ['longer', 'simulate'], 'Its rate over 1,000 times the hours, as a share', 0.8),
      shareFigure(rounds, ['longQueue', 'shortQueue'], 'Its rate with a queue four times as long, as a share', 0.8),
    ];
  } finally {
    await plane.stop();
  }
};
