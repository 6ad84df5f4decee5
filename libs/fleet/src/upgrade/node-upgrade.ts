/** The state of one node's upgrade. It is stored on the Node, so that it survives an agent restart. */
import { isRecord } from '../model/object.js';
import type { NodeCause } from '../nodes/report.js';

export const UPGRADE_ANNOTATION = 'modfleet.io/upgrade';

const PHASES = ['Draining', 'Reloading', 'DrainFailed', 'ReloadFailed'] as const;

export interface NodeUpgrade {
  /** The Module's `namespace/name`. */
  module: string;
  version: string;
  attempt: number;
  phase: (typeof PHASES)[number];
  /** When the drain started, in epoch milliseconds on the spoke's clock. */
  startedAt: number;
  /** When the phase times out, in epoch milliseconds on the spoke's clock. */
  deadline: number;
  /** Whether the agent cordoned the node, and so must uncordon it. */
  ownsCordon: boolean;
  /** What the phase waits for, or why it failed. */
  cause: NodeCause;
}

export const isInProgress = (upgrade: NodeUpgrade | undefined): boolean =>
  upgrade?.phase === 'Draining' || upgrade?.phase === 'Reloading';

/** Returns undefined if `text` is absent or malformed. */
export function decodeNodeUpgrade(text: string | undefined): NodeUpgrade | undefined {
  if (text === undefined) return undefined;
  try {
    const upgrade = JSON.parse(text) as NodeUpgrade;
    const { module, version, phase, deadline, cause } = upgrade;
    const texts = isRecord(cause) ? [module, version, cause.reason, cause.message] : [undefined];
    const isValid = PHASES.includes(phase) && deadline >= 0 && texts.every((field) => typeof field === 'string');
    return isValid ? upgrade : undefined;
  } catch {
    return undefined;
  }
}

/** One atomic write of a Node, so that no crash separates the cordon or the label from the state that records it. */
export interface NodeChange {
  node: string;
  /** The new state. Undefined removes it. */
  upgrade: NodeUpgrade | undefined;
  isCordoned?: boolean | undefined;
  labels?: Record<string, string> | undefined;
}

/** The JSON merge patch for `change`. It fails with a 409 unless the Node still has `resourceVersion`. */
export function buildNodePatch({ upgrade, isCordoned, labels }: NodeChange, resourceVersion: string): object {
  const annotations = { [UPGRADE_ANNOTATION]: upgrade ? JSON.stringify(upgrade) : null };
  return { metadata: { resourceVersion, annotations, labels }, spec: { unschedulable: isCordoned } };
}
