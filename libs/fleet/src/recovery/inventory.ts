import { z } from 'zod';
import { hashJson } from '../plan/normalize.js';
import { checkFormatVersion, parseDocument, parseJson } from '../rollout/codec/format.js';

/** The ID of a cluster's revision, then those of its fallback revisions. Empty if its work has no revision. */
export type RevisionHistory = readonly string[];

/** By cluster name. */
export type ClusterRevisions = ReadonlyMap<string, RevisionHistory>;

/** The revisions of a module's works, stored for backups because ACM's backup excludes ManifestWorks. */
export interface Inventory {
  deliveredRevisions: ClusterRevisions;
  /** The entries of a restored inventory whose works have not been created again. */
  restoredRevisions: ClusterRevisions;
  /** The `hashImage` of each image that any work has, or had before a restore that has not finished. */
  imageHashes: ReadonlySet<string>;
  /** By cluster name: the encoded baseline, if it does not let the cluster fail the rollout of its revision. */
  excusedBaselines: ReadonlyMap<string, string>;
  hasPolicy: boolean;
  /** Whether the module had a policy when the hub was backed up, and that has not been restored. */
  awaitsPolicy: boolean;
}

/** A cluster whose work has not been restored, and when rollouts stop waiting for it. */
export interface PendingRestore {
  cluster: string;
  expiresAt: number;
}

export const EMPTY_INVENTORY: Inventory = {
  deliveredRevisions: new Map(),
  restoredRevisions: new Map(),
  imageHashes: new Set(),
  excusedBaselines: new Map(),
  hasPolicy: false,
  awaitsPolicy: false,
};

/** Short, so that an image for each of thousands of kernels fits in the ConfigMap. */
export const hashImage = (image: string): string => hashJson(image).slice(0, 12);

/** The `data` of the ConfigMap `modfleet-inventory-MODULE`. */
export interface InventoryData {
  inventory?: string;
}

/** Cluster names, grouped by a comma-separated `RevisionHistory` or by a baseline. */
const ClusterGroups = z.record(z.string(), z.array(z.string()));

/** Format version 1. Its keys are stored on users' hubs, and must never change. */
const InventoryV1 = z.object({
  configMapUid: z.string(),
  delivered: ClusterGroups,
  restored: ClusterGroups,
  images: z.array(z.string()).default([]),
  baselines: ClusterGroups.default({}),
  hasPolicy: z.boolean().default(false),
  awaitsPolicy: z.boolean().default(false),
});

export function encodeInventory(
  { deliveredRevisions, restoredRevisions, imageHashes, excusedBaselines, hasPolicy, awaitsPolicy }: Inventory,
  configMapUid: string,
): InventoryData {
  const document = {
    configMapUid,
    delivered: groupClusters(deliveredRevisions),
    restored: groupClusters(restoredRevisions),
    images: [...imageHashes].sort(),
    baselines: groupClusters(excusedBaselines),
    hasPolicy,
    awaitsPolicy,
  };
  return { inventory: JSON.stringify(document satisfies z.infer<typeof InventoryV1>) };
}

/**
 * A restored ConfigMap has a new UID, so if `configMapUid` is not the one in `data`, every entry is a restored one.
 * Throws a DecodeError if `data` is malformed or has a newer format version.
 */
export function decodeInventory({ inventory }: InventoryData, configMapUid: string): Inventory {
  if (inventory === undefined) return EMPTY_INVENTORY;
  const document = parseJson('data.inventory', inventory);
  checkFormatVersion(document, 1);
  const { delivered, restored, hasPolicy, awaitsPolicy, ...storedInventory } = parseDocument(InventoryV1, document);
  const [deliveredRevisions, restoredRevisions] = [
    indexByCluster(delivered, parseHistory),
    indexByCluster(restored, parseHistory),
  ];
  const imageHashes = new Set(storedInventory.images);
  const excusedBaselines = indexByCluster(storedInventory.baselines, String);
  if (storedInventory.configMapUid === configMapUid)
    return { deliveredRevisions, restoredRevisions, imageHashes, excusedBaselines, hasPolicy, awaitsPolicy };
  return {
    ...EMPTY_INVENTORY,
    restoredRevisions: new Map([...restoredRevisions, ...deliveredRevisions]),
    imageHashes,
    excusedBaselines,
    awaitsPolicy: hasPolicy || awaitsPolicy,
  };
}

function groupClusters(values: ReadonlyMap<string, RevisionHistory | string>): Record<string, string[]> {
  return Object.fromEntries(Map.groupBy([...values.keys()].sort(), (cluster) => values.get(cluster)!.toString()));
}

function indexByCluster<Value>(groups: Record<string, string[]>, parseKey: (key: string) => Value): Map<string, Value> {
  return new Map(Object.entries(groups).flatMap(([key, clusters]) => clusters.map((name) => [name, parseKey(key)])));
}

function parseHistory(text: string): RevisionHistory {
  return text ? text.split(',') : [];
}
