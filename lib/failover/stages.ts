import { causeOf, isRefusal } from '../apply/failures.ts';
import { groupBy, inParallel } from '../base/collections.ts';
import { Refusal } from '../base/errors.ts';
import { secretValues } from '../base/secrets.ts';
import { formatDuration } from '../config/duration.ts';
import { keyOf } from '../kube/objects.ts';
import { POLICIES } from '../profiles/standby/policies.ts';
import { longEnvValues } from '../rules/shape/pod-templates.ts';
import { shelvedOwnersOf } from '../shelf/owners.ts';
import { type Stage, WEBHOOKS } from './plan.ts';
import { promoteCopy, type ReleaseOptions } from './release.ts';
import { type Restored, restoredOf, type StageReport } from './report.ts';
import { type Copy, idOf } from './survey.ts';
import { canBeAwaited, findUnready, follow, type Pending, type WaitTools, whyWouldLock } from './waiting.ts';

export const WRITES_AT_ONCE = 32;
/** A refusal may come of the order of the writes, so each copy gets a second turn. */
const TURNS = 2;
const MOST_GENERATIONS = 16;

export type StageTools = ReleaseOptions & WaitTools & { wait: boolean };

/** Carries out the stages of one promotion, and keeps what came of each copy. */
export class StageRunner {
  promoted = 0;
  readonly restored: Restored[] = [];
  readonly reports = new Map<string, StageReport>();
  /** What a stage was still waiting for when its time was up. No later stage is begun then. */
  unready: Pending = new Map();
  private readonly refusals = new Map<string, { turns: number; cause: string }>();

  /** It has yet to be promoted, and has not used up its turns. */
  readonly isDue = (copy: Copy): boolean =>
    copy.state !== 'promoted' && (this.refusals.get(idOf(copy))?.turns ?? 0) < TURNS;

  causeOf(copy: Copy): string | undefined {
    return this.refusals.get(idOf(copy))?.cause;
  }

  async run(stages: Stage[], tools: StageTools): Promise<void> {
    const { clock } = tools;
    for (const stage of stages) {
      const due = stage.copies.filter(this.isDue);
      if (due.length === 0 && this.reports.has(stage.name)) continue;
      const [began, before] = [clock.now(), this.promoted];
      if (stage.name === WEBHOOKS) await this.addPolicies(due, tools);
      else for (const generation of ownersFirst(due)) await this.promoteAll(generation, tools);

      const awaited = tools.wait ? stage.copies.filter(canBeAwaited) : [];
      this.unready = await follow(tools, stage.name, awaited.length, async () => {
        // What was refused may be taken once the rest of its stage, such as a webhook's backend, is up.
        const pending = await findUnready(tools, awaited);
        if (pending.size > 0 || !tools.wait) return pending;
        const again = due.filter((copy) => this.causeOf(copy) && this.isDue(copy));
        await this.promoteAll(again, tools);
        return again.length > 0 ? findUnready(tools, awaited) : pending;
      });
      const report = this.reports.get(stage.name) ?? { name: stage.name, promoted: 0, seconds: 0 };
      report.promoted += this.promoted - before;
      report.seconds = Math.round((report.seconds ?? 0) * 10 + (clock.now() - began) / 100) / 10;
      this.reports.set(stage.name, report);
      if (this.unready.size > 0) return;
      const isWhole = due.every((copy) => !this.causeOf(copy));
      if (tools.wait && isWhole)
        tools.onProgress?.(`${stage.name}: ready after ${formatDuration(report.seconds * 1000)}.`);
    }
  }

  /** With or without `--wait`, each is created only once its backend answers. */
  private async addPolicies(due: Copy[], tools: StageTools): Promise<void> {
    const order = [...POLICIES.keys()];
    let waiting = due.toSorted((a, b) => order.indexOf(a.resource.id) - order.indexOf(b.resource.id));
    const late = await follow(tools, WEBHOOKS, due.length, async () => {
      const pending: Pending = new Map();
      const safe = new Set<Copy>();
      // All are tried before any is created, since a new webhook would see the later probes too.
      await inParallel(waiting, WRITES_AT_ONCE, (copy) =>
        this.attempt(copy, async () => {
          const cause = await whyWouldLock(tools, copy);
          if (cause) pending.set(copy, cause);
          else safe.add(copy);
        }),
      );
      for (const copy of waiting) if (safe.has(copy)) await this.promoteAll([copy], tools);
      waiting = waiting.filter((copy) => pending.has(copy));
      return pending;
    });
    for (const [copy, cause] of late)
      this.refusals.set(idOf(copy), { turns: TURNS, cause: `it stays shelved, because ${cause}` });
  }

  private promoteAll(copies: Copy[], tools: StageTools): Promise<void> {
    return inParallel(copies, WRITES_AT_ONCE, (copy) =>
      this.attempt(copy, async () => {
        const changes = await promoteCopy(copy, tools);
        if (changes) this.promoted++;
        this.restored.push(...restoredOf(copy, changes ?? []));
        this.refusals.delete(idOf(copy));
      }),
    );
  }

  /** One object that the target refuses must not keep the others from starting. */
  private async attempt(copy: Copy, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!isRefusal(error) && !(error instanceof Refusal)) throw error;
      const body = copy.body ?? copy.entry?.object;
      const secrets = body && (body.kind === 'Secret' ? secretValues(body) : longEnvValues(body));
      const turns = (this.refusals.get(idOf(copy))?.turns ?? 0) + 1;
      this.refusals.set(idOf(copy), { turns, cause: causeOf(error, secrets) });
    }
  }
}

/** Batches in which a shelved owner comes before what names it. In each, workloads go first, so that they start early. */
function ownersFirst(copies: Copy[]): Copy[][] {
  const shelved = new Map(
    copies.filter(({ entry }) => entry).map((it) => [`${it.resource.kind} ${keyOf(it.name)}`, it]),
  );
  const generationOf = (copy: Copy, depth = 0): number => {
    const body = copy.entry?.object ?? copy.body;
    const owners = (body && depth < MOST_GENERATIONS ? shelvedOwnersOf(body) : []).flatMap(
      ({ kind, name }) =>
        shelved.get(`${kind} ${keyOf({ ...copy.name, name })}`) ?? shelved.get(`${kind} ${name}`) ?? [],
    );
    return Math.max(0, ...owners.map((owner) => generationOf(owner, depth + 1) + 1));
  };
  const sorted = copies.toSorted((a, b) => b.restores.length - a.restores.length);
  return [...groupBy(sorted, (copy) => generationOf(copy))].sort(([a], [b]) => a - b).map(([, batch]) => batch);
}
