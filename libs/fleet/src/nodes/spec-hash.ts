import type { ModuleSpec } from '../model/module.js';
import { hashJson, normalizeModuleSpec } from '../plan/normalize.js';

/** Change it whenever the hash of any spec changes: during an upgrade, the hub and the agents run different releases. */
const HASH_PREFIX = 'v1:';

/** Equal for the spec in a ManifestWork and the defaulted spec that the spoke's API server returns for it. */
export function hashModuleSpec(spec: ModuleSpec | undefined): string {
  return HASH_PREFIX + hashJson(normalizeModuleSpec(spec)).slice(0, 32);
}

/** Compares a reported hash with a `hashModuleSpec` result. `Incomparable` means that the prefixes differ. */
export function compareSpecHash(reportedHash: string, expectedHash: string): 'Equal' | 'Different' | 'Incomparable' {
  if (!reportedHash.startsWith(HASH_PREFIX)) return 'Incomparable';
  return reportedHash === expectedHash ? 'Equal' : 'Different';
}
