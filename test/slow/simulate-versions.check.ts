import { describe } from 'vitest';
import { testSettling } from '../cluster/simulate/settling.ts';
import { useStage } from '../cluster/simulate/stage.ts';

// These make a Pod that was turned away wait out a backoff of 1 to 10 s, however soon there is room.
describe.each(['1.29', '1.31'])('Kubernetes %s', (version) => testSettling(useStage(version)));
