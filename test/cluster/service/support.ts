import { eventually, type Json, type Plane } from '../../local/index.ts';

export const STATE = 'configmap://ops';

/** The address of a process that was started with `--listen 127.0.0.1:0`, and a client for it. */
export async function served(started: { stderr: string }) {
  const url = await eventually(() => started.stderr.match(/ at (http:\S+)/)?.[1] ?? false);
  const get = async (path: string, init?: RequestInit) => {
    const response = await fetch(url + path, init);
    return { status: response.status, text: await response.text() };
  };
  const metrics = async (): Promise<Record<string, number>> => {
    const lines = (await get('/metrics')).text.split('\n').filter((line) => line.startsWith('kube_syncer_'));
    return Object.fromEntries(
      lines.map((line) => line.slice('kube_syncer_'.length).split(' ')).map(([name, value]) => [name, Number(value)]),
    );
  };
  const becomes = (text: string, timeoutMs?: number) =>
    eventually(
      async () => {
        const now = await get('/readyz');
        if (now.text !== `${text}\n`) throw new Error(`still ${now.text}${started.stderr}`);
        return now.status;
      },
      { timeoutMs },
    );
  return { url, get, metrics, becomes };
}

export const stateMaps = (target: Plane, namespace = 'ops') =>
  target.list(`/api/v1/namespaces/${namespace}/configmaps?labelSelector=kube-syncer/state`);

export async function stateMap(target: Plane, key: string, namespace?: string): Promise<Json> {
  return (await stateMaps(target, namespace)).find(({ data }) => data.key === key);
}

export async function leaseOf(target: Plane, sync = 'demo', namespace?: string) {
  return JSON.parse((await stateMap(target, `${sync}/checkpoint`, namespace)).data.value).lease;
}
