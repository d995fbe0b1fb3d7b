// Plays traces to a real scheduler, on one control plane for the whole file.
import { afterAll, beforeAll } from 'vitest';
import type { Ledger } from '../../../lib/compare/ledger.ts';
import { binariesOfVersion } from '../../../lib/simulate/control-plane/binaries.ts';
import { type Candidate, parseCandidates, prepareCandidates } from '../../../lib/simulate/control-plane/candidates.ts';
import { ControlPlane } from '../../../lib/simulate/control-plane/control-plane.ts';
import { openInput } from '../../../lib/simulate/input/open.ts';
import { readScript, type Script } from '../../../lib/simulate/input/script.ts';
import type { Step } from '../../../lib/simulate/input/steps.ts';
import { type PlayOptions, play } from '../../../lib/simulate/player/play.ts';
import { realScheduler } from '../sandbox/support.ts';
import { minuteOf, type Trace } from './trace.ts';

interface Run extends Partial<Omit<PlayOptions, 'steps'>> {
  isPacking?: boolean;
  /** Names that the scheduler is believed to answer for. */
  schedulerNames?: string[];
  steps?(script: Script): Iterable<Step>;
  /** Called on the empty cluster. */
  before?(plane: ControlPlane): Promise<void>;
}

export const scriptOf = async (trace: Trace) => readScript(await openInput(trace.save(), { onNote() {} }));

/** `version` is a Kubernetes version such as 1.31. Without it, the one at hand is used. */
export function useStage(version?: string) {
  let [plane, candidates]: [ControlPlane?, Candidate[]?] = [];
  beforeAll(async () => {
    // Where the programs cannot be had, these skip the tests.
    await (version ? binariesOfVersion(version) : realScheduler());
    const names = ['default', 'most-allocated'].map((name) => (version ? `${name}@${version}` : name));
    candidates = await prepareCandidates(await parseCandidates(names));
    plane = await ControlPlane.start(candidates[0], { isLean: true });
  });
  afterAll(() => plane?.stop());

  return async (
    trace: Trace,
    { isPacking, schedulerNames = ['default-scheduler'], steps, before, ...options }: Run = {},
  ) => {
    const [script, candidate] = [await scriptOf(trace), { ...candidates[isPacking ? 1 : 0], schedulerNames }];
    await plane.reset(candidate);
    await before?.(plane);
    const defaults = { plane, candidate, script, placement: 'reschedule', onNote() {} } as const;
    const ledger = await play({ ...defaults, steps: steps?.(script) ?? script.steps(), ...options });
    return { ledger, recorded: script.recorded };
  };
}

/** Each Pod's stays, as `NODE FROM-TO END` in minutes, and its outcome unless it is `placed`. */
export function storyOf({ pods }: Ledger): Record<string, string> {
  return Object.fromEntries(
    pods.map(({ key, stays, outcome }) => {
      const parts = stays.map(({ node, from, to, end }) =>
        [node, `${minuteOf(from)}-${to === undefined ? '' : minuteOf(to)}`, end !== 'ended' && end]
          .filter(Boolean)
          .join(' '),
      );
      return [key.replace('default/', ''), [...parts, ...(outcome === 'placed' ? [] : [outcome])].join(', ')];
    }),
  );
}
