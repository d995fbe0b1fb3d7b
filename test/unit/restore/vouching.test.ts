import { expect, onTestFinished, test } from 'vitest';
import { ApiError } from '../../../lib/kube/api.ts';
import { Ledger } from '../../../lib/record/ledger.ts';
import { record } from '../../../lib/record/recorder.ts';
import { MemorySource } from '../../../lib/sources/memory-source.ts';
import { eventsIn, saved } from '../../cluster/record/helpers.ts';
import { configMap, namespace, service } from '../../local/builders.ts';
import { VirtualTime } from '../../local/virtual-time.ts';
import { changesIn, exported, iso, syncWith, valuesAt } from './support.ts';

const MINUTE = 60_000;

/** The real recorder, with its default timings on a virtual clock. */
function world(keys = {}) {
  const time = new VirtualTime();
  const source = new MemorySource({ endpoint: 'source', identity: 'source', version: 1 });
  onTestFinished(() => source.close());
  const put = (object) => source.put(object, object.metadata.name, source.version + 1);
  const set = (name: string, value: string) => put(configMap(`shop/${name}`, { data: { value } }));
  put(namespace('shop'));
  set('a', '1');
  const events = [];

  /** While `fails` says so, lists and watches get that status. A watch that is open fails with its next event. */
  const faults = { fails: (_resource): number | undefined => undefined, isSilent: false, onlyWatches: false };
  const check = (resource) => {
    const code = faults.fails(resource);
    if (code) throw new ApiError({ code, message: 'it fails' });
  };
  for (const verb of ['list', 'position', 'watch']) {
    const call = source[verb].bind(source);
    source[verb] = async (resource, options) => {
      if (verb === 'watch' || !faults.onlyWatches) check(resource);
      const reply = await call(resource, options);
      if (verb !== 'watch') return reply;
      return (async function* () {
        for await (const event of reply) {
          while (faults.isSilent) await time.clock().sleep(1000);
          check(resource);
          yield event;
        }
      })();
    };
  }

  async function start(options = {}) {
    let isKilled = false;
    const journal = {
      name: 'file',
      flushMs: 1000,
      heartbeatMs: 1000,
      followsChanges: true,
      append: async (lines) => void (isKilled || events.push(...eventsIn(lines))),
      async heartbeat(mark) {
        if (!isKilled && events.length > 0) events.at(-1).kubeSyncer.mark = mark;
      },
      async load() {
        const ledger = new Ledger();
        for (const event of structuredClone(events)) ledger.enter(event);
        return ledger;
      },
    };
    const stopping = new AbortController();
    onTestFinished(() => stopping.abort());
    const sync = syncWith({ resources: ['namespaces', 'configmaps', 'services'], ...keys, ...options.keys });
    let hasStarted = false;
    const onEvent = () => (hasStarted = true);
    const done = record({
      sync,
      source,
      journal,
      signal: stopping.signal,
      clock: time.clock(),
      isLast: true,
      onEvent,
      ...options,
    });
    // Rules are loaded in real time.
    while (!hasStarted) await Promise.race([done, time.pass(0)]);
    await time.pass(10_000);
    const stop = async () => {
      stopping.abort();
      await time.pass(10);
      await done;
    };
    const kill = () => {
      isKilled = true;
      return stop();
    };
    return { stop, kill };
  }
  /** Lets time pass, and returns the middle of it. */
  const pass = async (ms: number) => time.pass(ms).then(() => time.time - ms / 2);
  const file = () => saved(events.map((event) => `${JSON.stringify(event)}\n`).join(''));
  return { time, source, put, set, start, pass, file, faults, events };
}

const refusal = (promise) =>
  promise.then(
    () => 'it was exported',
    ({ message }) => message,
  );
const timesIn = (message: string) =>
  message
    .split('nearest')[1]
    .split('To fix')[0]
    .match(/\d{4}-\S+Z/g)
    .map(Date.parse);

