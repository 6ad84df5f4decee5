import type { NodeStatus, TargetNodes } from './nodes.js';

export type NodeRow = NodeStatus & { label: string };

export const NO_REPORT_MESSAGE =
  "The cluster's modfleet agent has no current report on this module, so its state is derived from KMM's counts.";
export const LAST_KNOWN_MESSAGE = 'The cluster is unreachable, so these are the nodes of its last report.';
export const OMITTED_NAMES_MESSAGE = 'Some node names did not fit in the report. The counts are exact.';

/** Returns one row for each node, and then one for each group of omitted nodes. */
export function listNodeRows({ items, omitted }: TargetNodes): NodeRow[] {
  return [
    ...items.map((node) => ({ label: node.name, ...node })),
    ...omitted.map((group) => ({ label: `(${group.count} unnamed)`, ...group })),
  ];
}
