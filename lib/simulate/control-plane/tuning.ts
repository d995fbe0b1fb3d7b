// Flags that depend on a binary's version. A server refuses a name that it does not know, so its --help is asked.
import { SyncError } from '../../base/errors.ts';
import { serverEnv } from './flags.ts';
import { causeIn, runToEnd } from './process.ts';

/** Without them, an API server drops fields and kinds that decided placements in the recorded cluster. */
const FEATURES = [
  'DynamicResourceAllocation',
  'DRAAdminAccess',
  'DRAConsumableCapacity',
  'DRADeviceTaints',
  'DRAExtendedResource',
  'DRAPartitionableDevices',
  'DRAPrioritizedList',
  'GenericWorkload',
  'GangScheduling',
  'TopologyAwareWorkloadScheduling',
  'WorkloadAwarePreemption',
  'InPlacePodVerticalScaling',
  'PodLevelResources',
];

/** Recorded objects have passed these already, and no controller runs to do their other half. */
const NEEDLESS_ADMISSION = [
  'ServiceAccount',
  'TaintNodesByCondition',
  'LimitRanger',
  'ResourceQuota',
  'PodSecurity',
  'DefaultStorageClass',
  'StorageObjectInUseProtection',
  'MutatingAdmissionPolicy',
  'MutatingAdmissionWebhook',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionWebhook',
];

const helps = new Map<string, string>();

async function helpOf(program: string, signal?: AbortSignal): Promise<string> {
  const known = helps.get(program);
  if (known !== undefined) return known;
  const { code, output } = await runToEnd(program, ['--help'], { env: serverEnv(), timeoutMs: 30_000, signal });
  if (code !== 0) {
    throw new SyncError({
      object: program,
      cause: `it does not answer --help (${causeIn(output) || (code === null ? 'it did not end' : `exit code ${code}`)})`,
      remedy: 'check that it is a Kubernetes server that was built for this machine',
    });
  }
  helps.set(program, output);
  return output;
}

/** Whether the program has this feature gate. */
export async function hasFeature(program: string, name: string, signal?: AbortSignal): Promise<boolean> {
  return new RegExp(`\\b${name}=true\\|false`).test(await helpOf(program, signal));
}

/** For the API server and the scheduler. */
export async function featureFlags(program: string, signal?: AbortSignal): Promise<string[]> {
  const help = await helpOf(program, signal);
  const off = FEATURES.filter((name) => new RegExp(`\\b${name}=true\\|false \\(\\w+ - default=false`).test(help));
  return off.length > 0 ? [`--feature-gates=${off.map((name) => `${name}=true`).join(',')}`] : [];
}

/** `isLean` leaves out what a simulation does not want: Events, and most of admission. */
export async function apiServerTuning(program: string, isLean: boolean, signal?: AbortSignal): Promise<string[]> {
  const help = await helpOf(program, signal);
  const plugins = /--disable-admission-plugins strings .*/.exec(help)?.[0].match(/\w+/g) ?? ([] as string[]);
  const admission = NEEDLESS_ADMISSION.filter((name) => plugins.includes(name));
  const apis = ['api/all=true', ...(isLean ? ['events.k8s.io/v1=false', '/v1/events=false'] : [])];
  return [
    ...(await featureFlags(program, signal)),
    `--runtime-config=${apis.join(',')}`,
    '--enable-priority-and-fairness=false',
    '--max-requests-inflight=0',
    '--max-mutating-requests-inflight=0',
    ...(isLean ? [`--disable-admission-plugins=${admission.join(',')}`] : []),
  ];
}
