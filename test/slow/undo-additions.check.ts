import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LAST_APPLIED } from '../../lib/kube/well-known.ts';
import { base64 } from '../cluster/profiles/builders.ts';
import { configFile, succeeds } from '../cluster/record/helpers.ts';
import { kubectl } from '../cluster/restore/helpers.ts';
import {
  configMap,
  crd,
  deployment,
  namespace,
  secret,
  service,
  tempDir,
  useClusters,
  widget,
} from '../local/index.ts';

const { source, target } = await useClusters();
const AS_HELM = ['apply', '--server-side', '--force-conflicts', '--field-manager=helm'];

const inPod = (spec) => ({ spec: { template: { spec } } });
const inApp = (container) => inPod({ containers: [{ name: 'app', ...container }] });
const app = (name: string) =>
  deployment(
    `shop/${name}`,
    inApp({
      image: 'app:1',
      env: [{ name: 'A', value: '1' }],
      livenessProbe: { httpGet: { port: 80 } },
      resources: { limits: { cpu: '1' } },
    }),
  );
const marks = { labels: { debug: 'true' }, annotations: { 'example.com/note': 'added' } };
const rivals = {
  livenessProbe: { httpGet: null, exec: { command: ['true'] } },
  env: [{ name: 'A', value: null, valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
};

/** Each object, and the patch that damages it. */
const KEYS = [
  [configMap('shop/settings', { data: { a: '1' } }), { data: { a: '2', debug: 'true' }, metadata: marks }],
  [secret('shop/password', { data: { a: base64('1') } }), { data: { b: base64('2') } }],
  [app('limited'), inApp({ resources: { limits: { memory: '1Gi' } } })],
  [app('marked'), { spec: { template: { metadata: marks } } }],
];
const OTHERS = [
  [app('moved'), inPod({ nodeSelector: { disk: 'ssd' }, tolerations: [{ operator: 'Exists' }] })],
  [app('probed'), inApp(rivals)],
  [app('mixed'), inApp({ ...rivals, image: 'app:2', args: ['-v'], env: [...rivals.env, { name: 'B', value: '2' }] })],
  [
    app('sidecar'),
    inPod({
      volumes: [{ name: 'logs', emptyDir: {} }],
      containers: [{ name: 'side', image: 'side:1', volumeMounts: [{ name: 'logs', mountPath: '/logs' }] }],
    }),
  ],
  [
    service('shop/web', { spec: { ports: [{ port: 80 }] } }),
    { spec: { type: 'NodePort', ports: [80, 81].map((port) => ({ name: `p${port}`, port })) } },
  ],
  [widget('shop/catalog', { spec: { size: 1 } }), { spec: { extra: { a: 1 } }, metadata: marks }],
];

async function contentOf(object) {
  const { metadata, status, spec: { clusterIP, clusterIPs, ...spec } = {}, ...rest } = await source.get(object);
  const { [LAST_APPLIED]: _, ...annotations } = metadata.annotations ?? {};
  return { ...rest, spec, labels: metadata.labels, annotations };
}

test.each([
  ['kubectl apply', ['apply'], [...KEYS, ...OTHERS]],
  ['a server-side apply', AS_HELM, KEYS],
])(
  '%s of an export removes what was added since, and creates cleanly what is gone',
  async (_, apply, cases) => {
    const objects = cases.map(([object]) => object);
    const state = () => Promise.all(objects.map(contentOf));
    await Promise.all([source.createCrd(crd('widgets.example.com')), source.createAll(namespace('shop'))]);
    await kubectl(source, AS_HELM, objects);
    const original = await state();

    const file = join(tempDir('restore'), 'prod.jsonl');
    const config = configFile({
      source: { kubeconfig: source.kubeconfig },
      target: { kubeconfig: target.kubeconfig },
      profile: 'standby',
      resources: ['configmaps', 'secrets', 'deployments', 'services', 'widgets.example.com'],
      redact: false,
    });
    const record = () => succeeds(['record', file, '--once', '--config', config]);
    await record();
    const { until } = JSON.parse((await succeeds(['history', file, '--json'])).stdout);
    for (const [object, patch] of cases) {
      const type = object.kind === 'Widget' ? 'merge' : 'strategic';
      await kubectl(source, ['patch', '--type', type, '--patch', JSON.stringify(patch)], [object]);
    }
    await record();
    const { stdout, stderr } = await succeeds(['export', file, '--at', until, '-n', 'shop']);

    await kubectl(source, apply, stdout);
    expect(await state()).toEqual(original);
    expect(stderr).not.toContain('kubectl replace');
    await kubectl(source, apply, stdout);
    expect(await state()).toEqual(original);
    for (const object of objects) await source.delete(object);
    await kubectl(source, apply, stdout);
    expect(await state()).toEqual(original);
  },
  120_000,
);
