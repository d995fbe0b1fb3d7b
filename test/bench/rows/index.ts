import type { Row } from '../bench.ts';
import { idle, repeatedChanges, statusChurn } from './economy.ts';
import { exportCost } from './export.ts';
import { coldStart, manySyncs } from './functions.ts';
import { lag } from './lag.ts';
import { lambdaCopy, lambdaCrds, lambdaTick } from './lambda.ts';
import { canPinCores, ownCore } from './own-core.ts';
import { promote } from './promote.ts';
import { distantCopy, firstCopy, replayRate, shapedCopy } from './rates.ts';
import { readiness } from './readiness.ts';
import { relist } from './relist.ts';
import { replayMemory } from './replay.ts';
import { growth, large, stalledTarget } from './scale.ts';
import { simulate } from './simulate.ts';

/** In the order in which they run: those that compare rates come before those that change the source. */
export const ROWS: Record<string, Row> = {
  'first-copy': firstCopy,
  ...(canPinCores && { 'own-core': ownCore }),
  shaped: shapedCopy,
  distant: distantCopy,
  'replay-rate': replayRate,
  simulate,
  promote,
  relist,
  readiness,
  idle,
  'repeated-changes': repeatedChanges,
  'status-churn': statusChurn,
  lag,
  'lambda-copy': lambdaCopy,
  'lambda-crds': lambdaCrds,
  'lambda-tick': lambdaTick,
  'cold-start': coldStart,
  'many-syncs': manySyncs,
  growth,
  large,
  'stalled-target': stalledTarget,
  'replay-memory': replayMemory,
  export: exportCost,
};
