import { randomUUID } from 'node:crypto';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  type PutObjectCommandInput,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { backoff, systemClock } from '../base/clock.ts';
import { messageOf, Outage, SyncError } from '../base/errors.ts';
import { type Part, type SegmentStore, segmentName, segmentNumber } from '../record/format.ts';
import { awsFailure, clientSettings, statusOf } from './clients.ts';

const RANGE_BYTES = 4 * 2 ** 20;
const MOST_CONFLICTS = 5;

/** The objects of one recording, under `s3://BUCKET/PREFIX`. */
export class SegmentBucket implements SegmentStore {
  readonly name: string;
  readonly flushMs = 10_000;
  readonly heartbeatMs = 60_000;
  readonly #folder: string;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #client: S3Client;
  readonly #encryption: Pick<PutObjectCommandInput, 'ServerSideEncryption' | 'SSEKMSKeyId'>;
  readonly #sending: { abortSignal?: AbortSignal };

  constructor(location: string, signal?: AbortSignal, kmsKey?: string) {
    const [, bucket, prefix] = /^s3:\/\/([^/]+)\/*(.*?)\/*$/.exec(location) ?? [];
    if (!bucket)
      throw new SyncError({ object: location, cause: 'it names no bucket', remedy: 'write s3://BUCKET/PREFIX' });
    this.name = location;
    this.#sending = { abortSignal: signal };
    this.#encryption = kmsKey ? { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: kmsKey } : {};
    this.#bucket = bucket;
    this.#prefix = prefix ? `${prefix}/` : '';
    this.#folder = `s3://${bucket}/${this.#prefix}`;
    // Servers that stand in for S3 seldom have a host name for each bucket.
    const forcePathStyle = Boolean(process.env.AWS_ENDPOINT_URL_S3 ?? process.env.AWS_ENDPOINT_URL);
    this.#client = new S3Client({
      ...clientSettings({ timeoutMs: 15_000 }),
      forcePathStyle,
      followRegionRedirects: true,
    });
  }

  async segments(after = 0, through = Number.POSITIVE_INFINITY): Promise<Map<number, Part>> {
    const segments = new Map<number, Part>();
    for await (const [name, part] of this.#list('', segmentName(after))) {
      const number = segmentNumber(name);
      if (number && number <= through) segments.set(number, part);
      if (number && number >= through) break;
    }
    return segments;
  }

  async has(segment: number): Promise<boolean> {
    return (await this.segments(segment - 1, segment)).size > 0;
  }

  async list(folder: string): Promise<Map<string, Part>> {
    const parts = new Map<string, Part>();
    for await (const [name, part] of this.#list(`${folder}/`)) parts.set(name, part);
    return parts;
  }

  async file(): Promise<Part | undefined> {
    const address = { Bucket: this.#bucket, Key: this.#prefix.slice(0, -1) };
    if (!address.Key) return undefined;
    const name = this.#folder.slice(0, -1);
    const failure = (error: unknown): SyncError | Outage =>
      awsFailure(error, { object: name, action: 's3:GetObject', ifMissing: 'upload it again' });
    const head = await this.#client.send(new HeadObjectCommand(address)).catch((error: unknown) => {
      if (statusOf(error) !== 404) throw failure(error);
    });
    if (!head) return undefined;
    const [client, size] = [this.#client, head.ContentLength ?? 0];
    // In ranges, since it may be larger than memory, and a replay may pause for longer than a connection lasts.
    async function* open(): AsyncIterable<Uint8Array> {
      for (let from = 0; from < size; from += RANGE_BYTES) {
        const range = { ...address, Range: `bytes=${from}-${from + RANGE_BYTES - 1}`, IfMatch: head?.ETag };
        try {
          const { Body } = await client.send(new GetObjectCommand(range));
          if (Body) yield await Body.transformToByteArray();
        } catch (error) {
          if (statusOf(error) !== 412) throw failure(error);
          throw new SyncError({ object: name, cause: 'it was replaced while it was being read' });
        }
      }
    }
    return { name, size, open };
  }

  async read(name: string): Promise<Uint8Array | undefined> {
    try {
      const { Body } = await this.#client.send(new GetObjectCommand(this.#address(name)), this.#sending);
      return await Body?.transformToByteArray();
    } catch (error) {
      if ((error as Error).name === 'NoSuchKey') return undefined;
      throw this.#failure(error, name, 's3:GetObject');
    }
  }

  async write(name: string, bytes: Uint8Array): Promise<void> {
    const put = new PutObjectCommand({ ...this.#address(name), ...this.#encryption, Body: bytes });
    await this.#explained(name, 's3:PutObject', this.#client.send(put, this.#sending));
  }

  async add(number: number, bytes: Uint8Array): Promise<boolean> {
    const [name, writer] = [segmentName(number), randomUUID()];
    const address = this.#address(name);
    for (let tries = 1; ; tries++) {
      try {
        const put = new PutObjectCommand({
          ...address,
          ...this.#encryption,
          Body: bytes,
          IfNoneMatch: '*',
          Metadata: { writer },
        });
        await this.#client.send(put, this.#sending);
        return true;
      } catch (error) {
        if (statusOf(error) === 412) break;
        if (statusOf(error) !== 409) throw this.#failure(error, name, 's3:PutObject');
        // Another request for this name was under way, which may be an earlier try of ours. S3 asks for a retry.
        if (tries === MOST_CONFLICTS) throw new Outage(`${this.#folder}${name}: S3 kept reporting a conflicting write`);
        await systemClock.sleep(backoff(tries, 50, 1000), this.#sending.abortSignal);
      }
    }
    // The SDK's retry of a put whose reply was lost meets that very put.
    const head = this.#client.send(new HeadObjectCommand(address), this.#sending);
    return (await this.#explained(name, 's3:GetObject', head)).Metadata?.writer === writer;
  }

  async remove(name: string): Promise<void> {
    const request = this.#client.send(new DeleteObjectCommand(this.#address(name)), this.#sending);
    await this.#explained(name, 's3:DeleteObject', request);
  }

  close(): void {
    this.#client.destroy();
  }

  async *#list(folder: string, after?: string): AsyncIterable<[name: string, part: Part]> {
    const Prefix = this.#prefix + folder;
    const query = { Bucket: this.#bucket, Prefix, Delimiter: '/', StartAfter: after && Prefix + after };
    try {
      for await (const page of paginateListObjectsV2({ client: this.#client }, query, this.#sending)) {
        for (const { Key = '', Size = 0 } of page.Contents ?? []) {
          const path = Key.slice(this.#prefix.length);
          yield [path.slice(folder.length), { name: this.#folder + path, size: Size, open: () => this.#stream(path) }];
        }
      }
    } catch (error) {
      throw this.#failure(error, '', 's3:ListBucket');
    }
  }

  /** Read whole, since a replay may pause for longer than a connection lasts. A segment is a few megabytes at most. */
  async *#stream(name: string): AsyncIterable<Uint8Array> {
    const bytes = await this.read(name);
    if (!bytes) throw new SyncError({ object: this.#folder + name, cause: 'it was deleted while it was being read' });
    yield bytes;
  }

  #address(name: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + name };
  }

  #explained<T>(name: string, action: string, request: Promise<T>): Promise<T> {
    return request.catch((error: unknown) => Promise.reject(this.#failure(error, name, action)));
  }

  #failure(error: unknown, name: string, action: string): SyncError | Outage {
    if (this.#sending.abortSignal?.aborted) {
      const cause = `${action} had no answer when the window ended. The next window records those changes again`;
      return new Outage(`${this.#folder}${name}: ${cause}`);
    }
    const ifDenied = /kms/i.test(messageOf(error))
      ? "allow kms:Decrypt and kms:GenerateDataKey on the bucket's key. The construct does so for its recordingKey"
      : undefined;
    return awsFailure(error, { object: this.#folder + name, action, ifMissing: 'create the bucket', ifDenied });
  }
}
