import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createContext, Script } from 'node:vm';
import { messageOf, Outage } from '../base/errors.ts';
import { cloneJson, isJsonObject, type JsonObject } from '../base/json.ts';
import { readText } from '../base/text.ts';
import type { SyncConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';
import type { KubeObject } from '../kube/objects.ts';
import { type Connection, HOOKS, type Hook, type Request, SetupFault } from './protocol.ts';
import type { Plugin } from './types.ts';

const sandbox = createContext({});
const runWork = new Script('work()');

/** No timer can interrupt a busy loop, but a script's timeout does, also in the functions that it calls. */
function interruptible<T>(work: () => T, timeoutMs: number): T {
  sandbox.work = work;
  try {
    return runWork.runInContext(sandbox, { timeout: timeoutMs }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Outage(`it did not answer within ${timeoutMs} ms`);
  } finally {
    sandbox.work = undefined;
  }
}

export async function connectModule(path: string, timeoutMs: number): Promise<Connection> {
  const { exports, version } = await loadModule(path, timeoutMs);
  // A module that was compiled to CommonJS has its default export one level down.
  const outer = exports.default;
  const exported = isJsonObject(outer) && isJsonObject(outer.default) ? outer.default : outer;
  const plugin = (exported ?? {}) as Required<Plugin<unknown>>;
  const hooks = HOOKS.filter((hook) => typeof plugin[hook] === 'function');
  if (!hooks.includes('select') && !hooks.includes('transform')) {
    throw new SetupFault('its default export must be an object with a select or a transform function');
  }

  const answerFor = async (hook: Hook, object: KubeObject, settings: unknown): Promise<JsonObject> => {
    if (hook === 'transform') {
      const changed = await plugin.transform(object, settings);
      return isJsonObject(changed) ? { object: cloneJson(changed) } : { error: 'transform must return the object' };
    }
    const decision = await plugin.select(object, settings);
    return isJsonObject(decision) ? decision : { selected: decision };
  };

  const answer = async (hook: Hook, { settings, sync, items = [] }: Request): Promise<unknown> => {
    if (hook === 'describe') return { hooks, version };
    if (hook === 'validate') return { problems: (await plugin.validate(cloneJson(settings))) ?? [] };
    if (hook === 'default')
      return { settings: await plugin.default(cloneJson(settings), cloneJson(sync as SyncConfig)) };
    const results = items.map(({ id, object }) =>
      answerFor(hook, cloneJson(object) as KubeObject, settings).then(
        (result) => ({ ...result, id }),
        (error) => ({ id, error: messageOf(error) || 'it threw an error' }),
      ),
    );
    return { results: await Promise.all(results) };
  };

  return { call: async (hook, request) => interruptible(() => answer(hook, request), timeoutMs), close() {} };
}

export interface LoadedModule {
  exports: Record<string, unknown>;
  /** A hash of its code, with all that it imports. */
  version: string;
}

/** The module and all that it imports as one text, which `loadModule` can also load in place of the module. */
export async function compileModule(path: string): Promise<string> {
  const esbuild = await import('esbuild');
  const { outputFiles } = await esbuild.build({
    entryPoints: [path],
    absWorkingDir: dirname(path),
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'silent',
    define: { 'import.meta.url': '__pluginUrl' },
  });
  return outputFiles[0]?.text ?? '';
}

/** Loads the module as it is now, even if an older version was loaded before. */
async function loadModule(path: string, timeoutMs: number): Promise<LoadedModule> {
  const url = pathToFileURL(path).href;
  try {
    const source = await readText(path);
    // A deployed function has no compiler: the construct has bundled its modules ahead.
    if (!(await import('esbuild').catch(() => undefined)))
      return { exports: await importWithin(`${url}?${shortHash(source)}`, timeoutMs), version: shortHash(source) };

    const code = await compileModule(path);
    const prelude = `const __pluginUrl = ${JSON.stringify(url)};
      const require = (await import('node:module')).createRequire(__pluginUrl);`;
    const program = Buffer.from(`${prelude}\n${code}\n//# sourceURL=${url}`).toString('base64');
    return {
      exports: await importWithin(`data:text/javascript;base64,${program}`, timeoutMs),
      version: shortHash(code),
    };
  } catch (error) {
    if (error instanceof Outage) throw error;
    if ((error as NodeJS.ErrnoException).path === path) throw new SetupFault(`there is no readable file ${path}`);
    const cause = messageOf(error)
      .replace(/^Build failed.*\n/, '')
      .replace(/data:text\/javascript\S+/g, path);
    throw new SetupFault(`it cannot be loaded: ${cause.replaceAll('\n', '; ')}`);
  }
}

/** A top-level `await` may never end. */
function importWithin(url: string, timeoutMs: number): Promise<LoadedModule['exports']> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Outage(`it did not load within ${timeoutMs} ms`)), timeoutMs);
    import(url).then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
