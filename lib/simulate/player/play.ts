import type { Ledger } from '../../compare/ledger.ts';
import type { Script } from '../input/script.ts';
import type { Step } from '../input/steps.ts';
import { Target, type TargetOptions } from '../target/target.ts';
import { type Placement, Player, type Progress } from './player.ts';

export interface PlayOptions extends TargetOptions {
  script: Script;
  /** The script's, after any what-ifs. */
  steps: Iterable<Step>;
  placement: Placement;
  /** Kept up to date. */
  progress?: Progress;
}

/** One run of one candidate. */
export async function play(options: PlayOptions): Promise<Ledger> {
  const { script, steps, placement } = options;
  const target = new Target(options);
  const hasGangs = script.recorded.pods.some(({ gang }) => gang);
  const open = (): Promise<void> => target.open(script.resources, hasGangs);
  try {
    return await new Player(target, script.recorded, options.progress).play(steps, placement, open);
  } catch (error) {
    // A request that was cut off says less than the death of the server that it went to.
    throw target.activity.signal.aborted ? target.activity.signal.reason : error;
  } finally {
    await target.close();
  }
}
