import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { ConnectionParameters } from './database-url.js';

/** Reads the files that `parameters` name. As in libpq, every `sslmode` verifies the chain if there is a root certificate. */
export async function readTlsOptions(parameters: ConnectionParameters): Promise<ConnectionOptions> {
  const { sslmode, sslrootcert, sslcert, sslkey, sslcrl, sslpassword } = parameters;
  const [ca, crl, cert, key] = await Promise.all([
    sslrootcert === 'system' ? undefined : readTlsFile(sslrootcert, 'root.crt'),
    readTlsFile(sslcrl, 'root.crl'),
    readTlsFile(sslcert, 'postgresql.crt'),
    readTlsFile(sslkey, 'postgresql.key'),
  ]);
  const options = { ca, crl, cert, key, passphrase: sslpassword };
  if (sslmode === 'verify-full') return options;
  // With the public CAs and no check of the host name, any certificate would pass.
  if (sslmode === 'verify-ca' && !ca) throw new Error('sslmode=verify-ca requires sslrootcert in DATABASE_URL');
  return { ...options, rejectUnauthorized: ca !== undefined, checkServerIdentity: () => undefined };
}

/** `path` must be readable. If it is undefined, reads the optional file `defaultName` in libpq's default directory. */
function readTlsFile(path: string | undefined, defaultName: string): Promise<Buffer | undefined> {
  return path ? readFile(path) : readFile(join(homedir(), '.postgresql', defaultName)).catch(() => undefined);
}
