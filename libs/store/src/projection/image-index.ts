import { createWeakKeyMemo } from '#fleet/memo.js';
import type { ImageRow, TargetRow } from '../rows.js';
import { getAppliedRevision, type StoredImage } from '../stored-format.js';
import type { StoredImageCounters } from '../stored-inventory.js';
import { computeDigest, type Batch, type RowDigests } from './batch.js';

type ImageUsage = Pick<ImageRow, 'component' | 'image'> & Pick<StoredImage, 'nodes' | 'unconfirmed'> & { key: string };

/** With this entry, every applied revision has a row, from which the `revision` filter finds its module. */
const EMPTY_IMAGE_USAGES: ImageUsage[] = [{ component: '', image: '', key: '/' }];

/** Targets with equal images share one array, so their keys are built once. */
const listImageUsages = createWeakKeyMemo((images: StoredImage[]): ImageUsage[] =>
  images.map((usage) => ({ ...usage, key: `${usage.component}/${usage.image}` })),
);

type CountedRow = ImageRow & { counters: StoredImageCounters };

/** Counts the clusters and nodes of each image incrementally. Produces the rows of `images`. */
export class ImageIndex {
  /** By module and revision, then by `ImageUsage.key`. */
  private readonly rows = new Map<string, Map<string, CountedRow>>();
  private readonly dirtyEntries = new Map<CountedRow, string>();

  constructor(private readonly digests: RowDigests) {}

  countTarget({ module, state, detail }: TargetRow, sign: 1 | -1): void {
    const revision = getAppliedRevision(detail) ?? '';
    if (!detail.images?.length && !revision) return;
    const revisionRows = this.rows.getOrInsertComputed(toRevisionKey({ module, revision }), () => new Map());
    for (const usage of detail.images?.length ? listImageUsages(detail.images) : EMPTY_IMAGE_USAGES) {
      const row = revisionRows.getOrInsertComputed(usage.key, () => createRow(module, revision, usage));
      const { counters } = row;
      counters.clusters += sign;
      if (state === 'Unreachable') counters.unreachableClusters += sign;
      if (usage.unconfirmed) counters.unconfirmedClusters += sign;
      if (usage.nodes === undefined) counters.unreportedClusters += sign;
      else counters.nodes += sign * usage.nodes;
      this.dirtyEntries.set(row, usage.key);
    }
  }

  writeDirtyRows(batch: Batch): void {
    for (const [row, key] of this.dirtyEntries) {
      if (row.counters.clusters > 0) {
        batch.setRow('images', row.id, { ...row, counters: { ...row.counters } });
        continue;
      }
      const revisionRows = this.rows.get(toRevisionKey(row))!;
      if (revisionRows.delete(key) && revisionRows.size === 0) this.rows.delete(toRevisionKey(row));
      // The stored row is retained, for queries with `at`.
      if (this.digests.images.delete(row.id)) batch.addWrite('images', row.id, { ...row, counters: null, digest: '' });
    }
    this.dirtyEntries.clear();
  }
}

const toRevisionKey = ({ module, revision }: Pick<ImageRow, 'module' | 'revision'>): string => `${module}/${revision}`;

function createRow(module: string, revision: string, { key, component, image }: ImageUsage): CountedRow {
  const counters = { clusters: 0, unreachableClusters: 0, unconfirmedClusters: 0, nodes: 0, unreportedClusters: 0 };
  return { id: computeDigest([module, `${revision}/${key}`]), module, component, image, revision, counters };
}
