import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { clientSettings } from '../../../lib/aws/clients.ts';
import { segmentName } from '../../../lib/record/format.ts';
import { openRecording, readEvents } from '../../../lib/record/reader.ts';
import { SegmentJournal } from '../../../lib/record/segment-journal.ts';
import { openSegments } from '../../../lib/run/connect.ts';
import { fixturePath, restore, withCursors } from '../../fixtures/first-release/restore.ts';
import {
  condaTool,
  configMap,
  differences,
  eventually,
  freePort,
  namespaceForPods,
  node,
  pod,
  runCli,
  startCli,
  startDaemon,
  tempDir,
  useCluster,
  useClusters,
} from '../../local/index.ts';
import { brief, configFile, eventsIn, expectPlayableBlindly, podsIn, recordingOf, succeeds } from './helpers.ts';

const [{ source, target }, fresh, port] = await Promise.all([useClusters(), useCluster('third'), freePort()]);
const endpoint = `http://127.0.0.1:${port}`;
vi.stubEnv('AWS_ENDPOINT_URL_S3', endpoint);
const s3 = new S3Client({ ...clientSettings({ timeoutMs: 60_000 }), endpoint, forcePathStyle: true });
const Bucket = 'traces';

beforeAll(async () => {
  const program = join(await condaTool(['moto']), 'moto_server');
  const moto = startDaemon(program, ['-H', '127.0.0.1', '-p', `${port}`], join(tempDir('moto'), 'log'));
  await moto.ready(() => moto.log().includes('Running on'));
  await s3.send(new CreateBucketCommand({ Bucket }));
  return () => moto.stop();
}, 600_000);

async function stored(prefix: string) {
  const { Contents = [] } = await s3.send(new ListObjectsV2Command({ Bucket, Prefix: `${prefix}/0` }));
  const read = async ({ Key }) =>
    gunzipSync(await (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToByteArray());
  return eventsIn((await Promise.all(Contents.map(read))).join(''));
}

test('loses no event, and repeats none, across a window that is killed before it stores them', async () => {
  await source.createNode(node('n1'));
  await source.createAll(namespaceForPods(), pod('first'));
  const clusters = { source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } };
  const config = ['--config', configFile({ ...clusters, record: { s3: 's3://traces/prod' } })];
  await succeeds(['run', '--once', ...config]);
  const snapshot = await stored('prod');
  expect(snapshot.map(brief)).toContain('Add Pod first');

  const window = await startCli(['run', ...config]);
  await source.create(pod('brief'));
  await eventually(async () => 'brief' in (await podsIn(target)));
  await source.delete(pod('brief'));
  await source.create(pod('second'));
  await eventually(async () => 'second' in (await podsIn(target)));
  window.kill('SIGKILL');
  await window.exited;
  await source.patch(pod('first'), { metadata: { labels: { edited: 'while-down' } } });

  await succeeds(['run', '--once', ...config]);
  const events = await stored('prod');
  const changes = events
    .slice(snapshot.length)
    .map(brief)
    .filter((event) => event !== 'Update Pod brief');
  expect(changes).toEqual(['Add Pod brief', 'Delete Pod brief', 'Add Pod second', 'Update Pod first']);
  expectPlayableBlindly(events);

  await succeeds(['replay', 's3://traces/prod', '--target', fresh.kubeconfig, '--speed', 'max']);
  expect(await differences(source, fresh)).toEqual([]);
});

test('goes on from the segments that the first release stored', async () => {
  const version = await restore(source, 'source');
  for (const name of [1, 2].map(segmentName)) {
    const lines = gunzipSync(readFileSync(fixturePath(`segments/${name}`))).toString();
    await s3.send(new PutObjectCommand({ Bucket, Key: `old/${name}`, Body: gzipSync(withCursors(lines, version)) }));
  }
  const before = await stored('old');
  await source.delete(pod('shop/tool'));
  await succeeds(['record', 's3://traces/old', '--once', '--source', source.kubeconfig]);
  const added = (await stored('old')).slice(before.length);
  expect(added.filter(({ event }) => event !== 'Update').map(brief)).toEqual(['Delete Pod tool']);
});

