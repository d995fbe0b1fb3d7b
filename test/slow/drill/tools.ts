import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { base64 } from '../../cluster/profiles/builders.ts';
import {
  condaTool,
  findKubectl,
  forThisTest,
  type Json,
  makeCertificates,
  sendJson,
  serve,
  tempDir,
} from '../../local/index.ts';

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { app: web{{ if .Values.beta }}, beta: "yes"{{ end }} }
spec:
  replicas: {{ .Values.replicas }}
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: app
          image: example.com/app:1
          {{- if .Values.beta }}
          env: [{ name: BETA, value: "yes" }]
          {{- end }}
`;

/** The real helm and kubectl, as an administrator of a plane. */
export async function deployTools() {
  const [bin, kubectl] = await Promise.all([condaTool(['kubernetes-helm']), findKubectl()]);
  const home = tempDir('tools');
  const chart = join(home, 'chart');
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
  writeFileSync(join(chart, 'templates/web.yaml'), WEB);
  const run = (program: string, { kubeconfig }: Json, args: string[]) =>
    promisify(execFile)(program, args, { env: { HOME: home, KUBECONFIG: kubeconfig } });
  return {
    helm: (plane: Json, verb: 'install' | 'upgrade', values: string) =>
      run(join(bin, 'helm'), plane, [verb, 'web', chart, '--namespace', 'shop', '--set', values]),
    /** Takes an object, or YAML. */
    applyServerSide(plane: Json, manifest: Json) {
      const file = join(tempDir('manifest'), 'manifest.yaml');
      writeFileSync(file, typeof manifest === 'string' ? manifest : JSON.stringify(manifest));
      return run(kubectl, plane, ['apply', '--server-side', '--filename', file]);
    },
  };
}

/** A webhook on loopback that refuses Widgets above size 9. While `isUp` says no, it drops each connection. */
export async function startPolicy(isUp: () => boolean) {
  const { ca, server } = await makeCertificates();
  const answer = (request: Json, response: Json, body: Buffer) => {
    if (!isUp()) return void request.socket.destroy();
    const { apiVersion, kind, request: asked } = JSON.parse(body.toString());
    const verdict = { uid: asked.uid, allowed: !(asked.object.spec?.size > 9), status: { message: 'too large' } };
    sendJson(response, 200, { apiVersion, kind, response: verdict });
  };
  const { url } = await forThisTest(serve(answer, 0, server));
  const webhook = {
    name: 'policy.example.com',
    clientConfig: { url, caBundle: base64(ca.cert) },
    failurePolicy: 'Fail',
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } },
    rules: [
      { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: ['widgets', 'deployments'] },
    ],
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'policy' },
    webhooks: [webhook],
  };
}
