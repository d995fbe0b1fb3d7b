import { describe, onTestFinished } from 'vitest';
import { openStore } from '../../../lib/run/connect.ts';
import { useCluster } from '../../local/index.ts';
import { storeContract } from '../../unit/state/store-contract.ts';

const target = await useCluster('target');

describe('a store in ConfigMaps', () =>
  storeContract(async () => {
    const store = await openStore('configmap://default', { target: { kubeconfig: target.kubeconfig } });
    onTestFinished(() => store.close());
    return store;
  }));
