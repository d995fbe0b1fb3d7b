import { existsSync } from 'node:fs';
import { basename, parse, resolve } from 'node:path';
import { messageOf, SyncError } from '../../base/errors.ts';
import type { JsonObject } from '../../base/json.ts';
import { binariesOfVersion, type FindOptions, findBinaries } from './binaries.ts';
import { findIn, isExecutable, pathDirs, Unavailable } from './cache.ts';
import { type Candidate, checkCandidate, versionOf } from './scheduler.ts';
import { PRESETS, readSchedulerConfig, schedulerNamesOf } from './scheduler-config.ts';
import { Site } from './site.ts';

export type { Candidate };

/** For --help. */
export const CANDIDATE_SYNTAX = `A scheduler is default, most-allocated, or a KubeSchedulerConfiguration file. Add @VERSION for another
Kubernetes version, or @BINARY for your own build: default@1.31, packing.yaml@./bin/kube-scheduler.`;

const VERSION = /^v?(1\.\d+(?:\.\d+)?)$/;

/** One `--scheduler`, read and found well-formed. */
export interface CandidateSpec {
  name: string;
  config: JsonObject;
  version?: string;
  binary?: string;
}

/** Reads each `CONFIG[@VERSION|@BINARY]`. It starts and fetches nothing. */
export async function parseCandidates(texts: string[], env = process.env): Promise<CandidateSpec[]> {
  const specs: CandidateSpec[] = [];
  for (const text of texts) specs.push(await parseCandidate(text, env));
  // Where short names clash, the names are as they were typed.
  const isClashing = (name: string) => specs.filter((spec) => spec.name === name).length > 1;
  const names = specs.map(({ name }, index) => (isClashing(name) ? (texts[index] as string) : name));
  return specs.map((spec, index) => {
    const earlier = names.slice(0, index).filter((name) => name === names[index]).length;
    return { ...spec, name: `${names[index]}${earlier > 0 ? ` (${earlier + 1})` : ''}` };
  });
}

async function parseCandidate(text: string, env: NodeJS.ProcessEnv): Promise<CandidateSpec> {
  const bad = (cause: string, remedy: string) => new SyncError({ object: `--scheduler ${text}`, cause, remedy });
  // Either path may hold an @ of its own, so the config is the longest start that names one.
  const cuts = [text.length, ...[...text.matchAll(/@/g)].map(({ index }) => index).reverse()];
  const source = cuts.map((cut) => text.slice(0, cut)).find((start) => PRESETS.has(start) || existsSync(start));
  if (source === undefined) {
    const presets = [...PRESETS.keys()].join(', ');
    if (VERSION.test(text)) throw bad('a version needs a config before it', `write default@${text}`);
    throw bad('there is no such scheduler or file', `write ${presets}, or the path of a KubeSchedulerConfiguration`);
  }
  const config =
    PRESETS.get(source) ??
    (await readSchedulerConfig(source).catch((error: unknown) => {
      const isProgram = isExecutable(source) && !/\.(ya?ml|json)$/i.test(source);
      throw isProgram ? bad('a binary needs a config before it', `write default@${source}`) : error;
    }));
  const { name } = parse(source);
  if (source === text) return { name, config };

  const suffix = text.slice(source.length + 1);
  const version = VERSION.exec(suffix)?.[1];
  if (version) return { name: `${name}@${version}`, config, version };
  // A shell does not expand a tilde in the middle of a word.
  const path = resolve(suffix.replace(/^~(?=\/)/, () => env.HOME ?? '~'));
  const binary = isExecutable(path) ? path : findIn(suffix.includes('/') ? [] : pathDirs(env), suffix);
  if (binary) return { name: `${name}@${basename(binary)}`, config, binary };
  throw bad(
    `"${suffix}" is neither a Kubernetes version nor an executable file`,
    'write a version such as 1.31, or check the path',
  );
}

/** Finds or fetches each candidate's programs, and has its scheduler check its config. No cluster is started. */
export async function prepareCandidates(specs: CandidateSpec[], options: FindOptions = {}): Promise<Candidate[]> {
  const site = await Site.create();
  try {
    const candidates: Candidate[] = [];
    for (const spec of specs) {
      const { name, config } = spec;
      const candidate = {
        name,
        config,
        schedulerNames: schedulerNamesOf(config),
        binaries: await binariesFor(spec, options),
      };
      await checkCandidate(candidate, site, options.signal);
      candidates.push({ ...candidate, version: await versionOf(candidate.binaries.scheduler, options.signal) });
    }
    return candidates;
  } finally {
    site.remove();
  }
}

async function binariesFor(
  { name, version, binary }: CandidateSpec,
  options: FindOptions,
): Promise<Candidate['binaries']> {
  try {
    const found = await (version
      ? binariesOfVersion(version, options)
      : findBinaries({ ...options, needsScheduler: !binary }));
    const scheduler = binary ?? found.scheduler;
    if (!scheduler) throw new Unavailable('there is no kube-scheduler of this version');
    return { ...found, scheduler };
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    throw new SyncError({
      object: `the scheduler ${name}`,
      cause: messageOf(error),
      remedy:
        "name a version that conda-forge's kubernetes-server has, with micromamba on PATH, or write @BINARY instead",
    });
  }
}
