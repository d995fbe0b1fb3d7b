import { groupBy } from '../base/collections.ts';
import { addTo } from './fragmentation.ts';
import type { Ledger, NodeSpan } from './ledger.ts';
import { Series } from './moments.ts';
import { instanceTypeOf, poolOf, zoneOf } from './node-traits.ts';
import { type NodeInUse, resourcesOf, sweepNodes } from './occupancy.ts';
import type { Prices } from './prices.ts';
import { inUnits, isReported, unitOf } from './requests.ts';
import { rounded } from './statistics.ts';

const HOUR = 3_600_000;

/** The Nodes of one pool, instance type or zone. */
export interface Group {
  /** Null for Nodes without such a label. */
  name: string | null;
  nodes: number;
  peakNodes: number;
  nodeHours: number;
  /** Null without prices, or if a Node in use has none. */
  cost: number | null;
  /** The highest cost of the Nodes in use at one time, for an hour. */
  hourlyCost: number | null;
}

/** Means over the recorded time, on the Nodes in use. */
export interface ResourceFigures {
  unit: string;
  requested: number;
  allocatable: number;
  /** `requested` as a share of `allocatable`. */
  utilisation: number;
  stranded: number;
  peakRequested: number;
}

export interface NodeFigures extends Omit<Group, 'name'> {
  /** Instance types that were in use and have no price. */
  unpriced: (string | null)[];
  resources: Record<string, ResourceFigures>;
  pools: Group[];
  instanceTypes: Group[];
  zones: Group[];
  series: { nodes: number[]; utilisation: Record<string, number[]>; stranded: Record<string, number[]> };
  /** For a snapshot: the share of each Node in use that is requested, fullest first. */
  fullness?: Record<string, number[]>;
}

/** Adds up a group's use only when it changes, so the number of groups costs nothing at other times. */
class Meter {
  inUse = 0;
  private rate = 0;
  private unpriced = 0;
  private held = { inUse: 0, rate: 0, since: 0 };
  private readonly totals = { peakNodes: 0, nodeHours: 0, cost: 0, hourlyCost: 0, isPriced: true };

  count(price: number | undefined, sign: number): void {
    this.inUse += sign;
    if (price === undefined) this.unpriced += sign;
    else this.rate += sign * price;
  }

  settle(time: number): void {
    const { totals, held, inUse, rate } = this;
    totals.nodeHours += (held.inUse * (time - held.since)) / HOUR;
    totals.cost += (held.rate * (time - held.since)) / HOUR;
    totals.peakNodes = Math.max(totals.peakNodes, inUse);
    totals.hourlyCost = Math.max(totals.hourlyCost, rate);
    totals.isPriced &&= this.unpriced === 0;
    this.held = { inUse, rate, since: time };
  }

  read(spans: NodeSpan[], prices: Prices | undefined): Omit<Group, 'name'> {
    const { peakNodes, nodeHours, cost, hourlyCost, isPriced } = this.totals;
    const money = (value: number): number | null => (prices && isPriced ? rounded(value) : null);
    const nodes = new Set(spans.map(({ name }) => name)).size;
    return { nodes, peakNodes, nodeHours: rounded(nodeHours), cost: money(cost), hourlyCost: money(hourlyCost) };
  }
}

