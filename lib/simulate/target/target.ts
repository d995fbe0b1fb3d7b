import type { Resource } from '../../kube/objects.ts';
import type { ControlPlane } from '../control-plane/control-plane.ts';
import type { Candidate } from '../control-plane/scheduler.ts';
import { hasFeature } from '../control-plane/tuning.ts';
import type { ObjectStep } from '../input/steps.ts';
import { Activity } from './activity.ts';
import { NotingClient } from './client.ts';
import { Devices } from './devices.ts';
import { TargetObjects } from './objects.ts';
import { TargetPods } from './pods.ts';
import { GANG_LOG_FLAGS, LOG_FLAGS, parseLogLine } from './scheduler-log.ts';
import { Volumes } from './volumes.ts';

const ASYNC_PREEMPTION = 'SchedulerAsyncPreemption';

export interface TargetOptions {
  /** It must be empty, and have no scheduler yet. */
  plane: ControlPlane;
  candidate: Candidate;
  /** The candidate has a binary of its own, whose plugins may know any kind of gang. */
  isOwnBuild?: boolean;
  /** By `schedulerName`, how long to wait for a verdict, if not as long as for all else. */
  patienceMs?: Map<string, number>;
  signal?: AbortSignal;
  onNote(text: string): void;
}

/** One run's cluster, with the candidate's scheduler. */
export class Target {
  readonly activity: Activity;
  readonly objects: TargetObjects;
  readonly pods: TargetPods;
  readonly volumes: Volumes;
  readonly devices: Devices;
  /** The scheduler has deleted every victim by the time that it names the preemptor's Node. */
  preemptsAtOnce = true;
  knowsNativeGangs = false;
  readonly #client: NotingClient;

  constructor(readonly options: TargetOptions) {
    const { plane, signal, onNote } = options;
    const client = new NotingClient(plane.access, { side: 'target' });
    this.#client = client;
    this.activity = new Activity(signal ? [signal, plane.died] : [plane.died]);
    this.objects = new TargetObjects(client, this.activity, onNote);
    this.pods = new TargetPods(client, this.activity, this.objects, (key) => plane.erasePod(key));
    this.volumes = new Volumes(client, this.objects, this.activity);
    this.devices = new Devices(client, this.objects, this.activity);
  }

  async apply(step: ObjectStep): Promise<void> {
    if (this.devices.admits(step) && (await this.volumes.admits(step))) this.objects.apply(step);
  }

  /** The scheduler starts after the opening objects are written, and reads them all before it takes a Pod. */
  async open(resources: Resource[], hasGangs: boolean): Promise<void> {
    const { plane, candidate, isOwnBuild } = this.options;
    const has = (feature: string) => hasFeature(candidate.binaries.scheduler, feature, this.activity.signal);
    await this.objects.open(resources);
    const canWait = await has(ASYNC_PREEMPTION);
    const minor = Number(/^v1\.(\d+)/.exec(candidate.version ?? '')?.[1] ?? 0);
    this.preemptsAtOnce = canWait || minor < 32;
    this.knowsNativeGangs = minor >= 35 || (await has('GangScheduling'));
    const flags = [
      ...(hasGangs && (isOwnBuild || this.knowsNativeGangs) ? GANG_LOG_FLAGS : LOG_FLAGS),
      ...(canWait ? [`--feature-gates=${ASYNC_PREEMPTION}=false`] : []),
    ];
    await this.pods.follow();
    await plane.startScheduler(candidate, { flags, onLog: (line) => this.#hear(line) });
  }

  /** Resolves once a Pod that is created next will be judged against every change so far. */
  async allHeard(): Promise<void> {
    await this.objects.allHeard();
    await this.pods.allHeard();
  }

  async close(): Promise<void> {
    this.activity.close();
    await this.objects.close();
    this.#client.close();
  }

  #hear(line: string): void {
    const event = parseLogLine(line);
    if (!event) return;
    const { heard, pod, node = '' } = event;
    if (pod) this.pods.hear(heard, pod, node);
    else this.objects.hear(heard, node);
    this.activity.notify();
  }
}
