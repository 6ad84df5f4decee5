import type { AgentWorkView } from '../agent/work-view.js';
import type { UpgradeInstruction, UpgradeInstructions } from './instructions.js';

/**
 * The instructions for a cluster's agent work, or undefined if the agent is to be read-only. An agent that has the permissions
 * keeps them until it confirms that it has released every node, so that disabling upgrades leaves none cordoned.
 */
export function planAgentUpgrades(
  modules: readonly UpgradeInstruction[],
  work: AgentWorkView | undefined,
): UpgradeInstructions | undefined {
  if (modules.length > 0) return { modules };
  // An agent with no report has not started, so it has no node to release.
  if (!work?.content.upgrades || !work.report) return undefined;
  // The generation distinguishes this request from an earlier one, whose confirmation the last report may still have.
  const releaseId = work.content.upgrades.releaseId ?? work.generation;
  return work.report.report?.releasedId === releaseId ? undefined : { modules, releaseId };
}
