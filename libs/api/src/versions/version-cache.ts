import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { FleetRepository } from '#store/repositories/fleet.repository.js';
import type { RevisionKey } from '#store/repositories/revisions.queries.js';

export type ModuleKey = Omit<RevisionKey, 'revision'>;
export type VersionLookup = (owner: ModuleKey, revision: string | null | undefined) => string | undefined;

const MAX_VERSIONS = 10_000;

const formatKey = ({ hub, module }: ModuleKey, revision: string): string => `${hub}/${module}/${revision}`;

/** The image tags or `container.version` of each revision. A revision is a hash of its content, so no entry expires. */
@Injectable()
export class VersionCache {
  private readonly versions = new LRUCache<string, string>({ max: MAX_VERSIONS });

  constructor(private readonly repository: FleetRepository) {}

  /** Returns `item` with the fields that `getVersions` returns. */
  async resolveItem<T>(item: T, getVersions: (item: T, findVersion: VersionLookup) => Partial<T>): Promise<T> {
    return (await this.resolvePage({ items: [item] }, getVersions)).items[0]!;
  }

  /** Like `resolveItem`, for each of `page.items`. All cache misses are loaded in one query. */
  async resolvePage<Page extends { items: unknown[] }>(
    page: Page,
    getVersions: (item: Page['items'][number], findVersion: VersionLookup) => Partial<Page['items'][number]>,
  ): Promise<Page> {
    const cacheMisses = new Map<string, RevisionKey>();
    const findVersion: VersionLookup = (owner, revision) => {
      if (!revision) return undefined;
      const key = formatKey(owner, revision);
      const version = this.versions.get(key);
      if (version === undefined) cacheMisses.set(key, { hub: owner.hub, module: owner.module, revision });
      return version;
    };
    const buildPage = (): Page => ({
      ...page,
      items: page.items.map((item) => ({ ...(item as object), ...getVersions(item, findVersion) })),
    });
    const cachedPage = buildPage();
    if (cacheMisses.size === 0) return cachedPage;
    for (const row of await this.repository.listVersions([...cacheMisses.values()]))
      this.versions.set(formatKey(row, row.revision), row.version);
    return buildPage();
  }
}