test('a quiet recorder vouches for every second, and one that was down for none of its absence', async () => {
  const { set, start, pass, file, time } = world();
  const before = await pass(MINUTE);
  const first = await start();
  const quiet = await pass(10 * MINUTE);
  set('a', '2');
  const changed = await pass(MINUTE);
  const stoppedAt = time.time;
  await first.stop();
  set('a', '3');
  const down = await pass(10 * MINUTE);
  set('a', '4');
  const resumedAt = time.time;
  await start();
  const later = await pass(MINUTE);

  expect(await valuesAt(file(), quiet)).toEqual({ a: '1' });
  expect(await valuesAt(file(), changed)).toEqual({ a: '2' });
  expect(await valuesAt(file(), later)).toEqual({ a: '4' });
  const message = await refusal(valuesAt(file(), down));
  expect(message).toContain('the recorder was down');
  const [earlier, next] = timesIn(message);
  expect(earlier).toBe(stoppedAt);
  expect(next).toBeGreaterThanOrEqual(resumedAt);
  expect([await valuesAt(file(), earlier), await valuesAt(file(), next)]).toEqual([{ a: '2' }, { a: '4' }]);
  expect(await refusal(valuesAt(file(), before))).toMatch(/before the recording starts. The nearest time that/);
  expect(await refusal(valuesAt(file(), time.time + MINUTE))).toMatch(
    /after the recording ends. The nearest time that/,
  );

  const { changes, gaps } = await changesIn(file());
  expect(changes.map(({ late, fields }) => [fields[0].to, late])).toEqual([
    ['2', undefined],
    ['3', true],
    ['4', true],
  ]);
  expect(changes[1].before).toBe(iso(stoppedAt));
  expect(gaps).toEqual([{ from: iso(earlier), until: iso(next) }]);
});

test('a handover between windows is refused only for what changed during it, or where a list came between', async () => {
  const { put, set, start, pass, file, faults } = world();
  set('b', '1');
  put(service('shop/web'));
  const handOver = async (window, meanwhile = () => {}) => {
    await window.stop();
    const between = await pass(4000);
    meanwhile();
    return { between, next: await start({ isLast: false }) };
  };
  const quiet = await handOver(await start({ isLast: false }));
  const busy = await handOver(quiet.next, () => {
    for (const value of ['2', '1']) set('b', value);
    put(service('shop/web', { status: { loadBalancer: { ingress: [{ ip: '10.1.1.1' }] } } }));
  });
  const codes = [410];
  const expired = await handOver(busy.next, () => {
    faults.fails = ({ id }) => (id === 'configmaps' ? codes.pop() : undefined);
    faults.onlyWatches = true;
  });
  await expired.next.stop();

  expect(await valuesAt(file(), quiet.between)).toEqual({ a: '1', b: '1' });
  for (const criteria of [{ kinds: ['cm'], name: 'a' }, { kinds: ['svc'] }]) {
    expect((await exported(file(), { at: busy.between }, criteria)).manifests).toHaveLength(1);
  }
  expect(await refusal(valuesAt(file(), busy.between))).toContain('the choice changed at about that time');
  expect(await refusal(valuesAt(file(), expired.between))).toContain('the recorder was down or behind then');
  expect((await changesIn(file())).gaps).toHaveLength(2);
  expect((await changesIn(file(), {}, { kinds: ['cm'], name: 'a' })).gaps).toHaveLength(1);
});

test('a killed recorder does not vouch for the changes that it had yet to store', async () => {
  const { set, start, pass, file, time } = world();
  const recorder = await start();
  set('a', '2');
  const lost = await pass(500);
  await recorder.kill();
  expect(await refusal(valuesAt(file(), lost))).toContain('after the recording ends');
  const { at, notes } = await exported(file());
  expect(at).toBeLessThan(lost);
  expect(notes).toContainEqual(expect.stringContaining('no end mark'));
  await time.pass(MINUTE);
  await (await start()).stop();
  expect(await refusal(valuesAt(file(), lost))).toContain('the recorder was down');
  expect(await valuesAt(file())).toEqual({ a: '2' });
  expect((await exported(file())).notes).not.toContainEqual(expect.stringContaining('no end mark'));
});

test('a catch-up vouches for the moment at which it ran, and not for the time between two', async () => {
  const { set, start, pass, file } = world();
  await start({ once: true });
  const { at } = await exported(file());
  set('a', '2');
  const between = await pass(MINUTE);
  await start({ once: true });
  expect([await valuesAt(file(), at), await valuesAt(file())]).toEqual([{ a: '1' }, { a: '2' }]);
  expect(await refusal(valuesAt(file(), between))).toContain('the recorder was down');
});

