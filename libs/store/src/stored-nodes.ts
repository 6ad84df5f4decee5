import type { NodeGroup, NodeState } from '#fleet/nodes/report.js';

/** An element of `target_nodes.groups`. Like those in stored-format.ts, its keys change only with a migration. */
export interface StoredNodeGroup {
  state: NodeState;
  kernel?: string;
  image?: string;
  version?: string;
  pluginImage?: string;
  cause?: { reason: string; message: string };
  /** The exact node count. `names` has fewer entries if the report was truncated. */
  count: number;
  names: string[];
}

export function encodeNodeGroup(group: NodeGroup): StoredNodeGroup {
  const { state, kernel, image, version, pluginImage, count, names } = group;
  const cause = group.cause && { reason: group.cause.reason, message: group.cause.message };
  return { state, kernel, image, version, pluginImage, cause, count, names };
}
