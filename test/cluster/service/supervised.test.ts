import { expect, test } from 'vitest';
import * as local from '../../local/index.ts';
import { project, syncOf } from '../cli/project.ts';
import { leaseOf, STATE, served, stateMaps } from './support.ts';

const { configMap, eventually, forThisTest, namespace } = local;
const { source, target } = await local.useClusters();
const RUN = ['run', '--wait', '--listen', '127.0.0.1:0', '--state', STATE];
const of = (namespace: string) => ({
  profile: 'mirror',
  resources: ['configmaps'],
  select: { namespaces: [namespace] },
});

test('a second replica takes over from one that is killed under churn, and no copy goes back', async () => {
  await target.create(namespace('ops'));
  const maps = Array.from({ length: 8 }, (_, i) => configMap(`default/m${i}`, { data: { n: '0' } }));
  await source.createAll(maps);
  const path = '/api/v1/namespaces/default/configmaps';
  const watcher = await forThisTest(local.watchForRegressions(target, path, ({ data }) => Number(data?.n)));
  const cli = project(syncOf(source, target, of('default')));
  const first = await cli.start(...RUN);
  await (await served(first)).becomes('demo: running');
  const second = await cli.start(...RUN);
  const waiting = await served(second);
  expect(await waiting.becomes('demo: waiting')).toBe(200);
  expect(await waiting.metrics()).toMatchObject({ 'holds_lease{sync="demo"}': 0, 'applied_total{sync="demo"}': 0 });

  let [n, isChurning] = [0, true];
  const churn = (async () => {
    while (isChurning) await source.patch(maps[++n % maps.length], { data: { n: String(n) } });
  })();
  const copiesMore = async () => {
    const seen = watcher.seen();
    await eventually(() => watcher.seen() > seen + 50);
  };
  await copiesMore();
  first.kill('SIGKILL');
  await waiting.becomes('demo: running');
  expect((await leaseOf(target)).process.pid).toBe(second.child.pid);
  await copiesMore();
  isChurning = false;
  await churn;
  await eventually(async () => {
    for (const map of maps) expect((await target.get(map)).data).toEqual((await source.get(map)).data);
  });
  expect(watcher.regressions).toEqual([]);
  second.kill('SIGTERM');
  expect(await second.exited).toMatchObject({ code: 0 });
});

test('clusters that are down at the start are waited for, and hold up no other sync', async () => {
  await target.create(namespace('ops'));
  const names = ['a', 'b', 'c'];
  await source.createAll(names.flatMap((name) => [namespace(name), configMap(`${name}/settings`)]));
  const [toSource, toTarget] = [
    await forThisTest(local.startProxy(source)),
    await forThisTest(local.startProxy(target)),
  ];
  for (const proxy of [toSource, toTarget]) proxy.on({}, 'reset');
  const running = await project(
    syncOf(toSource, target, { name: 'a', ...of('a') }),
    syncOf(source, toTarget, { name: 'b', ...of('b') }),
    syncOf(source, target, { name: 'c', ...of('c') }),
  ).start(...RUN);
  const server = await served(running);
  expect(await server.becomes('a: failing\nb: failing\nc: running')).toBe(503);
  await eventually(() => target.get(configMap('c/settings')));
  expect(await server.get('/healthz')).toMatchObject({ status: 200 });
  // A scrape does not wait long for the first read of the state.
  await eventually(async () => 'in_step{sync="a"}' in (await server.metrics()));
  const metrics = await server.metrics();
  expect(metrics['failed_windows_total{sync="b"}']).toBeGreaterThan(0);
  // The state of `a` says that it has never reached its source. That of `b` lies in the target that is down.
  expect(metrics).toMatchObject({ 'staleness_seconds{sync="a"}': expect.any(Number), 'in_step{sync="a"}': 0 });
  expect(metrics['staleness_seconds{sync="b"}']).toBeUndefined();

  toSource.clearRules();
  expect(await server.becomes('a: running\nb: failing\nc: running')).toBe(503);
  await eventually(() => target.get(configMap('a/settings')));
  running.kill('SIGTERM');
  expect(await running.exited).toMatchObject({ code: 0 });
});

test('the metrics count what happened, and show no content; a removal is not undone', async () => {
  await target.createAll(namespace('ops'), configMap('default/confidential-clash'));
  await source.createAll(configMap('default/confidential-clash'), configMap('default/confidential-copy'));
  const cli = project(syncOf(source, target, of('default')));
  const running = await cli.start(...RUN);
  const server = await served(running);
  await eventually(() => target.get(configMap('default/confidential-copy')));
  await source.patch(configMap('default/confidential-copy'), { data: { note: 'confidential' } });
  await eventually(async () =>
    expect(await server.metrics()).toMatchObject({
      'applied_total{sync="demo"}': 2,
      'lag_seconds_count{sync="demo"}': 1,
      'parked_objects{sync="demo"}': 1,
      'held_deletes{sync="demo"}': 0,
      'in_step{sync="demo"}': 0,
      'holds_lease{sync="demo"}': 1,
      'phase{sync="demo",phase="running"}': 1,
      'staleness_seconds{sync="demo"}': expect.any(Number),
    }),
  );
  const { text } = await server.get('/metrics');
  expect(text).not.toContain('confidential');
  expect(await server.get('/metrics', { method: 'POST' })).toMatchObject({ status: 405 });
  expect(await server.get('/state')).toMatchObject({ status: 404 });

  const address = server.url.slice('http://'.length);
  expect(await cli.run('run', '--listen', address, '--state', STATE)).toMatchObject({
    code: 2,
    stderr: `error: --listen ${address}: the port is in use. To fix it, stop the program that has it, or choose another port\n`,
  });

  expect(await cli.run('remove', '--yes', '--state', STATE)).toMatchObject({ code: 0 });
  expect(await server.becomes('demo: removed')).toBe(503);
  expect(await stateMaps(target)).toEqual([]);
  expect(await target.find(configMap('default/confidential-copy'))).toBeUndefined();
});