test.each([
  ['expired history', 410],
  ['a short outage', 500],
])('takes back the time in which a dead watch looked quiet, after %s', async (_, code) => {
  const { set, start, pass, file, faults } = world();
  await start();
  set('b', '1');
  const sound = await pass(1);
  await pass(2000);
  faults.isSilent = true;
  set('a', '2');
  const missed = await pass(20_000);
  const codes = [code];
  Object.assign(faults, { isSilent: false, fails: ({ id }) => (id === 'configmaps' ? codes.pop() : undefined) });
  await pass(MINUTE);
  expect(await refusal(valuesAt(file(), missed))).toContain('the recorder was down or behind');
  expect(await valuesAt(file())).toEqual({ a: '2', b: '1' });
  expect(await valuesAt(file(), Math.floor(sound))).toEqual({ a: '1', b: '1' });
});

test('vouches for nothing while its first list is under way', async () => {
  const { start, file, faults } = world();
  faults.fails = ({ id }) => (id === 'configmaps' ? 500 : undefined);
  await (await start()).stop();
  expect(await refusal(exported(file()))).toContain('it can vouch for no time');
});

test('refuses a choice that a forbidden resource or a failed object belongs to, and serves any other', async () => {
  const select = { resources: { configmaps: { where: "object.data.value != 'x'" } } };
  const { put, start, file, faults } = world({ select });
  put(service('shop/web'));
  put(configMap('other/broken', { data: { else: '1' } }));
  faults.fails = ({ id }) => (id === 'services' ? 403 : undefined);
  await (await start()).stop();
  const namesIn = async (criteria) =>
    (await exported(file(), {}, criteria)).manifests.map(({ object }) => object.metadata.name);
  expect(await refusal(namesIn({ namespace: 'shop' }))).toContain('could not record services then');
  expect(await refusal(namesIn({ kinds: ['svc'] }))).toContain('could not record services then');
  expect(await refusal(namesIn({ kinds: ['cm'] }))).toContain('could not record configmaps other/broken then');
  expect(await namesIn({ kinds: ['cm'], namespace: 'shop' })).toEqual(['a']);
});

test('refuses just the objects that a transform changed', async () => {
  const transforms = [
    { match: { where: "object.metadata.name == 'b'" }, mergePatch: { data: { value: 'for the standby' } } },
  ];
  const { set, start, file } = world({ transforms });
  set('b', 'for production');
  await (await start()).stop();
  expect(await refusal(exported(file()))).toContain('may have changed configmaps shop/b, so');
  expect((await exported(file(), {}, { kinds: ['cm'], name: 'a' })).manifests).toHaveLength(1);
  expect((await exported(file(), { transformed: true })).manifests).toHaveLength(3);
});

test('refuses the part of a recording that is redacted, and all of an anonymised one', async () => {
  const { start, pass, file } = world();
  const redacting = await start({ keys: { redact: undefined } });
  const early = await pass(MINUTE);
  await redacting.stop();
  expect(await refusal(exported(file()))).toContain('it is redacted');
  await start();
  expect(await refusal(valuesAt(file(), early))).toContain('it is redacted');
  expect(await valuesAt(file())).toEqual({ a: '1' });

  const shared = world();
  await shared.start({ anonymizeKey: 'a key for hashing names' });
  expect(await refusal(exported(shared.file()))).toContain('it is anonymised');
});

test('history tells an object that left the selection from one that was deleted', async () => {
  const { set, source, start, pass, file } = world({
    select: { resources: { configmaps: { where: "object.data.value != 'out'" } } },
  });
  set('b', '1');
  await start();
  set('a', 'out');
  source.remove('/ConfigMap', 'shop/b', source.version + 1);
  await pass(MINUTE);
  expect((await changesIn(file())).changes).toMatchObject([
    { action: 'leave', key: 'shop/a' },
    { action: 'delete', key: 'shop/b' },
  ]);
});

test('history calls an object that was made during a long gap created, and an older one entered', async () => {
  const { put, start, pass, file, time } = world();
  const madeAt = (name: string, at: number) =>
    put(configMap(`shop/${name}`, { metadata: { creationTimestamp: iso(at) } }));
  await (await start()).stop();
  madeAt('new', await pass(MINUTE));
  madeAt('old', time.time - 60 * MINUTE);
  await pass(10 * MINUTE);
  await start();
  expect((await changesIn(file())).changes).toMatchObject([
    { action: 'create', key: 'shop/new', late: true },
    { action: 'enter', key: 'shop/old' },
  ]);
});
