import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectNothingLeftIn, processesUsing, realScheduler } from '../cluster/sandbox/support.ts';
import { machine, on, sized, Trace } from '../cluster/simulate/trace.ts';
import { Api, eventually, runCli, startCli, tempDir } from '../local/index.ts';

/** Resolves once a long simulation's scheduler has begun to take Pods. */
async function startPlaying() {
  await realScheduler();
  const trace = new Trace(machine('n1'));
  for (let index = 1; index < 5000; index++) trace.job(sized(`job-${index}`, 1), 'n1', [index, index, index + 1]);
  const temp = tempDir();
  const cli = await startCli(['simulate', trace.save()], { env: { TMPDIR: temp } });
  const hasPods = async (site: string) => {
    const { clusters, users } = JSON.parse(readFileSync(`${temp}/${site}/scheduler-kubeconfig.json`, 'utf8'));
    const { server: url, 'certificate-authority-data': authority } = clusters[0].cluster;
    const api = new Api({ url, ca: Buffer.from(authority, 'base64').toString(), token: users[0].user.token });
    return (await api.list('/api/v1/pods')).length > 0;
  };
  await eventually(() => hasPods(readdirSync(temp)[0]), { timeoutMs: 60_000 });
  return {
    cli,
    temp,
    scheduler: processesUsing(temp).find(({ args }) => /^\s*\d+ \S*kube-scheduler /.test(args)),
  };
}

test('a scheduler that dies is reported', async () => {
  const { cli, temp, scheduler } = await startPlaying();
  process.kill(scheduler.pid, 'SIGKILL');
  expect(await cli.exited).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(/the scheduler default: /),
  });
  await expectNothingLeftIn(temp);
});

test('a signal gives no verdict, and leaves nothing behind', async () => {
  const { cli, temp } = await startPlaying();
  cli.kill('SIGINT');
  expect(await cli.exited).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('no verdict') });
  await expectNothingLeftIn(temp);
});

test('a gate does not pass on part of the load', async () => {
  await realScheduler();
  const refused = sized('refused', 1, { spec: { nodeName: 'n2', dnsPolicy: 'Sometimes' } });
  const trace = new Trace(machine('n1'), machine('n2'), sized('web', 1, on('n1')), refused);
  const flags = ['--scheduler', 'default', '--repeat', '1', '--fail-on', 'nodes>+0'];
  const { code, stdout } = await runCli(['simulate', trace.save(), ...flags]);
  expect([code, stdout]).toEqual([2, expect.stringContaining('part of the load')]);
});

test('the same scheduler on both sides trips no relative limit', async () => {
  await realScheduler();
  const names = Array.from({ length: 8 }, (_, index) => `n${index}`);
  const pods = Array.from({ length: 16 }, (_, index) => sized(`p${index}`, 1, on(`n${index % 8}`)));
  const file = new Trace(...names.map((name) => machine(name)), ...pods).save();
  const { code, stdout } = await runCli([
    'simulate',
    file,
    '--scheduler',
    'default',
    '--fail-on',
    'nodes>+0',
    '--json',
  ]);
  expect([code, JSON.parse(stdout).candidates[0].runs.length]).toEqual([0, 3]);
});
