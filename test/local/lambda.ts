import type { ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { Json } from './api.ts';
import { DUMMY_AWS_ENV } from './aws-env.ts';
import { sendJson, serve } from './http.ts';
import { DESCRIPTORS, enforceSize } from './lambda-limits.ts';
import { spawnTethered } from './process.ts';

const RUNTIME = fileURLToPath(new URL('lambda-runtime.mjs', import.meta.url));

/** The heap that Lambda's bootstrap gives Node. It passes these as arguments, which override NODE_OPTIONS. */
export function heapFlags(memoryMb: number) {
  const young = Math.floor(memoryMb / 10);
  return [`--max-semi-space-size=${Math.floor(young / 2)}`, `--max-old-space-size=${memoryMb - young}`];
}

export interface LocalFunction {
  /** The folder that holds `index.mjs`. */
  bundle: string;
  /** Added to dummy credentials and this endpoint's address. Nothing else is inherited, but PATH. */
  env?: Record<string, string>;
  /** Default: 15 minutes. */
  timeoutMs?: number;
  /** It sizes the heap. Default 512. */
  memoryMb?: number;
  /** Enforce the memory, the share of a core that it buys, and Lambda's limit on descriptors. */
  isLimited?: boolean;
  /** Default: the Node that runs the tests. */
  node?: string;
}

export interface Outcome {
  /** `killed` covers a crash as well. */
  ended: 'returned' | 'threw' | 'timed-out' | 'killed';
  result?: Json;
  error?: { errorType: string; errorMessage: string };
  /** The process's peak memory and processor time so far. Absent if it did not live to say. */
  maxRssKb?: number;
  cpuMs?: number;
  durationMs: number;
}

export interface Invocation {
  name: string;
  requestId: string;
  event: Json;
  startedAt: number;
  pid: number;
  cold: boolean;
  /** Of its process so far, if that `isLimited`. */
  usage?: ReturnType<typeof enforceSize>;
  /** Lines of stdout and stderr so far. */
  logs: string[];
  /** Set once it has ended. */
  outcome?: Outcome;
  done: Promise<Outcome>;
  /** SIGKILL by default. SIGSTOP and SIGCONT freeze and thaw it. */
  kill(signal?: NodeJS.Signals): void;
}

interface Sandbox {
  name: string;
  definition: LocalFunction;
  child: ChildProcess;
  usage?: Invocation['usage'];
  /** Present while it runs an invocation. */
  busy?: { invocation: Invocation; finish(outcome: Omit<Outcome, 'durationMs'>): void };
}

export type Lambda = Awaited<ReturnType<typeof startLambda>>;

/**
 * Lambda's Invoke API on loopback. As in Lambda, a process runs one invocation at a time, is frozen between two, and
 * is killed at the timeout. A failed asynchronous invocation is not retried.
 */
export async function startLambda(functions: Record<string, LocalFunction>) {
  const sandboxes = new Set<Sandbox>();
  const invocations: Invocation[] = [];

  function startSandbox(name: string, definition: LocalFunction) {
    const { bundle, env, isLimited, memoryMb = 512, node = process.execPath } = definition;
    const limit = isLimited ? ['/bin/sh', '-c', `ulimit -n ${DESCRIPTORS} && exec "$@"`, 'sh'] : [];
    const [program, ...args] = [...limit, node, ...heapFlags(memoryMb), RUNTIME, join(bundle, 'index.mjs')];
    const child = spawnTethered(program, args, ['pipe', 'pipe', 'ipc'], {
      cwd: bundle,
      env: {
        PATH: process.env.PATH,
        KUBE_SYNCER_PROFILE: process.env.KUBE_SYNCER_PROFILE,
        ...DUMMY_AWS_ENV,
        AWS_ENDPOINT_URL_LAMBDA: server.url,
        AWS_LAMBDA_FUNCTION_NAME: name,
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(memoryMb),
        LAMBDA_TASK_ROOT: bundle,
        ...env,
      },
    });
    const sandbox: Sandbox = { name, definition, child };
    if (isLimited) sandbox.usage = enforceSize(child, memoryMb, () => sandbox.busy !== undefined);
    sandboxes.add(sandbox);
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input: input as NodeJS.ReadableStream }).on('line', (line) => onLine(sandbox, line));
    }
    child.once('exit', () => sandboxes.delete(sandbox));
    child.once('close', () => sandbox.busy?.finish({ ended: 'killed' }));
    return sandbox;
  }

  function onLine({ busy, child }: Sandbox, line: string) {
    if (!busy) return;
    const end = `END ${busy.invocation.requestId} `;
    if (!line.startsWith(end)) return void busy.invocation.logs.push(line);
    child.kill('SIGSTOP');
    const outcome = JSON.parse(line.slice(end.length));
    busy.finish({ ended: outcome.error ? 'threw' : 'returned', ...outcome });
  }

  function discard(sandbox: Sandbox) {
    sandboxes.delete(sandbox);
    sandbox.child.kill('SIGKILL');
  }

  function invoke(name: string, event: Json = {}) {
    const definition = functions[name];
    if (!definition) throw new Error(`no local function is named ${name}`);
    const warm = [...sandboxes].find((each) => each.name === name && each.definition === definition && !each.busy);
    const [requestId, startedAt, timeoutMs] = [randomUUID(), Date.now(), definition.timeoutMs ?? 900_000];
    const sandbox = warm ?? startSandbox(name, definition);
    let resolve: (outcome: Outcome) => void;
    const invocation: Invocation = {
      name,
      requestId,
      event,
      startedAt,
      pid: sandbox.child.pid as number,
      cold: !warm,
      usage: sandbox.usage,
      logs: [],
      done: new Promise((settle) => {
        resolve = settle;
      }),
      kill(signal = 'SIGKILL') {
        if (invocation.outcome) return;
        if (signal === 'SIGKILL') discard(sandbox);
        else sandbox.child.kill(signal);
      },
    };
    const finish = (outcome: Omit<Outcome, 'durationMs'>) => {
      clearTimeout(timer);
      sandbox.busy = undefined;
      invocation.outcome = { ...outcome, durationMs: Date.now() - startedAt };
      resolve(invocation.outcome);
    };
    const timer = setTimeout(() => {
      discard(sandbox);
      finish({ ended: 'timed-out' });
    }, timeoutMs);
    sandbox.busy = { invocation, finish };
    sandbox.child.kill('SIGCONT');
    sandbox.child.send({ requestId, event, deadline: startedAt + timeoutMs }, () => {});
    invocations.push(invocation);
    return invocation;
  }

  const server = await serve(async ({ url = '', headers }, response, body) => {
    const nameOrArn = decodeURIComponent(/^\/2015-03-31\/functions\/([^/]+)\/invocations/.exec(url)?.[1] ?? '');
    const name = nameOrArn.replace(/^.*:function:/, '');
    if (!functions[name]) {
      const type = { 'x-amzn-errortype': 'ResourceNotFoundException' };
      return sendJson(response, 404, { Message: `Function not found: ${nameOrArn}` }, type);
    }
    const { done, requestId } = invoke(name, JSON.parse(body.toString() || '{}'));
    response.setHeader('x-amzn-requestid', requestId);
    if (headers['x-amz-invocation-type'] === 'Event') return response.writeHead(202).end();
    const { ended, result = null, error = { errorMessage: ended } } = await done;
    if (ended === 'returned') sendJson(response, 200, result);
    else sendJson(response, 200, error, { 'x-amz-function-error': 'Unhandled' });
  });

  const running = (name?: string) => invocations.filter((each) => !each.outcome && (!name || each.name === name));
  return {
    url: server.url,
    /** A change of `timeoutMs` holds from the next invocation, any other from the next cold start, which a new entry forces. */
    functions,
    invocations,
    invoke,
    running,
    /** Resolves once nothing runs. */
    async idle() {
      while (running().length > 0) await Promise.all(running().map((each) => each.done));
    },
    async stop() {
      await server.stop();
      for (const sandbox of sandboxes) discard(sandbox);
      await Promise.all(running().map((each) => each.done));
    },
  };
}
