/** The hub's instructions to a spoke's agent. These types are the wire format of the ConfigMap `UPGRADES_CONFIG_MAP`. */
import type { LabelSelector } from '../model/label-selector.js';
import { isRecord } from '../model/object.js';
import type { IntOrPercent } from '../model/policy.js';
import type { NodeCause } from '../nodes/report.js';
import { tryParseJson } from '../text.js';

/** Increment for any change that an older agent would misread. */
const FORMAT_VERSION = 1;

export interface UpgradeInstruction {
  name: string;
  namespace: string;
  /** The Module and this instruction arrive in separate works, so no node starts unless both have this version. */
  version: string;
  /** A node that failed in an earlier attempt is retried. */
  attempt: number;
  maxUnavailable: IntOrPercent;
  podSelector?: LabelSelector | undefined;
  drainTimeoutMs: number;
  reloadTimeoutMs: number;
  /** Why no further node may start. */
  hold?: NodeCause | undefined;
  /** The end of the maintenance window, in epoch milliseconds. No node starts at or after it. */
  startBefore?: number | undefined;
  /** In a rollback: the failed version. Neither `hold` nor `startBefore` applies to a node that has it. */
  exemptVersion?: string | undefined;
}

export interface UpgradeInstructions {
  modules: readonly UpgradeInstruction[];
  /** Set with no `modules`, before the hub revokes the agent's permissions. The agent reports it once it holds no node. */
  releaseId?: number | undefined;
}

export const NO_INSTRUCTIONS: UpgradeInstructions = { modules: [] };

export function encodeInstructions({ modules, releaseId }: UpgradeInstructions): string {
  return JSON.stringify({ formatVersion: FORMAT_VERSION, modules, releaseId });
}

/**
 * Returns `NO_INSTRUCTIONS` if `text` is absent, malformed or of another format version. The agent then releases its
 * nodes.
 */
export function decodeInstructions(text: string | undefined): UpgradeInstructions {
  const document = tryParseJson(text ?? '');
  const { formatVersion, modules, releaseId } = isRecord(document) ? document : {};
  if (formatVersion !== FORMAT_VERSION || !Array.isArray(modules) || !modules.every(isInstruction))
    return NO_INSTRUCTIONS;
  return { modules, releaseId: typeof releaseId === 'number' ? releaseId : undefined };
}

function isInstruction(value: unknown): value is UpgradeInstruction {
  return (
    isRecord(value) &&
    [value.name, value.namespace, value.version].every((field) => typeof field === 'string') &&
    [value.attempt, value.drainTimeoutMs, value.reloadTimeoutMs].every(Number.isFinite) &&
    /^[\d.]+%?$/.test(String(value.maxUnavailable))
  );
}
