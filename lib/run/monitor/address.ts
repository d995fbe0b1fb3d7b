import { messageOf, SyncError } from '../../base/errors.ts';

export interface ListenAddress {
  /** Absent: every address of the machine. */
  host?: string;
  port: number;
}

/** `HOST:PORT`, `[IPV6]:PORT`, or `:PORT`. Port 0 takes any that is free. */
export function parseListenAddress(text: string): ListenAddress {
  const [, bracketed, plain, port] = text.match(/^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/) ?? [];
  if (port && Number(port) <= 65_535) return { host: bracketed ?? (plain || undefined), port: Number(port) };
  throw new SyncError({
    object: '--listen',
    cause: `"${text}" is not HOST:PORT`,
    remedy: 'write 127.0.0.1:8080 for this machine alone, or :8080 for all of its addresses',
  });
}

const NO_SUCH_HOST = ['this machine has no such address', 'name one of its own, such as 127.0.0.1'];
const LISTEN_FAULTS: Record<string, string[]> = {
  EADDRINUSE: ['the port is in use', 'stop the program that has it, or choose another port'],
  EACCES: ['this user may not use the port', 'choose one above 1023'],
  EADDRNOTAVAIL: NO_SUCH_HOST,
  ENOTFOUND: NO_SUCH_HOST,
  EAI_AGAIN: NO_SUCH_HOST,
};

export function cannotListen(text: string, error: NodeJS.ErrnoException): SyncError {
  const [cause = messageOf(error), remedy] = LISTEN_FAULTS[error.code ?? ''] ?? [];
  return new SyncError({ object: `--listen ${text}`, cause, remedy });
}