/** `last` is where the series end: the ledger's end, or that of its last stay. */
export function measureNodes(ledger: Ledger, last: number, prices: Prices | undefined): NodeFigures {
  const whole = new Meter();
  const [pools = [], instanceTypes = [], zones = []] = [poolOf, instanceTypeOf, zoneOf].map((nameOf) =>
    [...groupBy(ledger.nodes, ({ labels }) => nameOf(labels))].map(([name, spans]) => ({
      name,
      spans,
      meter: new Meter(),
    })),
  );
  const priceOf = ({ labels }: NodeSpan) => prices?.hourly.get(instanceTypeOf(labels)?.toLowerCase() ?? '');
  const accounts = new Map(ledger.nodes.map((span) => [span, { price: priceOf(span), meters: [whole] }]));
  for (const { spans, meter } of [...pools, ...instanceTypes, ...zones])
    for (const span of spans) accounts.get(span)?.meters.push(meter);

  const names = resourcesOf(ledger);
  const usage = new Usage(names, ledger.start, ledger.end, last);
  const nodeSeries = new Series(ledger.start, last);
  const changed = new Set<Meter>();
  const atSnapshot = new Set<NodeInUse>();
  let lastLook = ledger.start;
  sweepNodes(ledger, names, {
    count(node, sign) {
      const { price, meters = [] } = accounts.get(node.span) ?? {};
      for (const meter of meters) {
        meter.count(price, sign);
        changed.add(meter);
      }
      if (node.allocatable.some(Boolean)) usage.count(node, sign);
      if (last === ledger.start) atSnapshot.add(node);
    },
    look(from, to) {
      for (const meter of changed) meter.settle(from);
      changed.clear();
      nodeSeries.hold(whole.inUse, from, to);
      usage.hold(from, to);
      lastLook = to;
    },
  });
  for (const { meter } of [{ meter: whole }, ...pools, ...instanceTypes, ...zones]) meter.settle(lastLook);

  const read = (groups: typeof pools): Group[] =>
    groups.map(({ name, spans, meter }) => ({ name, ...meter.read(spans, prices) }));
  const types = read(instanceTypes);
  const { resources, utilisation, stranded } = usage.read();
  const fullnessOf = (name: string): number[] => {
    const i = names.indexOf(name);
    const nodes = [...atSnapshot].filter(({ allocatable }) => allocatable[i]);
    return nodes.map((node) => rounded((node.requested[i] ?? 0) / (node.allocatable[i] ?? 1))).sort((a, b) => b - a);
  };
  return {
    ...whole.read(ledger.nodes, prices),
    unpriced: prices ? types.filter(({ cost }) => cost === null).map(({ name }) => name) : [],
    resources,
    pools: read(pools),
    instanceTypes: types,
    zones: read(zones),
    series: { nodes: nodeSeries.values, utilisation, stranded },
    fullness:
      last === ledger.start ? Object.fromEntries(Object.keys(resources).map((it) => [it, fullnessOf(it)])) : undefined,
  };
}

const PARTS = ['requested', 'allocatable', 'stranded'] as const;

/** What the Nodes in use hold of each resource: now, summed over time, and as series. */
class Usage {
  private readonly now;
  private readonly overTime;
  private readonly each;

  constructor(
    names: string[],
    private readonly start: number,
    private readonly end: number,
    last: number,
  ) {
    const zero = () => new Float64Array(names.length);
    this.now = { requested: zero(), allocatable: zero(), stranded: zero() };
    this.overTime = { requested: zero(), allocatable: zero(), stranded: zero() };
    const series = () => new Series(start, last);
    this.each = names.map((name, i) => ({ name, i, peak: 0, utilisation: series(), stranded: series() }));
  }

  count(node: NodeInUse, sign: number): void {
    for (const part of PARTS) addTo(this.now[part], node[part], sign);
  }

  hold(from: number, to: number): void {
    const { now, overTime, start, end } = this;
    // Past the end only the backlog runs, which would thin out the means. A snapshot has its one instant.
    const weight = end > start ? (Math.min(to, end) - Math.min(from, end)) / (end - start) : Number(to === start);
    for (const part of PARTS) addTo(overTime[part], now[part], weight);
    for (const resource of this.each) {
      const [requested = 0, allocatable] = [now.requested[resource.i], now.allocatable[resource.i]];
      resource.peak = Math.max(resource.peak, requested);
      resource.utilisation.hold(allocatable ? requested / allocatable : 0, from, to);
      resource.stranded.hold(now.stranded[resource.i] ?? 0, from, to);
    }
  }

  read() {
    const shown = this.each.filter(({ name, peak }) => isReported(name, peak > 0));
    const byName = <T>(of: (resource: (typeof shown)[number]) => T): Record<string, T> =>
      Object.fromEntries(shown.map((resource) => [resource.name, of(resource)]));
    return {
      resources: byName(({ name, i, peak }): ResourceFigures => {
        const [requested = 0, allocatable = 0, stranded = 0] = PARTS.map((part) => this.overTime[part][i] ?? 0);
        return {
          unit: unitOf(name),
          requested: inUnits(name, requested),
          allocatable: inUnits(name, allocatable),
          utilisation: allocatable > 0 ? rounded(requested / allocatable) : 0,
          stranded: inUnits(name, stranded),
          peakRequested: inUnits(name, peak),
        };
      }),
      utilisation: byName(({ utilisation }) => utilisation.values.map(rounded)),
      stranded: byName(({ name, stranded }) => stranded.values.map((value) => inUnits(name, value))),
    };
  }
}
