import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { makeCertificates } from '../../../lib/simulate/control-plane/certificates.ts';
import { configMap, eventually, forThisTest, sendJson, serve } from '../../local/index.ts';
import { clientOf, collect, configMaps, named, pods } from './support.ts';

// Gateways frame and keep connections in ways that a real API server does not.

const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;
const chunk = (text: string) => `${text.length.toString(16)}\r\n${text}\r\n`;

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
      'Invalid character in header content ["impersonate-user"]',
    );
    expect(sockets).toEqual([]);
  });

  const event = `${JSON.stringify({ type: 'ADDED', object })}\n`;
  test.each([
    ['closed', CHUNKED + chunk(event), 'end'],
    ['reset', CHUNKED + chunk(event), 'resetAndDestroy'],
    ['closed by a gateway that frames nothing', `${OK}\r\n${event}`, 'end'],
    ['reset by a gateway that frames nothing', `${OK}\r\n${event}`, 'resetAndDestroy'],
  ])('that is %s between events gives those that came, and then an outage', async (_, reply, cut) => {
    const { client, sockets } = await rawServer((socket) => socket.write(reply));
    const watch = await client.watch(configMaps, { version: '1', timeoutSeconds: 600 });
    await once(sockets[0][cut](), 'close');
    const events = [];
    await expect(collect(watch, events)).rejects.toMatchObject({ name: 'Outage' });
    expect(events).toHaveLength(1);
  });

  test('stops reading a watch that nobody reads, and loses nothing of it', async () => {
    const line = `${JSON.stringify({ type: 'ADDED', object: configMap('a', { data: { a: 'x'.repeat(1e6) } }) })}\n`;
    let sent = 0;
    let stalls = 0;
    const { client } = await rawServer(async (socket) => {
      socket.write(CHUNKED);
      for (; sent < 64; sent++) if (!socket.write(chunk(line))) await once(socket, 'drain');
      socket.end(chunk(''));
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
});
