import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseCandidates, prepareCandidates } from '../../lib/simulate/control-plane/candidates.ts';
import { ControlPlane } from '../../lib/simulate/control-plane/control-plane.ts';
import { launch, processesUsing, realScheduler, script, startSandbox } from '../cluster/sandbox/support.ts';
import { Api, container, eventually, forThisTest, namespace, node, pod, serve, tempDir } from '../local/index.ts';

const nothingIsLeftIn = (temp: string) =>
  eventually(() => expect([readdirSync(temp), processesUsing(temp)]).toEqual([[], []]));

test.each(['SIGINT', 'SIGHUP'] as const)('%s during the start leaves no process or file', async (signal) => {
  const { cli, temp } = await launch();
  await eventually(() => processesUsing(temp).some(({ args }) => args.includes('--etcd-servers')), {
    timeoutMs: 60_000,
  });
  cli.kill(signal);
  expect((await cli.exited).stderr).not.toContain('error');
  expect([readdirSync(temp), readdirSync(cli.cwd)]).toEqual([[], []]);
  await nothingIsLeftIn(temp);
});

test('SIGKILL leaves only the kubeconfig, which the next sandbox takes over; that one reports a scheduler that dies', async () => {
  const wrapper = script('wrapper', `"${await realScheduler()}" "$@"`);
  const first = await startSandbox(['--scheduler', `default@${wrapper}`]);
  first.cli.kill('SIGKILL');
  await nothingIsLeftIn(first.temp);
  expect(existsSync(first.kubeconfig)).toBe(true);

  const crashing = script(
    'crashing',
    `"${await realScheduler()}" "$@" && exit; printf 'panic: index out of range\\n\\ngoroutine 1:\\n' >&2; exit 7`,
  );
  const { cli, temp, kubeconfig } = await startSandbox(['--scheduler', `default@${crashing}`], first.cli.cwd);
  const real = processesUsing(temp).find(({ args }) => /^\s*\d+ \S+\/kube-scheduler /.test(args));
  process.kill(real.pid, 'SIGKILL');
  const { code, stderr } = await cli.exited;
  expect(stderr).toContain('error: the scheduler default@crashing: it exited with code 7: panic: index out of range');
  expect([code, existsSync(kubeconfig)]).toEqual([2, false]);
  await nothingIsLeftIn(temp);
});

test('one control plane serves candidate after candidate, each from an empty cluster, despite a lost port', async () => {
  // The first start is sent to a port that is taken.
  const taken = new URL((await forThisTest(serve(() => {}))).url).port;
  const starts = join(tempDir(), 'starts');
  const unlucky = script(
    'unlucky',
    `case "$*" in *--tls-cert-file*) [ -e ${starts} ] || set -- "$@" --secure-port=${taken}; echo >> ${starts};; esac
    exec "${await realScheduler()}" "$@"`,
  );
  const texts = [`default@${unlucky}`, 'most-allocated', 'most-allocated@1.31'];
  const candidates = await prepareCandidates(await parseCandidates(texts));
  const plane = await forThisTest(ControlPlane.start(candidates[0], { isLean: true }));

  const runs = [];
  for (const candidate of candidates) {
    await plane.reset(candidate);
    const { endpoint, ca } = plane.access;
    const api = new Api({ url: endpoint, ca, token: plane.kubeconfig.users[0].user.token });
    expect((await api.get(namespace('default'))).metadata.labels.edited).toBeUndefined();
    await api.patch(namespace('default'), { metadata: { labels: { edited: 'yes' } } });
    await api.createAll(namespace('shop'), node('n1'), node('n2'));
    await plane.startScheduler(candidate);
    const spec = { containers: [container({ cpu: '2', memory: '8Gi' })] };
    await api.createAll(pod('shop/a', { spec }), pod('shop/b', { spec }));
    const chosen = async () => (await api.list('/api/v1/pods')).map(({ spec }) => spec.nodeName);
    await eventually(async () => expect(await chosen()).toEqual([expect.any(String), expect.any(String)]));
    const nodes = new Set(await chosen()).size;
    runs.push({ endpoint, nodes, minor: (await api.get('/version')).minor });
  }
  expect(runs).toMatchObject([{ nodes: 2 }, { nodes: 1, endpoint: runs[0].endpoint }, { nodes: 1, minor: '31' }]);
  expect(readFileSync(starts, 'utf8')).toBe('\n\n');
});
