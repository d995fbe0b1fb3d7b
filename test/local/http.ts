import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { KeyPair } from '../../lib/simulate/control-plane/certificates.ts';

type Handler = (request: IncomingMessage, response: ServerResponse, body: Buffer) => unknown;

/** An HTTP server on loopback. A handler that throws answers 500. */
export async function serve(handler: Handler, port = 0, tls?: KeyPair) {
  const options = { keepAliveTimeout: 0, noDelay: true };
  const server = tls ? createTlsServer({ ...options, ...tls }) : createServer(options);
  server.on('request', async (request, response) => {
    try {
      await handler(request, response, Buffer.concat(await request.toArray()));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else response.writeHead(500).end(error instanceof Error ? error.message : String(error));
    }
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    server,
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}
