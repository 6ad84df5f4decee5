import type { Module } from '#contract/fleet.js';
import type { ReactNode } from 'react';
import { useVisibleHubs } from '../../api/hubs';
import { RolloutCard } from './RolloutCard';
import { useRollout } from './use-rollout';

/** `Module.rollout` omits the completed rollout of a module with no policy, which can still be undone. */
export function ModuleRollout({ hub, name, revision, rollout: listedRollout }: Module): ReactNode {
  const isManaged = useVisibleHubs().some((visibleHub) => visibleHub.name === hub && visibleHub.mode === 'manage');
  const hasRollout = isManaged && revision !== null;
  const { data } = useRollout(hub, name, hasRollout);
  const rollout = listedRollout ?? (hasRollout ? data : undefined);
  return rollout && <RolloutCard hub={hub} module={name} rollout={rollout} />;
}
