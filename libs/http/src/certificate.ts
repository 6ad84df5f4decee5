import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext, type Server } from 'node:tls';
import type { Logger } from 'pino';
import { ServiceError } from '#fleet/service-error.js';

/** PEM text, under the keys that `createServer` and `setSecureContext` expect. */
export interface KeyPair {
  cert: string;
  key: string;
}

const POLL_INTERVAL_MS = 1000;

/** Reads and validates `tls.crt` and `tls.key` in `directory`. Returns `previousKeyPair` if the files are unchanged. */
export async function readKeyPair(directory: string, previousKeyPair?: KeyPair): Promise<KeyPair> {
  try {
    const [cert, key] = await Promise.all([
      readFile(join(directory, 'tls.crt'), 'utf8'),
      readFile(join(directory, 'tls.key'), 'utf8'),
    ]);
    if (cert === previousKeyPair?.cert && key === previousKeyPair.key) return previousKeyPair;
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error('they do not match');
    createSecureContext({ cert, key });
    return { cert, key };
  } catch (error) {
    throw new ServiceError(
      'invalid',
      `${directory} must contain a PEM certificate as tls.crt and its key as tls.key: ${(error as Error).message}.`,
    );
  }
}

/**
 * While `server` is listening, loads each new valid key pair from `directory` into it. It polls, because a file watch
 * is lost when the kubelet swaps the symlink of a Secret volume.
 */
export function watchKeyPair(server: Server, directory: string, initialKeyPair: KeyPair, log: Logger): void {
  let currentKeyPair = initialKeyPair;
  let lastErrorMessage: string | undefined;
  const reloadKeyPair = async (): Promise<void> => {
    const keyPair = await readKeyPair(directory, currentKeyPair);
    lastErrorMessage = undefined;
    if (keyPair === currentKeyPair) return;
    currentKeyPair = keyPair;
    server.setSecureContext(keyPair);
    log.info({ directory }, 'Loaded a new certificate');
  };
  const logErrorOnce = ({ message }: Error): void => {
    if (message !== lastErrorMessage) log.warn(`${message} The last valid key pair remains in use.`);
    lastErrorMessage = message;
  };
  server.once('listening', () => {
    const timer = setInterval(() => void reloadKeyPair().catch(logErrorOnce), POLL_INTERVAL_MS).unref();
    server.once('close', () => clearInterval(timer));
  });
}
