import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { describe, onTestFinished } from 'vitest';
import { DynamoStore } from '../../../lib/aws/dynamo-store.ts';
import { FolderStore } from '../../../lib/state/folder-store.ts';
import { forThisTest, startTable, tempDir } from '../../local/index.ts';
import { storeContract } from './store-contract.ts';

const backEnds = {
  'a folder': async () => new FolderStore(join(tempDir('state'), 'état du jour')),
  DynamoDB: async () => {
    const { name, url } = await forThisTest(startTable());
    const store = new DynamoStore(name, new DynamoDBClient({ endpoint: url }));
    onTestFinished(() => store.close());
    return store;
  },
};

describe.each(Object.entries(backEnds))('a store in %s', (_, open) => storeContract(open));
