import { randomUUID } from 'node:crypto';
import type { ClusterAccess } from '../../kube/credentials/access.ts';
import { Transport } from '../../kube/transport.ts';
import { type Certificates, certificateFiles, makeCertificates } from './certificates.ts';
import { PrivateFolder } from './private-folder.ts';

/** One of the servers, as its administrator reaches it. */
export interface Connection {
  /** A GET, or a POST of `body` as JSON. It gives the reply's text, and fails with `ApiError` or `Outage`. */
  ask(path: string, body?: object): Promise<string>;
  close(): void;
}

/** The folder and the credentials that the servers of one control plane share. */
export class Site extends PrivateFolder {
  readonly #certificates: Certificates;
  readonly #token = randomUUID();

  static async create(): Promise<Site> {
    return new Site(await makeCertificates());
  }

  private constructor(certificates: Certificates) {
    super();
    this.#certificates = certificates;
    for (const [name, text] of certificateFiles(certificates)) this.write(name, text);
    this.write('tokens.csv', `${this.#token},admin,admin,system:masters\n`);
  }

  /** By client certificate, which all three servers accept. */
  connect(side: string, endpoint: string): Connection {
    const { ca, client } = this.#certificates;
    const transport = new Transport({ endpoint, ca: ca.cert, credentials: async () => client }, { side });
    const ask: Connection['ask'] = async (path, json) => {
      const body = json && Buffer.from(JSON.stringify(json));
      const reply = await transport.fetch({ method: body ? 'POST' : 'GET', path, headers: {}, body });
      return reply.body.toString();
    };
    return { ask, close: () => transport.close() };
  }

  /** By token, which costs the API server less for each request, and does not open etcd. */
  access(endpoint: string): ClusterAccess {
    const credentials = async () => ({ authorization: `Bearer ${this.#token}` });
    return { endpoint, ca: this.#certificates.ca.cert, credentials };
  }

  kubeconfig(server: string): object {
    const name = 'kube-syncer-sandbox';
    const authority = Buffer.from(this.#certificates.ca.cert).toString('base64');
    return {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server, 'certificate-authority-data': authority } }],
      users: [{ name, user: { token: this.#token } }],
    };
  }
}
