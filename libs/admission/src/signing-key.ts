import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Reads the webhook's `tls.key` on each call, so that all replicas use the same key after a rotation. */
export function readSigningKey(certificateDirectory: string): Buffer {
  return readFileSync(join(certificateDirectory, 'tls.key'));
}
