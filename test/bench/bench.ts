import type { Json } from '../local/api.ts';
import type { Plane } from '../local/plane.ts';
import { type OwnPlane, SOURCE_CIDR, startPlane } from '../local/start-plane.ts';
import { startTable } from '../local/table.ts';
import { bestConcurrency, bodiesIn } from './ceiling.ts';
import type { Figure } from './figures.ts';
import { PodMould, podName, type Size, surroundings } from './load.ts';
import { savedRecording } from './recording.ts';
import { startStub } from './stub.ts';
import { catchUp, checkpointOf, dropLease, type Wiring } from './worker.ts';

export interface Settings {
  pods: number;
  nodes: number;
  largePods: number;
  seconds: number;
  syncs: number;
  crds: number;
  memoryMb: number;
  rounds: number;
  rows: string[];
  /** The `dist` folder of another version, whose first copy takes turns with this one's. */
  against?: string;
}

export type Row = (bench: Bench) => Promise<Figure[]>;

/** Below this size a new control plane would take longer than the measurement, so one is reset and used again. */
const NEW_PLANE_PODS = 1000;

function once<T>(make: () => Promise<T>) {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

/** What the rows share. Each part is made when a row first asks for it. */
export class Bench {
  readonly settings: Settings;
  readonly size: Size;
  readonly #started: { stop(): unknown }[] = [];

  constructor(settings: Settings) {
    this.settings = settings;
    this.size = { pods: settings.pods, nodes: settings.nodes };
  }

  readonly sourcePlane = once(() => startPlane({ serviceCidr: SOURCE_CIDR }));
  readonly #reusedPlane = once(() => startPlane());
  readonly mould = once(async () => PodMould.cast(await this.sourcePlane()));

  readonly source = once(async () => {
    await (await this.mould()).seed(await this.sourcePlane(), this.size);
    return this.sourcePlane();
  });

  readonly recordingOfCreates = once(async () => savedRecording(await this.mould(), this.size, this.size.pods));

  /** A target and a table that hold the first copy, and how it went. */
  readonly copied = once(async () => {
    const [source, target, table] = await Promise.all([this.source(), startPlane(), startTable()]);
    const run = await this.firstCopy(target, { source, target, table });
    const bodies = await bodiesIn(target);
    return { source, target, table, run, bodies };
  });

  /** The same, ready for a new worker even if an earlier row ended by killing one. */
  async inStep() {
    const copied = await this.copied();
    if ((await checkpointOf(copied.table)).lease) {
      await dropLease(copied.table);
      await catchUp(copied);
    }
    return copied;
  }

  /** The bare client's best. */
  readonly concurrency = once(async () => {
    const { bodies } = await this.copied();
    return bestConcurrency(await this.freshTarget(), bodies).finally(() => this.cleanUp());
  });

  /** Times a first copy into `target`, which `wiring` may reach by another way, and checks that every Pod arrived. */
  async firstCopy(target: Plane, wiring: Wiring) {
    const before = await target.writes({ resource: 'pods' });
    const run = await catchUp(wiring);
    const podWrites = (await target.writes({ resource: 'pods' })) - before;
    await this.expectAllPods(target);
    return { ...run, podWrites, rate: (this.size.pods * 1000) / run.durationMs };
  }

  async expectAllPods(target: Plane) {
    const { items, metadata }: Json = await target.get('/api/v1/pods?limit=1');
    expectCount('Pods in the target', items.length + (metadata.remainingItemCount ?? 0), this.size.pods);
  }

  async freshTarget(): Promise<OwnPlane> {
    if (this.size.pods >= NEW_PLANE_PODS) return this.forThisRow(startPlane());
    await (await this.#reusedPlane()).reset();
    return this.#reusedPlane();
  }

  async emptyStub() {
    return this.forThisRow(startStub(await this.sourcePlane()));
  }

  async loadedStub(size: Size) {
    const [mould, stub] = [await this.mould(), await this.emptyStub()];
    for (const [plural, objects] of Object.entries(surroundings(size))) {
      for (const object of objects) stub.store(plural, object);
    }
    for (let index = 0; index < size.pods; index++) {
      const { namespace, name } = podName(index);
      stub.record('pods', `${namespace}/${name}`, () => mould.pod(index, size));
    }
    return stub;
  }

  async forThisRow<T extends { stop(): unknown }>(starting: Promise<T>) {
    this.#started.push(await starting);
    return starting;
  }

  async cleanUp() {
    for (const each of this.#started.splice(0).reverse()) await each.stop();
  }
}

/** A figure means nothing unless the work was done. */
export function expectCount(what: string, count: number, expected: number) {
  if (count !== expected) throw new Error(`${what}: ${count}, where ${expected} were expected`);
}
