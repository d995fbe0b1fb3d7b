import { inParallel } from '../base/collections.ts';
import { Refusal } from '../base/errors.ts';
import { partLabel } from '../copy/stamp.ts';
import type { Source } from '../kube/api.ts';
import { type Key, type KubeObject, keyOf, type Resource } from '../kube/objects.ts';
import { isBuiltInGroup } from '../kube/resource-names.ts';
import { IGNORE, NAMESPACES, SECRETS } from '../kube/well-known.ts';
import { type Judged, type Judgement, judge } from '../plan/judge.ts';
import { idOf } from '../plan/needs.ts';
import { placeOf } from '../plan/place.ts';
import { controllerOf } from '../profiles/common/metadata.ts';
import { isAddOn, isTiedToWorkload } from '../profiles/standby/controller-made.ts';
import { namedSystemNamespaces } from '../profiles/standby/system-namespaces.ts';
import type { Profile } from '../profiles/types.ts';
import { objectsIn } from '../rules/shape/pod-templates.ts';
import type { Pipeline } from '../rules/types.ts';
import type { Finding } from './findings.ts';
import type { Holdings } from './holdings.ts';
import { type Inquiry, LISTS_AT_ONCE, objectsOf, unlessUnreadable } from './inquiry.ts';
import { compareShared } from './shared-objects.ts';
import { shelvedInSource } from './source-shelf.ts';
import { type Absence, SourceView } from './source-view.ts';
import { workloadOf } from './workloads.ts';

export interface SourceSide {
  source: Source;
  profile: Profile;
  pipeline: Pipeline;
  /** The resources that the sync copies. */
  copied: Judged[];
  uncopied: Resource[];
  /** The ids of all that the source serves. */
  served: Set<string>;
}

/** An absence, and how the owner is told of it. Without a severity, it counts only where a copy refers to the object. */
interface Lack extends Absence {
  severity?: Finding['severity'];
}

/** An object's time is by the source's clock, and a sync's by its worker's. */
const CLOCK_SLACK_MS = 5000;

const UNSERVED = {
  severity: 'problem',
  state: "on the source's shelf, but cannot be copied, because the source does not serve the resource",
  remedy: 'install its definition in the source',
} as const;

function unlessRefused(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}

/** Reads the source, and reports what it has and the standby lacks. `wanted` names what copies refer to in vain. */
export async function surveySource(
  inquiry: Inquiry,
  side: SourceSide,
  holdings: Holdings,
  wanted: Set<string>,
): Promise<SourceView> {
  const survey = new Survey(inquiry, side, holdings, wanted);
  const uncopied = side.uncopied.map((source) => ({ source, rule: side.profile.rule(source), onlyIfNeeded: true }));
  const all = [...side.copied, ...uncopied];
  await survey.readShelf(all);
  await inParallel(all, LISTS_AT_ONCE, (each) => survey.read(each));
  return survey.view;
}

class Survey {
  readonly view: SourceView;
  private readonly promotedMark: string;
  /** By `idOf`. As for the sync, a shelved object hides a live one of its name. */
  private readonly shelved = new Set<string>();

  constructor(
    private readonly inquiry: Inquiry,
    private readonly side: SourceSide,
    private readonly holdings: Holdings,
    private readonly wanted: Set<string>,
  ) {
    this.view = new SourceView(holdings);
    this.promotedMark = partLabel(inquiry.sync.name);
  }

  async readShelf(all: Judged[]): Promise<void> {
    const byId = new Map(all.map((judged) => [judged.source.id, judged]));
    await unlessUnreadable(this.inquiry, { side: 'source', resource: SECRETS }, async () => {
      for await (const { resource, object } of shelvedInSource(this.inquiry, this.side.source)) {
        const [judged, key] = [byId.get(resource), keyOf(object.metadata)];
        this.inquiry.remember();
        this.shelved.add(idOf(resource, key));
        if (judged) await this.visit(judged, object);
        else if (!this.side.served.has(resource)) this.inquiry.findings.tally({ ...UNSERVED, resource, key });
      }
    });
  }

  async read(judged: Judged): Promise<void> {
    const { source, pipeline, uncopied } = this.side;
    const { sync, signal } = this.inquiry;
    const resource = judged.source;
    // Custom objects can be large, and unless an expression or a plugin selects, their names tell all that is needed.
    const readsBodies = sync.plugins.length > 0 || JSON.stringify(sync.select).includes('"where":');
    const metadataOnly = uncopied.includes(resource) && !isBuiltInGroup(resource.group) && !readsBodies;
    // A sync of named namespaces does without the rest of the cluster. What it needs from there shows as a reference.
    const ifForbidden = pipeline.namespaceScoped && !resource.namespaced ? 'note' : 'problem';
    const isWhole = await unlessUnreadable(
      this.inquiry,
      { side: 'source', resource: resource.id, ifForbidden },
      async () => {
        for (const scope of pipeline.scopes(resource, true)) {
          for await (const object of objectsOf(source, resource, { ...scope, metadataOnly, signal }))
            if (!this.shelved.has(idOf(resource.id, keyOf(object.metadata)))) await this.visit(judged, object);
        }
      },
    );
    if (isWhole) this.view.listed.add(resource.id);
  }

