import { onAbort } from '../base/abort.ts';
import { canonicalBytes } from '../base/canonical.ts';
import { type Clock, systemClock } from '../base/clock.ts';
import { SyncError } from '../base/errors.ts';
import type { SyncConfig } from '../config/types.ts';
import { shortHash } from '../copy/stamp.ts';
import type { Discovery, Source } from '../kube/api.ts';
import { DEFINITIONS, SECRETS } from '../kube/well-known.ts';
import { resolveName } from '../plan/layout.ts';
import { definitionCheck, type PlannedResource, planResources } from '../plan/resources.ts';
import type { ConnectLambda } from '../plugins/protocol.ts';
import { profileFor } from '../profiles/index.ts';
import { pipelineFor } from '../rules/pipeline.ts';
import { kindIdOfResource } from '../sources/catalog.ts';
import { Anonymizer } from './anonymize/anonymizer.ts';
import { appliedSteps } from './applied.ts';
import { type Header, isAnonymized, RECORDING_FORMAT, sourceDigest } from './format.ts';
import type { Journal } from './ledger.ts';
import { Session } from './session.ts';
import { UNSELECTED, Writer } from './writer.ts';

const DISCOVERY_MS = 60_000;

export type RecorderEvent =
  | { type: 'started'; resumed: boolean; stored(): number }
  /** The snapshot, or whatever was missed, is in. Unless `isWhole`, some resources are failing and lack it. */
  | { type: 'caught-up'; isWhole: boolean }
  | { type: 'note' | 'problem'; text: string };

export interface RecorderOptions {
  sync: SyncConfig;
  source: Source;
  journal: Journal;
  connectLambda: ConnectLambda;
  signal: AbortSignal;
  /** End once caught up, rather than at the signal. */
  once?: boolean;
  /** No window follows this run, so it leaves the end mark. */
  isLast?: boolean;
  anonymizeKey?: string;
  onEvent?(event: RecorderEvent): void;
  clock?: Clock;
}

export interface RecorderResult {
  /** Events stored by this run. */
  events: number;
  /** What could not be recorded when it ended. */
  problems: string[];
}

interface Plan {
  discovery: Discovery;
  planned: PlannedResource[];
  custom: Set<string>;
  notes: string[];
  /** What `resources` names and the source cannot serve at present. */
  unreachable: Map<string, string>;
}

/** Journals what a sync selects from its source, going on from whatever the journal already holds. */
export async function record(given: RecorderOptions): Promise<RecorderResult> {
  const options = { ...given, sync: { ...given.sync, redact: given.sync.redact ?? true } };
  const { sync, source, journal, signal, anonymizeKey, onEvent, once = false, clock = systemClock } = options;
  const anonymizer = anonymizeKey === undefined ? undefined : new Anonymizer(anonymizeKey);
  const identity = await source.identity({ signal });
  let plan = await planRecording(options, anonymizer, new Set());
  const pipeline = await pipelineFor(
    sync,
    options.connectLambda,
  )((name) => resolveName(sync.name, { source: plan.discovery, target: plan.discovery }, name));
  try {
    const ledger = await journal.load(signal);
    const settings = shortHash(
      canonicalBytes([identity, sync.profile, sync.resources, pipeline.fingerprint, anonymizeKey]),
    );
    // Even a journal that follows other settings must never hold real names beside hashed ones.
    const mayChange = journal.followsChanges && ledger.header && isAnonymized(ledger.header) === !!anonymizer;
    if (ledger.header && ledger.header.settings !== settings && !mayChange) throw otherSettings(journal.name);
    const header: Header = {
      format: RECORDING_FORMAT,
      settings,
      source: sourceDigest(settings, identity ?? source.endpoint),
      applied: appliedSteps(sync, anonymizeKey),
      anonymized: anonymizer && true,
      notesNeeds: true,
      marks: true,
    };
    const writer = new Writer(journal, ledger, header, clock, !options.isLast);
    onEvent?.({ type: 'started', resumed: ledger.header !== undefined, stored: () => writer.stored });
    for (const text of plan.notes) onEvent?.({ type: 'note', text });

    const onProblem = (text: string): void => onEvent?.({ type: 'problem', text });
    let caughtUp = false;
    const onCaughtUp = (isWhole: boolean): void => {
      if (!caughtUp) onEvent?.({ type: 'caught-up', isWhole });
      caughtUp = true;
    };
    const confirmCluster = sharing(async () => {
      if ((await source.identity({ signal })) === identity) return;
      throw new SyncError({
        object: source.endpoint,
        cause: 'a different cluster answers there now',
        remedy: 'record to a new file',
      });
    });

    const steps = {
      hasPlugins: sync.plugins.length > 0,
      isRedacted: Boolean(sync.redact),
      notesAltered: !sync.redact && sync.transforms.length + sync.plugins.length > 0,
    };
    const isLast = (caughtUp: boolean): boolean => options.isLast === true && (caughtUp || signal.aborted);
    let problems: string[] = [];
    for (let done = false; !done && !signal.aborted; ) {
      dropUnplanned(writer, plan);
      unreachableIn(plan).forEach(onProblem);
      const shared = { source, pipeline, writer, anonymizer, once, clock, confirmCluster, onProblem, onCaughtUp };
      const session = new Session({ ...plan, ...shared, ...steps, auditMs: sync.audit });
      const before = plan.planned;
      const over = new AbortController();
      const unsubscribe = onAbort(signal, () => session.end());
      void changedPlan({ ...options, signal: over.signal }, anonymizer, plan).then((changed) => {
        plan = changed ?? plan;
        // A new resource may have had objects ever since the last look.
        if (plan.planned.some(({ id }) => !before.some((old) => old.id === id))) session.doubt(DISCOVERY_MS);
        session.end();
      });
      done = await session.run(isLast).finally(() => {
        over.abort();
        unsubscribe();
      });
      problems = [...unreachableIn(plan), ...session.problems()];
    }
    return { events: writer.stored, problems };
  } finally {
    await pipeline.close();
  }
}

