import type { Module } from '#contract/fleet.js';

const LOW_PRIORITY_STATES: Module['state'][] = ['Healthy', 'Idle', 'Progressing', 'Removing'];

function isHighPriority({ state, faults, rollout }: Module): boolean {
  const isRolloutStopped = rollout !== null && rollout.phase !== 'Complete' && rollout.phase !== 'Progressing';
  return (
    !LOW_PRIORITY_STATES.includes(state) || faults.length > 0 || isRolloutStopped || Boolean(rollout?.heldRemovals)
  );
}

/**
 * Returns every high-priority module, and the first low-priority modules up to a total of `limit`, in their input
 * order.
 */
export function selectOverviewModules(modules: Module[], limit: number): Module[] {
  const lowPriorityModules = modules.filter((module) => !isHighPriority(module));
  const omittedModules = new Set(
    lowPriorityModules.slice(Math.max(0, limit - (modules.length - lowPriorityModules.length))),
  );
  return modules.filter((module) => !omittedModules.has(module));
}
