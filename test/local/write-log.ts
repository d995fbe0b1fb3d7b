// The API server writes for itself too, at moments of its own, such as an Event when it repairs a Service's address.
// Its request counter does not say who asked, so clients' writes are counted in its audit log.
import { closeSync, fstatSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  // What is left, RequestReceived, is on disk before the request is served.
  omitStages: ['ResponseStarted', 'ResponseComplete', 'Panic'],
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    // A review is a question, although it is sent as a create.
    { level: 'None', resources: [{ group: 'authentication.k8s.io' }, { group: 'authorization.k8s.io' }] },
    { level: 'Metadata', verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'] },
  ],
};

const logIn = (dir: string) => join(dir, 'audit.log');

/** Makes an API server whose files are in `dir` keep the log. */
export function writeLogFlags(dir: string) {
  const policy = join(dir, 'audit-policy.json');
  writeFileSync(policy, JSON.stringify(POLICY));
  // The size, in megabytes, is one that is never reached, since a rotation would lose the reader's place.
  return [`--audit-policy-file=${policy}`, `--audit-log-path=${logIn(dir)}`, '--audit-log-maxsize=1000000'];
}

export class WriteLog {
  readonly #file: string;
  readonly #resources: string[] = [];
  #offset = 0;

  constructor(dir: string) {
    this.#file = logIn(dir);
  }

  /** Refused attempts count too, and dry runs do not. */
  count(resource?: string) {
    const file = openSync(this.#file, 'r');
    const added = Buffer.alloc(fstatSync(file).size - this.#offset);
    readSync(file, added, { position: this.#offset });
    closeSync(file);
    const whole = added.subarray(0, added.lastIndexOf('\n') + 1);
    this.#offset += whole.length;
    for (const line of whole.toString().split('\n').slice(0, -1)) {
      const { requestURI, objectRef } = JSON.parse(line);
      if (!/[?&]dryRun=/.test(requestURI)) this.#resources.push(objectRef.resource);
    }
    return this.#resources.filter((each) => resource === undefined || each === resource).length;
  }
}
