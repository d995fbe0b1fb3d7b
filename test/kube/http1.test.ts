import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ReplyParser } from '../../lib/kube/http1-format.ts';
import { makeCertificates } from '../local/certificates.ts';
import { configMap, eventually, forThisTest, sendJson, serve } from '../local/index.ts';
import { clientOf, collect, configMaps, named, pods } from './support.ts';

// Gateways frame and keep connections in ways that a real API server does not.

const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;

function parse(text: string, cuts: number[] = []) {
  const reply = { body: '' };
  const parser = new ReplyParser({
    onHead: (status, headers) => Object.assign(reply, { status, headers }),
    onData(chunk) {
      reply.body += chunk.toString('latin1');
    },
  });
  const ends = [...new Set([...cuts.map((cut) => 1 + (cut % text.length)), text.length])].sort((a, b) => a - b);
  const whole = ends.map((end, index) => parser.push(Buffer.from(text.slice(ends[index - 1], end), 'latin1')));
  return { ...reply, wholeAfter: ends[whole.indexOf(true)], keepAliveMs: parser.keepAliveMs };
}

describe('a reply', () => {
  test('reads the same however it is framed and its bytes arrive, and is whole only at its last', () => {
    const piece = fc.string({ unit: fc.constantFrom('a', '\r\n', '0', '\xff', '0\r\n\r\n'), minLength: 1 });
    const chunk = (text) => `${text.length.toString(16).toUpperCase()};name=value\r\n${text}\r\n`;
    fc.assert(
      fc.property(
        fc.array(piece),
        fc.boolean(),
        fc.boolean(),
        fc.array(fc.nat()),
        (pieces, isChunked, hasExtras, cuts) => {
          const body = pieces.join('');
          const framed = isChunked
            ? `${CHUNKED}${pieces.map(chunk).join('')}0\r\n${hasExtras ? 'Trailer: x\r\n' : ''}\r\n`
            : `${OK}content-LENGTH:${body.length} \r\nX-Content-Length: 1\r\n\r\n${body}`;
          const text = `${hasExtras ? 'HTTP/1.1 103 Early Hints\r\nContent-Length: 7\r\n\r\n' : ''}${framed}`;
          expect(parse(text, cuts)).toMatchObject({
            status: 200,
            body,
            wholeAfter: text.length,
            keepAliveMs: Infinity,
          });
        },
      ),
      { numRuns: 500 },
    );
  });

  test.each([
    ['another protocol', 'SSH-2.0-OpenSSH\r\n', 'the status line'],
    ['no status', 'HTTP/1.1 OK\r\n\r\n', 'the status line'],
    ['an upgrade', 'HTTP/1.1 101 Switching\r\n\r\n', 'a change of protocol'],
    ['two lengths', `${OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`, 'Content-Length'],
    ['a negative length', `${OK}Content-Length: -1\r\n\r\n`, 'Content-Length'],
    ['an unknown coding', `${OK}Transfer-Encoding: gzip, chunked\r\n\r\n`, 'Transfer-Encoding'],
    ['a size that is no number', `${CHUNKED}1x\r\n`, "a chunk's size"],
    ['a chunk longer than its size', `${CHUNKED}1\r\nab\r\n`, "a chunk's end"],
    ['headers without end', `${OK}X: ${'a'.repeat(300_000)}`, 'headers that are too long'],
  ])('with %s is refused', (_, text, cause) => {
    expect(() => parse(text)).toThrow(`its reply is not valid HTTP (${cause})`);
  });

  test.each([
    ['asks for a close', `${OK}Connection: Close\r\nContent-Length: 0\r\n\r\n`],
    ['is HTTP/1.0', 'HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n'],
    ['is framed in two ways', `${OK}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`],
    ['has bytes after its end', `${OK}Content-Length: 1\r\n\r\nab`],
  ])('that %s is the last on its connection', (_, text) => {
    expect(parse(text)).toMatchObject({ wholeAfter: text.length, keepAliveMs: 0 });
  });
});

