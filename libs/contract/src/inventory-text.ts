import type { Image, ImageNodes, Revision } from './inventory.js';

/** One node that runs one image, or the nodes of a cluster whose names are unknown. */
export interface ImageNodeRow extends Omit<ImageNodes, 'images'>, Pick<Image, 'component' | 'image'> {
  node: string | null;
  /** Null if the cluster has no agent report. */
  nodeCount: number | null;
  unconfirmed?: true | undefined;
}

export function listImageNodeRows({ images, ...target }: ImageNodes): ImageNodeRow[] {
  return images.flatMap(({ nodes, nodeNames, ...image }) => {
    const fields = { ...target, ...image };
    const namedRows = nodeNames.map((node) => ({ ...fields, node, nodeCount: 1 }));
    const unnamedCount = nodes === undefined ? null : nodes - nodeNames.length;
    return unnamedCount === 0 ? namedRows : [...namedRows, { ...fields, node: null, nodeCount: unnamedCount }];
  });
}

export function formatNodeName({ node, nodeCount, unconfirmed }: ImageNodeRow): string {
  if (unconfirmed) return '(unconfirmed)';
  return node ?? (nodeCount === null ? '(no agent report)' : `(${nodeCount} unnamed)`);
}

/** Returns "12", or "12 (3 unconfirmed)". */
export function formatImageClusterCount(
  { clusters, unconfirmedClusters }: Image,
  formatNumber: (count: number) => string = String,
): string {
  return unconfirmedClusters > 0
    ? `${formatNumber(clusters)} (${formatNumber(unconfirmedClusters)} unconfirmed)`
    : formatNumber(clusters);
}

/** Returns "12", "12+" if some clusters report no node count, or "unknown" if none reports one. */
export function formatImageNodeCount({ nodes, unreportedClusters }: Image): string {
  if (unreportedClusters === 0) return String(nodes);
  return nodes > 0 ? `${nodes}+` : 'unknown';
}

export function formatAuthor({ author, authorSource }: Revision): string {
  if (author === null) return 'unknown';
  return authorSource === 'Admission' ? author : `unknown (client: ${author})`;
}

export function formatChangeCause({ changeCause, changeCauseUnchanged }: Revision): string | null {
  return changeCauseUnchanged ? `(unchanged) ${changeCause}` : changeCause;
}

/** Returns "3fa1c2d4 (2.4.1)", or only `revision` if there is no `version`. */
export function formatRevision(revision: string, version: string | null | undefined): string {
  return version ? `${revision} (${version})` : revision;
}