const opened = async (prefix: string) => {
  const journal = new SegmentJournal(await openSegments(`s3://traces/${prefix}`));
  return { journal, ledger: await journal.load(new AbortController().signal) };
};
const added = (name: string) => recordingOf([[0, 'Add', pod(name)]]);

test('a late writer cannot overwrite its successor’s segment', async () => {
  const [late, successor] = [await opened('race'), await opened('race')];
  await successor.journal.append(added('right'));
  await expect(late.journal.append(added('wrong'))).rejects.toThrow('another recorder');
  expect((await stored('race')).map(brief)).toEqual(['Add Pod right']);
});

test('resumes from its summary without the old segments, which a replay still needs', async () => {
  const { journal } = await opened('long');
  for (let i = 0; i < 20; i++) await journal.append(added(`p${i}`));
  await (await opened('long')).journal.append(added('later'));
  await s3.send(new DeleteObjectCommand({ Bucket, Key: `long/${segmentName(2)}` }));
  expect((await opened('long')).ledger.objectsOf('/Pod').size).toBe(21);
  const result = await runCli(['replay', 's3://traces/long', '--target', fresh.kubeconfig]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('0000000002.jsonl.gz is missing') });
});

test('reads a recording that was uploaded as one object, across its ranges, and never half of each of two', async () => {
  const annotations = { padding: 'x'.repeat(100_000) };
  const Body = recordingOf(
    Array.from({ length: 50 }, (_, i) => [i, 'Add', pod(`p${i}`, { metadata: { annotations } })]),
  );
  const upload = (Body) => s3.send(new PutObjectCommand({ Bucket, Key: 'up/prod.jsonl', Body }));
  await upload(Body);
  const { parts, close } = await openRecording(await openSegments('s3://traces/up/prod.jsonl'));
  onTestFinished(close);
  const names = async () => {
    const all = [];
    for await (const event of readEvents(parts)) all.push(brief(event));
    return all;
  };
  expect(await names()).toEqual(eventsIn(Body).map(brief));
  await upload(Body.replace('p0', 'q0'));
  await expect(names()).rejects.toThrow('it was replaced while it was being read');
  expect(await runCli(['replay', 's3://traces/up/none', '--target', fresh.kubeconfig])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('holds no events'),
  });
});

test('takes snapshots in S3, removes what keep allows, and exports and plays what is left', async () => {
  const [place, counter] = ['s3://traces/kept', (value: string) => configMap('default/counter', { data: { value } })];
  const clusters = { source: { kubeconfig: source.kubeconfig }, target: { kubeconfig: target.kubeconfig } };
  const keys = { profile: 'mirror', resources: ['configmaps'], redact: false, record: { s3: place, keep: '1ms' } };
  const config = ['--config', configFile({ ...clusters, ...keys })];
  await source.createAll(counter('1'), configMap('default/brief'));
  await succeeds(['record', place, '--once', ...config]);
  await source.patch(counter('1'), counter('2'));
  await source.delete(configMap('default/brief'));
  await succeeds(['record', place, '--once', ...config]);
  const { Contents } = await s3.send(new ListObjectsV2Command({ Bucket, Prefix: 'kept/' }));
  expect(Contents.map(({ Key }) => Key).filter((key) => key.includes('jsonl'))).toEqual([
    expect.stringMatching(/^kept\/snapshots\/0+2-/),
  ]);
  expect(JSON.parse((await succeeds(['export', place, '--json'])).stdout).items).toMatchObject([counter('2')]);
  await succeeds(['replay', place, '--speed', 'max', ...config]);
  expect((await target.list('/api/v1/namespaces/default/configmaps')).map(({ data }) => data)).toEqual([
    { value: '2' },
  ]);
});
