import type { RequestLimits } from '../kube/limiter.ts';
import type { Acceptance } from './readiness-schema.ts';
import type { PluginConfig, SelectConfig, TransformConfig } from './selection-schema.ts';

// The config as the engine sees it: defaults filled in, paths absolute, durations in milliseconds.

export type ClusterRef =
  | { kubeconfig: string; context?: string }
  | { eks: string; region?: string; roleArn?: string; externalId?: string }
  | { secret: string; context?: string }
  | { inCluster: true };

export type SourceRef = ClusterRef | { file: string } | { url: string };

export type ProfileName = 'simulator' | 'mirror' | 'standby';

export type { Acceptance, RequestLimits };

export interface GuardConfig {
  /** Absent: any number. */
  maxDeletes?: number;
  per: number;
  /** Resource names as kubectl takes them. */
  protect: string[];
}

/** Namespaces that are promoted together, by their names in the source. */
export interface Wave {
  name: string;
  namespaces: string[];
}

export interface SyncConfig {
  name: string;
  source: SourceRef;
  target: ClusterRef;
  profile: ProfileName;
  mode: 'continuous' | 'catch-up';
  window: number;
  audit: number;
  resources: string[];
  placement: 'baseline' | 'reschedule' | 'keep';
  onConflict: 'park' | 'skip' | 'adopt';
  /** Absent: off. `standby` has one by default, and `guard: false` turns it off. */
  guard?: GuardConfig;
  allowLiveTarget: boolean;
  standby: {
    publishDns?: boolean;
    live?: string[];
    owned?: string[];
    replicas: 'zero' | 'source';
    waves?: Wave[];
    failback?: { of: string; since?: string };
  };
  readiness?: { accept: Acceptance[]; growsOnDemand: boolean; maxStaleness?: number; atAudit: boolean };
  /** For each resource name, JSON Pointers to fields that the target owns. `*` stands for every item or key. */
  keepFields: Record<string, string[]>;
  limits: { source: RequestLimits; target: RequestLimits };
  select: SelectConfig;
  namespaceMap: Record<string, string>;
  transforms: TransformConfig[];
  /** Always set under `simulator`. Absent: false for a sync, true for a recording. */
  redact?: boolean | { keepAnnotations: string[] };
  plugins: PluginConfig[];
  record?: RecordConfig;
}

/** It has either `s3` or `folder`. */
export interface RecordConfig {
  s3?: string;
  folder?: string;
  keep?: number;
  snapshotEvery?: number;
  kmsKey?: string;
}

export interface Config {
  /** A folder's absolute path, `dynamodb://TABLE` or `configmap://NAMESPACE`. */
  state: string;
  /** Milliseconds between the windows of a sync in catch-up mode. */
  schedule: number;
  syncs: SyncConfig[];
}

export const isCluster = (ref: SourceRef): boolean => !('file' in ref || 'url' in ref);
