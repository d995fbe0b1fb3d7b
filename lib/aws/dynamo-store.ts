import { gunzipSync, gzipSync } from 'node:zlib';
import {
  type AttributeValue,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import { messageOf, SyncError } from '../base/errors.ts';
import type { Store, Stored } from '../state/store.ts';
import { awsFailure, clientSettings, regionOf } from './clients.ts';
import { TABLE_KEY } from './table.ts';

// Three tries fit well inside a lease.
const TIMEOUT_MS = 3000;

/** Each kilobyte of each write is paid for, so a larger record is compressed. A smaller one stays readable. */
const MOST_PLAIN_BYTES = 8000;
/** Stands in for a compressed value, and makes a release that cannot unpack it ask for an upgrade. */
const PACKED_VALUE = '{"format":2}';
/** The attributes' names and the token. */
const ITEM_OVERHEAD_BYTES = 70;

const NO_RECORD = 'attribute_not_exists(#key)';
const AS_EXPECTED = '#token = :expected';
// The SDK repeats a put whose reply was lost, and the repeat meets the first one's record.
const ALREADY_STORED = '#token = :next';

export class DynamoStore implements Store {
  readonly location: string;
  readonly #table: string;
  readonly #client: DynamoDBClient;
  readonly #billedKb = new Map<string, number>();

  /** `table` is a name or an ARN. */
  constructor(table: string, client?: DynamoDBClient) {
    this.location = `dynamodb://${table}`;
    this.#table = table;
    this.#client = client ?? new DynamoDBClient(clientSettings({ region: regionOf(table), timeoutMs: TIMEOUT_MS }));
  }

  async get(key: string): Promise<Stored | undefined> {
    const command = new GetItemCommand({ TableName: this.#table, Key: keyOf(key), ConsistentRead: true });
    const { Item } = await this.#client.send(command).catch((error) => this.#fail(error, 'GetItem'));
    return Item && { value: unpack(Item), token: Item.token?.S ?? '' };
  }

  put(key: string, next: Stored, expected: string | undefined): Promise<boolean> {
    const condition = tokenIs(expected);
    const { attributes, bytes } = pack(next.value);
    this.#billedKb.set(key, this.billedKb(key) + Math.ceil((ITEM_OVERHEAD_BYTES + key.length + bytes) / 1024));
    const command = new PutItemCommand({
      TableName: this.#table,
      Item: { ...keyOf(key), ...attributes, token: { S: next.token } },
      ConditionExpression: `${condition.clause} OR ${ALREADY_STORED}`,
      ExpressionAttributeNames: { '#token': 'token', ...condition.names },
      ExpressionAttributeValues: { ':next': { S: next.token }, ...condition.values },
    });
    return this.#accepted(this.#client.send(command), 'PutItem');
  }

  delete(key: string, expected: string): Promise<boolean> {
    const condition = tokenIs(expected);
    const command = new DeleteItemCommand({
      TableName: this.#table,
      Key: keyOf(key),
      ConditionExpression: `${condition.clause} OR ${NO_RECORD}`,
      ExpressionAttributeNames: { '#token': 'token', '#key': TABLE_KEY },
      ExpressionAttributeValues: condition.values,
    });
    return this.#accepted(this.#client.send(command), 'DeleteItem');
  }

  billedKb(key: string): number {
    return this.#billedKb.get(key) ?? 0;
  }

  close(): void {
    this.#client.destroy();
  }

  async #accepted(write: Promise<unknown>, action: string): Promise<boolean> {
    try {
      await write;
      return true;
    } catch (error) {
      if (error instanceof Error && error.name === 'ConditionalCheckFailedException') return false;
      return this.#fail(error, action);
    }
  }

  #fail(error: unknown, action: string): never {
    const object = `state ${this.location}`;
    if (/key element does not match|Missing the key/.test(messageOf(error))) {
      const remedy = `use a table whose only key is the string "${TABLE_KEY}"`;
      throw new SyncError({ object, cause: 'the table has another key', remedy });
    }
    throw awsFailure(error, {
      object,
      action: `dynamodb:${action}`,
      ifMissing: 'check the name and AWS_REGION, give the table\'s ARN, or create the table with "cdk deploy"',
    });
  }
}

function pack(value: string): { attributes: Record<string, AttributeValue>; bytes: number } {
  const bytes = Buffer.byteLength(value);
  if (bytes <= MOST_PLAIN_BYTES) return { attributes: { value: { S: value } }, bytes };
  const packed = gzipSync(value);
  return { attributes: { value: { S: PACKED_VALUE }, gzip: { B: packed } }, bytes: packed.length };
}

/** What cannot be unpacked reads as empty, and so as a corrupt record that `resync` replaces. */
function unpack({ value, gzip }: Record<string, AttributeValue>): string {
  if (value?.S !== PACKED_VALUE || !gzip?.B) return value?.S ?? '';
  try {
    return gunzipSync(gzip.B).toString();
  } catch {
    return '';
  }
}

function keyOf(key: string): Record<string, AttributeValue> {
  return { [TABLE_KEY]: { S: key } };
}

interface Condition {
  clause: string;
  names?: Record<string, string>;
  values?: Record<string, AttributeValue>;
}

function tokenIs(expected: string | undefined): Condition {
  if (expected === undefined) return { clause: NO_RECORD, names: { '#key': TABLE_KEY } };
  // An item that was edited by hand may have no token. It reads as empty, and must stay replaceable.
  if (expected === '') return { clause: 'attribute_not_exists(#token)' };
  return { clause: AS_EXPECTED, values: { ':expected': { S: expected } } };
}