describe('a connection', () => {
  const object = configMap('a');
  const json = JSON.stringify(object);
  const sized = (headers = '') => `${OK}${headers}Content-Length: ${json.length}\r\n\r\n${json}`;

  /** It answers each request's first bytes, and keeps the connection open unless the answer closes it. */
  async function rawServer(answer, access = {}) {
    const sockets = [];
    const server = createServer((socket) => {
      sockets.push(socket.on('error', () => {}));
      socket.on('data', (bytes) => /^(GET|POST) /.test(bytes) && answer(socket, String(bytes)));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return { sockets, client: clientOf({ endpoint: `http://127.0.0.1:${server.address().port}`, ...access }) };
  }

  test.each([
    ['is used again', sized(), 1],
    ['is used again within the time that its server names', sized('Keep-Alive: timeout=30\r\n'), 1],
    ['is not used when its server is about to close it', sized('Keep-Alive: timeout=1\r\n'), 3],
    ['is not used after a reply that nobody asked for', sized() + sized(), 3],
  ])('%s', async (_, reply, count) => {
    const { client, sockets } = await rawServer((socket) => socket.write(reply));
    for (let i = 0; i < 3; i++) expect(await client.create(configMaps, object)).toEqual(object);
    expect(sockets).toHaveLength(count);
  });

  test.each([
    ['closes', (socket) => socket.end()],
    ['speaks', (socket) => socket.write('HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n')],
  ])('whose server %s while it is idle is not given a write', async (_, act) => {
    const { client, sockets } = await rawServer((socket) => socket.write(sized()));
    await client.create(configMaps, object);
    act(sockets[0]);
    await once(sockets[0], 'close');
    expect(await client.create(configMaps, object)).toEqual(object);
  });

  test('may end a reply by closing, but not one that has a length', async () => {
    const unsized = await rawServer((socket) => socket.end(`${OK}\r\n${json}`));
    expect(await unsized.client.get(configMaps, named('a'))).toEqual(object);
    const short = await rawServer((socket) => socket.end(`${OK}Content-Length: 9999\r\n\r\n${json}`));
    await expect(short.client.get(configMaps, named('a'))).rejects.toThrow('the reply was cut short');
  });

  test('whose request was aborted never hands its late reply to the next', async () => {
    const asked = [];
    const { client } = await rawServer((socket, request) => {
      asked.push(socket);
      if (asked.length === 1) return;
      asked[0].write(sized().replace('"a"', '"x"'));
      socket.write(sized().replace('"a"', `"${/configmaps\/(.)/.exec(request)[1]}"`));
    });
    const stop = new AbortController();
    const first = client.get(configMaps, named('x'), { signal: stop.signal });
    await eventually(() => asked.length === 1);
    stop.abort('late');
    await expect(first).rejects.toBe('late');
    expect((await client.get(configMaps, named('b'))).metadata.name).toBe('b');
  });

  test('carries no header with a line break in it', async () => {
    const headers = { 'impersonate-user': 'alice\r\nImpersonate-Group: system:masters' };
    const { client, sockets } = await rawServer((socket) => socket.write(sized()), { headers });
    await expect(client.create(configMaps, object)).rejects.toThrow(
      '"impersonate-user" holds a character that HTTP forbids',
    );
    expect(sockets).toEqual([]);
  });

  test('stops reading a watch that nobody reads, and loses nothing of it', async () => {
    const line = `${JSON.stringify({ type: 'ADDED', object: configMap('a', { data: { a: 'x'.repeat(1e6) } }) })}\n`;
    let sent = 0;
    let stalls = 0;
    const { client } = await rawServer(async (socket) => {
      socket.write(`${OK}\r\n`);
      for (; sent < 64; sent++) if (!socket.write(line)) await once(socket, 'drain');
      socket.end();
    });
    const watch = await client.watch(pods, { version: '1', timeoutSeconds: 60 });
    let last = -1;
    await eventually(() => {
      stalls = sent === last ? stalls + 1 : 0;
      last = sent;
      return stalls >= 3;
    });
    expect(sent).toBeLessThan(64);
    expect(await collect(watch)).toHaveLength(64);
  });

  test("resumes the last one's TLS session, but never with a server that failed its checks", async () => {
    const [trusted, other] = [await makeCertificates(), await makeCertificates()];
    const resumed = [];
    const answer = (request, response) => {
      resumed.push(request.socket.isSessionReused());
      sendJson(response, 200, object, { connection: 'close' });
    };
    const { url: endpoint } = await forThisTest(serve(answer, 0, trusted.server));
    const client = clientOf({ endpoint, ca: trusted.ca.cert });
    for (let i = 0; i < 3; i++) await client.create(configMaps, object);
    expect(resumed).toEqual([false, true, true]);
    for (const wrong of [{ ca: other.ca.cert }, { ca: trusted.ca.cert, serverName: 'other.example.com' }]) {
      const refusing = clientOf({ endpoint, ...wrong });
      for (let i = 0; i < 2; i++) await expect(refusing.create(configMaps, object)).rejects.toThrow('its certificate');
    }
    expect(resumed).toHaveLength(3);
  });

  test("has the server's certificate checked again once it has expired", async () => {
    const { ca, server } = await makeCertificates();
    const resumed = [];
    const answer = (request, response) => {
      resumed.push(request.socket.isSessionReused());
      sendJson(response, 200, object, { connection: 'close' });
    };
    const client = clientOf({ endpoint: (await forThisTest(serve(answer, 0, server))).url, ca: ca.cert });
    for (let i = 0; i < 3; i++) await client.create(configMaps, object);
    const now = vi.spyOn(Date, 'now').mockReturnValue(Date.parse(new X509Certificate(server.cert).validTo));
    await client.create(configMaps, object).finally(() => now.mockRestore());
    expect(resumed).toEqual([false, true, true, false]);
  });
});
