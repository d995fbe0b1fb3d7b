import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { stringifyJson } from '../../../lib/base/json.ts';
import {
  claim,
  configMap,
  deployment,
  disruptionBudget,
  findKubectl,
  type Json,
  namespace,
  type Plane,
  secret,
  service,
  serviceAccount,
  tempDir,
  widget,
} from '../../local/index.ts';
import {
  autoscaler,
  base64,
  binding,
  cronJob,
  daemonSet,
  ingress,
  job,
  role,
  statefulSet,
} from '../profiles/builders.ts';

export async function kubectl({ kubeconfig }: Plane, args: string[], input: string | Json[]) {
  const child = spawn(await findKubectl(), [
    '--kubeconfig',
    kubeconfig,
    '--cache-dir',
    tempDir('kubectl'),
    ...args,
    '-f',
    '-',
  ]);
  child.stdin.end(typeof input === 'string' ? input : stringifyJson({ apiVersion: 'v1', kind: 'List', items: input }));
  const [[code], stdout, stderr] = await Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
  expect(code, stderr).toBe(0);
  return stdout;
}

/** Strings that a careless YAML writer or reader would change. */
export const AWKWARD = [
  ...'no on Y ~ null 0644 0o17 0x1F 1e3 1_000 12:30:45 2026-01-01 .inf = << - 1.10 +1'.split(' '),
  ...[
    '',
    ' padded ',
    'a: b # c',
    '---\nkind: x\n',
    'two\n\n',
    '\n first',
    'tab\tand\r\n',
    'größe 🚀',
    '\u2028\ufeff\u0000',
    '"\\',
  ],
];

export const settings = (data = {}) =>
  configMap('shop/settings', {
    data: {
      currency: 'EUR',
      no: 'key',
      '1e3': 'key',
      ...Object.fromEntries(AWKWARD.map((value, i) => [`v${i}`, value])),
      ...data,
    },
  });

/** As a chart would have it, with Helm's labels and its release's Secret. */
export function application() {
  const objects = [
    serviceAccount('shop/web'),
    secret('shop/password', { data: { password: base64('hunter2') } }),
    secret('shop/sh.helm.release.v1.shop.v1', { type: 'helm.sh/release.v1', data: { release: base64('H4sI') } }),
    settings(),
    role('shop/reader'),
    binding('shop/web', 'reader'),
    service('shop/web', {
      spec: {
        type: 'NodePort',
        ports: [
          { name: 'chosen', port: 80, nodePort: 30080 },
          { name: 'given', port: 81 },
        ],
      },
    }),
    service('shop/db', { spec: { clusterIP: 'None' } }),
    claim('shop/uploads'),
    deployment('shop/web', { spec: { replicas: 3, template: { spec: { serviceAccountName: 'web' } } } }),
    statefulSet('shop/db', { spec: { volumeClaimTemplates: undefined } }),
    daemonSet('shop/agent'),
    job('shop/index'),
    cronJob('shop/report'),
    autoscaler('shop/web'),
    disruptionBudget('shop/web'),
    ingress('shop/web'),
    widget('shop/catalog', { spec: { size: 9007199254740993n, ratio: 0.5 } }),
  ];
  for (const { metadata } of objects) {
    metadata.labels = { ...metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
    metadata.annotations = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'shop' };
  }
  return [namespace('shop', { metadata: { labels: { team: 'web' } } }), ...objects];
}

const MADE_ANEW =
  /^(uid|resourceVersion|generation|creationTimestamp|managedFields|status|clusterIPs|(.*\/)?controller-uid|.*\/(last-applied-configuration|revision)|deprecated\.daemonset.*)$/;

/** The application as the server has it, without what a server or a controller makes anew for a new object. */
export async function stateOf(plane: Plane) {
  const stable = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(stable);
    if (typeof value !== 'object' || value === null) return value;
    const isGiven = (key: string) =>
      (key === 'clusterIP' && value[key] !== 'None') || (key === 'nodePort' && value.name === 'given');
    const kept = Object.entries(value).filter(([key]) => !MADE_ANEW.test(key) && !isGiven(key));
    const entries = kept.map(([key, item]) => [key, stable(item)]);
    return Object.fromEntries(entries.filter(([key, item]) => key !== 'annotations' || Object.keys(item).length > 0));
  };
  return stable(await Promise.all(application().map((object) => plane.get(object))));
}