  private async visit(judged: Judged, object: KubeObject): Promise<void> {
    const { findings, checkpoint } = this.inquiry;
    const { id: resource } = judged.source;
    if (object.metadata.deletionTimestamp) return;
    const place = placeOf(this.side.pipeline, judged.rule, object.metadata);
    const [key, sourceKey] = [keyOf(place), keyOf(object.metadata)];
    if (this.isPromoted(judged.rule.contains === 'namespace' ? place.name : place.namespace)) return;
    const wasRead = this.side.copied.includes(judged) && (await this.holdings.read(resource));
    this.view.noteController(judged.source, object);
    if (wasRead) this.view.observe(resource, object, key, place.namespace);
    // The state's findings name these.
    const isParked = (): boolean =>
      checkpoint?.resources[resource]?.parked?.some((parked) => parked.key === sourceKey) ?? false;
    const holding = this.holdings.get(resource, key);
    if (holding && holding.is !== 'own') {
      if (!holding.isGoing || isParked()) return;
      const remedy = 'let that end, by removing its finalizers if nothing else will, and the sync copies it again';
      return findings.tally({ severity: 'problem', resource, key, state: 'being deleted in the target', remedy });
    }
    if (isParked()) {
      this.noteAbsence(resource, key, { why: 'it is parked', remedy: 'mend the cause of that' });
      return;
    }
    // Where a selector fails, only `resources` is left to decide.
    const judgement =
      (await judge(this.side.pipeline, judged, object).catch(unlessRefused)) ??
      (await judge({ select: async () => ({ selected: true }) }, judged, object));
    const lack = (await this.addOnLack(judged, object, judgement)) ?? this.lackOf(judged, object, judgement);
    this.noteAbsence(resource, key, lack);
    if (wasRead && 'reason' in judgement && judgement.reason.startsWith('select')) this.view.hasUnselected = true;
    if (!lack.severity || !(await this.holdings.read(resource))) return;
    const own = this.holdings.get(resource, key);
    if (own) return this.meetOwn(judged, object, judgement, key);
    if (this.side.profile.isClusterMade(judged.source, object.metadata)) return;
    findings.tally({
      severity: lack.severity,
      resource,
      key: sourceKey,
      state: `not in the standby (${lack.why})`,
      remedy: lack.remedy,
    });
  }

  /** A namespace that was promoted ahead of the rest is a standby no more. */
  private isPromoted(namespace = ''): boolean {
    const labels = this.holdings.get(NAMESPACES, namespace)?.object?.metadata.labels;
    return labels?.[this.promotedMark] !== undefined;
  }

  private noteAbsence(resource: string, key: Key, absence: Absence): void {
    if (this.wanted.has(idOf(resource, key))) this.view.absences.set(idOf(resource, key), absence);
  }

  /** Nobody chose to leave out what people put in kube-system, and a load balancer's or a disk's controller lives there. */
  private async addOnLack({ source }: Judged, object: KubeObject, judgement: Judgement): Promise<Lack | undefined> {
    if (judgement.is !== 'skipped' || !isAddOn(source.id, object, namedSystemNamespaces(this.inquiry.sync)))
      return undefined;
    // What `select` would leave out anyway is left out by choice.
    const unskipped = await judge(this.side.pipeline, { source, rule: {}, onlyIfNeeded: false }, object).catch(
      unlessRefused,
    );
    if (unskipped && unskipped.is !== 'selected') return undefined;
    const { namespace } = object.metadata;
    const runs = (workloadOf(source.id, object)?.replicas ?? 0) !== 0 && !['jobs.batch', 'pods'].includes(source.id);
    return {
      why: `${namespace} is not copied`,
      remedy: `install it in the target, or name ${namespace} in select.namespaces, as in ["*", ${namespace}]`,
      severity: runs || this.grantsToCopy(object) ? 'problem' : 'note',
    };
  }

  /** A chart may put a RoleBinding in kube-system for an operator that runs elsewhere, as for its leader election. */
  private grantsToCopy({ subjects }: KubeObject): boolean {
    return objectsIn(subjects).some(({ kind, namespace, name }) => {
      const place = placeOf(this.side.pipeline, {}, { namespace: String(namespace), name: String(name) });
      return kind === 'ServiceAccount' && this.holdings.get('serviceaccounts', keyOf(place))?.is === 'copy';
    });
  }

