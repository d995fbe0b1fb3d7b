import type { Ledger, LedgerPod, NodeSpan, Stay } from '../../../lib/compare/ledger.ts';
import type { Json } from '../../local/index.ts';

export const START = Date.parse('2026-03-02T00:00:00Z');
export const [HOUR, GIB] = [3_600_000, 2 ** 30];
export const at = (hours: number) => START + hours * HOUR;

export function nodeSpan(
  name: string,
  { pool = 'general', type = 'm.large', zone = 'a', ...more } = {} as Json,
): NodeSpan {
  const { from = 0, to, ...allocatable } = more;
  return {
    name,
    from: at(from),
    to: to === undefined ? undefined : at(to),
    labels: {
      'karpenter.sh/nodepool': pool,
      'node.kubernetes.io/instance-type': type,
      'topology.kubernetes.io/zone': zone,
    },
    allocatable: { cpu: 4000, memory: 16 * GIB, pods: 110, ...allocatable },
  };
}

/** Each stay is [node, from, to, end], in hours. */
export function ledgerPod(
  name: string,
  stays: [string, number, number?, Stay['end']?][],
  more = {} as Json,
): LedgerPod {
  const { amounts = { cpu: 1000 }, arrival = stays[0]?.[1] ?? 0, ...rest } = more;
  return {
    key: `shop/${name}`,
    role: 'scheduled',
    arrival: at(arrival),
    requests: [{ from: at(arrival), amounts }],
    stays: stays.map(([node, from, to, end]) => ({
      node,
      from: at(from),
      to: to === undefined ? undefined : at(to),
      end,
    })),
    outcome: stays.length > 0 ? 'placed' : 'unplaced',
    ...rest,
  };
}

export const ledgerOf = (hours: number, nodes: NodeSpan[], pods: LedgerPod[]): Ledger => ({
  start: START,
  end: at(hours),
  nodes,
  pods,
});

export function seeded(seed: number) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

const GPU = 'nvidia.com/gpu';
const POOLS = [
  { pool: 'general', type: 'm6i.2xlarge', cpu: 8000, memory: 32 * GIB },
  { pool: 'general', type: 'm6i.4xlarge', cpu: 16_000, memory: 64 * GIB },
  { pool: 'general', type: 'm6i.2xlarge', cpu: 8000, memory: 32 * GIB },
  { pool: 'batch', type: 'c6i.4xlarge', cpu: 16_000, memory: 32 * GIB },
  { pool: 'training', type: 'g5.12xlarge', cpu: 48_000, memory: 192 * GIB, [GPU]: 4 },
];
export const PRICES = {
  file: 'prices.csv',
  currency: '$',
  hourly: new Map(
    Object.entries({ 'm6i.2xlarge': 0.384, 'm6i.4xlarge': 0.768, 'c6i.4xlarge': 0.68, 'g5.12xlarge': 5.672 }),
  ),
};

/** One load with a daily tide, placed by a stand-in for a scheduler: on any Node with room, or on the first. */
export function busyLedger({ nodes = 5, pods = 100, hours = 24, packs = false, seed = 1 }): Ledger {
  const [load, chance] = [seeded(7), seeded(seed)];
  const spans = Array.from({ length: nodes }, (_, i) =>
    nodeSpan(`node-${i}`, { ...POOLS[i % 5], zone: `eu-west-1${'abc'[i % 3]}` }),
  );
  const running = spans.map((): LedgerPod[] => []);
  const all = Array.from({ length: pods }, (_, i) => {
    const even = (hours * i) / pods;
    const arrival = hours && even + (hours / 40) * Math.sin((even / hours) * 6 * Math.PI);
    const end = arrival + ((hours * nodes * 5) / pods) * load();
    const size = 1 + Math.floor(load() ** 2 * 12);
    const amounts = {
      cpu: 500 * size,
      memory: Math.ceil(size * load() * 3) * GIB,
      ...(load() < 0.06 && { [GPU]: 1 + (size % 2) }),
    };
    const hasRoom = (index: number) => {
      running[index] = running[index].filter(({ stays }) => (stays[0].to ?? Number.POSITIVE_INFINITY) > at(arrival));
      const used = (name: string) => running[index].reduce((sum, pod) => sum + (pod.requests[0].amounts[name] ?? 0), 0);
      return Object.entries(amounts).every(
        ([name, amount]) => used(name) + amount <= (spans[index].allocatable[name] ?? 0),
      );
    };
    const first = Math.floor(chance() * nodes * (packs ? 0.35 : 1));
    let index = first;
    while (index < first + nodes && !hasRoom(index % nodes)) index++;
    if (index === first + nodes)
      return ledgerPod(`job-${i}`, [], { amounts, arrival, left: at(end), reason: 'Insufficient cpu' });
    const pod = ledgerPod(`job-${i}`, [[`node-${index % nodes}`, arrival, end < hours ? end : undefined]], { amounts });
    running[index % nodes].push(pod);
    return pod;
  });
  return ledgerOf(hours, spans, all);
}
