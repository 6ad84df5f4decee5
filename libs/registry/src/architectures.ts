import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { sanitizeText } from '#fleet/text.js';
import type { RepositorySession } from './session.js';
import type { HttpResponse } from './transport.js';

const Platform = z.object({ architecture: z.string().optional() });
const Manifest = z.object({
  manifests: z.array(z.object({ platform: Platform.optional() })).optional(),
  config: z.object({ digest: z.string().regex(/^[a-z0-9]+:[a-f0-9]+$/) }).optional(),
});

/** Reads the CPU architectures of images. It caches them by digest, so that a recheck sends no GET request. */
export class ArchitectureReader {
  readonly #cache = new LRUCache<string, string[]>({ max: 10_000 });

  /**
   * `response` is the successful HEAD or GET response for `version`. Returns `[]` if the architectures are unknown: an
   * image that exists is not blocked because the hub cannot read its configuration.
   */
  async readArchitectures(session: RepositorySession, version: string, response: HttpResponse): Promise<string[]> {
    const digest = response.getHeader('docker-content-digest');
    // The host is part of the key, because the digest is not verified.
    const key = `${response.url.host}/${digest}`;
    try {
      const architectures = this.#cache.get(key) ?? (await fetchArchitectures(session, version, response.body));
      if (digest) this.#cache.set(key, architectures);
      return architectures;
    } catch {
      return [];
    }
  }
}

async function fetchArchitectures(session: RepositorySession, version: string, body: string): Promise<string[]> {
  const fetchBody = async (path: string): Promise<string> => {
    const { status, body } = await session.sendRequest('GET', path);
    if (status !== 200) throw new Error(`GET ${path} returned HTTP ${status}`);
    return body;
  };
  const { manifests = [], config } = Manifest.parse(JSON.parse(body || (await fetchBody(`manifests/${version}`))));
  const platforms = config
    ? [Platform.parse(JSON.parse(await fetchBody(`blobs/${config.digest}`)))]
    : manifests.map(({ platform }) => platform);
  const names = platforms.map((platform) => sanitizeText(platform?.architecture, 20));
  // An entry with no platform matches any node. `unknown` marks an attestation.
  return names.includes('') ? [] : [...new Set(names)].filter((name) => name !== 'unknown');
}