  private lackOf({ source: resource, rule }: Judged, object: KubeObject, judgement: Judgement): Lack {
    const { name, namespace, ownerReferences = [] } = object.metadata;
    if (judgement.is === 'selected') return this.notCopiedYet(resource, object);
    if (judgement.is === 'skipped') return this.leftToController(resource, object, judgement.reason);
    if (judgement.is === 'left-out' || judgement.unselected) {
      const [selector = ''] = judgement.reason.split(':');
      // Its Namespace stands for all that is in it, and the sync's own roles and state belong to one cluster.
      const isTold =
        (namespace && /namespaces$/i.test(selector)) || (selector === IGNORE && name.startsWith('kube-syncer'));
      const remedy = 'select it, or create it in the target';
      return { why: `left out by ${selector}`, remedy, severity: isTold ? undefined : 'note' };
    }
    if (rule.onlyIfNeeded?.(object)) return this.leftToController(resource, object, judgement.reason);
    if (ownerReferences.some(({ kind }) => kind === 'Pod' || kind === 'Node'))
      return { why: 'it belongs to a Pod or a Node', remedy: 'create it in the target' };
    if (resource.id === 'persistentvolumes') {
      const remedy = 'restore or replicate the data by other means, or name persistentvolumes in "resources"';
      return { why: 'volumes and their data are not copied, so claims get empty ones', remedy, severity: 'note' };
    }
    if (!this.inquiry.served.has(resource.id) && isBuiltInGroup(resource.group)) {
      return { why: 'the target does not serve the resource', remedy: 'enable it in the target', severity: 'problem' };
    }
    const remedy = `add ${resource.id} to "resources", or give the target its own`;
    return { why: '"resources" does not name the resource', remedy, severity: 'problem' };
  }

  private notCopiedYet({ id }: Resource, { metadata }: KubeObject): Lack {
    const { sync, checkpoint } = this.inquiry;
    const lack = { why: 'not copied yet', remedy: `run "kube-syncer run --sync ${sync.name}"` };
    // That the first copy is still to come is a finding already.
    if (!checkpoint?.sourceId) return lack;
    const currentAt = checkpoint.resources[id]?.currentAt ?? Number.POSITIVE_INFINITY;
    const isNew = Date.parse(metadata.creationTimestamp ?? '') > currentAt - CLOCK_SLACK_MS;
    if (isNew && this.inquiry.isRunning) return { ...lack, isOnItsWay: true, severity: undefined };
    return { ...lack, severity: isNew && sync.mode === 'catch-up' ? 'note' : 'problem' };
  }

  private leftToController({ id }: Resource, object: KubeObject, why: string): Lack {
    const owner = controllerOf(object);
    const hasOwner = owner && this.holdings.sourceUids.has(owner.uid);
    if (isTiedToWorkload(id, object)) {
      const why = `a ${owner?.kind} owns it, but would not make it again`;
      // A Job that has finished needs it no more.
      const ownerRuns = owner && this.holdings.sourceUids.get(owner.uid)?.hasTemplate;
      return { why, remedy: `copy it with "standby.owned: [${id}]"`, severity: ownerRuns ? 'problem' : undefined };
    }
    if (id === SECRETS && owner) {
      // An operator would make up a new password, which no replicated database knows.
      const lack = {
        why: `the operator of a ${owner.kind} makes it, perhaps with other values`,
        remedy: 'copy it with "standby.owned: [secrets]"',
      };
      return { ...lack, severity: hasOwner ? 'note' : undefined };
    }
    const isMadeLater = hasOwner || (!owner && why === 'a controller makes it');
    return {
      why,
      isMadeLater,
      remedy: isMadeLater ? 'see that its controller runs in the target' : 'create it in the target',
    };
  }

  /** The target has an object of that name which is no copy. */
  private async meetOwn({ source, rule }: Judged, object: KubeObject, judgement: Judgement, key: Key): Promise<void> {
    const { findings } = this.inquiry;
    const resource = source.id;
    const own = this.holdings.get(resource, key)?.object;
    if (judgement.is === 'left-out' || judgement.is === 'skipped') return;
    if (own && rule.lacking) {
      if (judgement.is === 'if-needed' && judgement.unselected) return;
      const wanted = await this.side.pipeline.transform(source, object);
      for (const finding of compareShared(rule, wanted, own)) findings.add({ ...finding, resource, key });
    } else if ((judgement.is === 'selected' || rule.onlyIfNeeded?.(object)) && !rule.isShared?.(object)) {
      const remedy = 'check that it does the same, or delete it in the target';
      findings.tally({ severity: 'note', resource, key, state: 'not copied, because the target has its own', remedy });
    }
  }
}
