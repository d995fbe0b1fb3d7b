import { KeyObject, randomUUID, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import type { Extension } from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

/** Both in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export type Certificates = Record<'ca' | 'server' | 'client', KeyPair>;

/**
 * A new authority, with a serving certificate for `hosts` and an administrator's client certificate.
 * An `intermediate` authority is signed by a root that nobody has.
 */
export async function makeCertificates(
  hosts = ['127.0.0.1', 'localhost', 'kubernetes.default.svc'],
  { intermediate = false } = {},
): Promise<Certificates> {
  const x509 = await import('@peculiar/x509');
  const newKeys = () => webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const caKeys = await newKeys();
  const caName = `CN=kube-syncer-${randomUUID()}`;
  const authority = { issuer: caName, signingKey: caKeys.privateKey };
  const root = intermediate ? { issuer: 'CN=root', signingKey: (await newKeys()).privateKey } : authority;
  const issue = async (subject: string, extension: Extension, keys?: webcrypto.CryptoKeyPair): Promise<KeyPair> => {
    const { publicKey, privateKey } = keys ?? (await newKeys());
    const cert = await x509.X509CertificateGenerator.create({
      ...(subject === caName ? root : authority),
      subject,
      notBefore: new Date(Date.now() - 3_600_000),
      publicKey,
      extensions: [extension],
      signingAlgorithm: ALGORITHM,
    });
    const key = KeyObject.from(privateKey).export({ type: 'sec1', format: 'pem' }).toString();
    return { cert: `${cert.toString('pem')}\n`, key };
  };
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const asClient = new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]);
  return {
    ca: await issue(caName, new x509.BasicConstraintsExtension(true, undefined, true), caKeys),
    server: await issue('CN=kube-apiserver', new x509.SubjectAlternativeNameExtension(names)),
    client: await issue('O=system:masters, CN=certified-admin', asClient),
  };
}

/** By file name, as the servers' flags name them. */
export function certificateFiles(certificates: Certificates): [name: string, text: string][] {
  return Object.entries(certificates).flatMap(([name, { cert, key }]) => [
    [`${name}.crt`, cert],
    [`${name}.key`, key],
  ]);
}