function otherSettings(object: string): SyncError {
  return new SyncError({
    object,
    cause: 'it was recorded from another source, or with another selection, transform or --anonymize key',
    remedy: 'run the command as before to resume it, or record to a new file',
  });
}

/** Every watch asks at once when the recorder starts, and one answer serves them all. */
function sharing(call: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  return () => {
    running ??= call().finally(() => {
      running = undefined;
    });
    return running;
  };
}

async function planRecording(
  { sync, source, signal }: RecorderOptions,
  anonymizer: Anonymizer | undefined,
  known: Set<string>,
): Promise<Plan> {
  const discovery = await source.discover({ signal });
  const input = { sync, profile: profileFor(sync), source: discovery };
  const hasDefinition = definitionCheck(source, discovery, signal);
  const custom = new Set<string>();
  for (const { id } of anonymizer ? [] : (await planResources({ ...input, known })).planned) {
    if (await hasDefinition?.(id)) custom.add(id);
  }
  const plan = await planResources({ ...input, known: custom.size > 0 ? new Set([...known, DEFINITIONS]) : known });
  const wanted = plan.planned.filter(({ id, named }) => id !== SECRETS || named);
  const planned = wanted.filter(({ source: resource }) => anonymizer?.knows(resource) ?? true);
  const unknown = wanted.filter((resource) => !planned.includes(resource)).map(({ id }) => id);
  const notes = [
    ...plan.notes,
    ...(wanted.length < plan.planned.length ? ['Secrets are recorded only when `resources` names them'] : []),
    ...(unknown.length > 0 ? [`--anonymize leaves out what it cannot make safe: ${unknown.join(', ')}`] : []),
  ];
  return { discovery, planned, custom, notes, unreachable: plan.unreachable };
}

function unreachableIn({ unreachable }: Plan): string[] {
  return [...unreachable].map(([id, cause]) => `${id}: ${cause}`);
}

/** Resolves once the source serves other resources than the plan's, or with nothing at the signal. */
async function changedPlan(
  options: RecorderOptions,
  anonymizer: Anonymizer | undefined,
  plan: Plan,
): Promise<Plan | undefined> {
  const { source, signal, clock = systemClock } = options;
  const served = ({ resources }: Discovery): string =>
    resources
      .map(({ id, version }) => `${id}/${version}`)
      .sort()
      .join();
  while (true) {
    await clock.sleep(DISCOVERY_MS, signal);
    if (signal.aborted) return undefined;
    try {
      if (served(await source.discover({ signal })) === served(plan.discovery)) continue;
      return await planRecording(options, anonymizer, new Set(plan.planned.map(({ id }) => id)));
    } catch {
      // The watches report a source that is down.
    }
  }
}

/** A kind that is served and no longer wanted leaves the recording. One that is missing may only be down. */
function dropUnplanned(writer: Writer, { discovery, planned }: Plan): void {
  const wanted = new Set(planned.map(({ source }) => kindIdOfResource(source)));
  const served = new Set(discovery.resources.map(kindIdOfResource));
  for (const kind of writer.ledger.kinds()) {
    if (wanted.has(kind) || !served.has(kind)) continue;
    for (const key of [...writer.ledger.objectsOf(kind).keys()]) writer.remove(kind, key, UNSELECTED);
  }
}
