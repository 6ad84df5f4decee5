import { abortRollout, startRollout, updateRollout, type RevisionIds, type RolloutState } from '../rollout/state.js';
import { formatCount } from '../text.js';

export interface LostStateInput {
  latestRevision: RevisionIds;
  /** The revision of each work that modfleet wrote last. */
  workRevisions: readonly string[];
  clustersWithoutWork: readonly string[];
  /** The IDs of the stored revisions, most recent first. */
  storedRevisions: readonly string[];
  now: number;
}

/**
 * The state for a module that has none stored. Returns undefined if every work has the latest revision, so that a new
 * rollout changes none. Otherwise the works do not show whether that revision was waiting, paused or rejected, so the
 * rollout is halted.
 */
export function rebuildLostState(input: LostStateInput): RolloutState | undefined {
  const { latestRevision, workRevisions, clustersWithoutWork, storedRevisions, now } = input;
  const outdatedRevisions = workRevisions.filter((revision) => revision !== latestRevision.id);
  if (outdatedRevisions.length === 0) return undefined;

  // A revision that is newer than the latest one was reverted by an edit, so it cannot be a rollback revision.
  const earlierRevisions = storedRevisions.slice(storedRevisions.indexOf(latestRevision.id) + 1);
  const worksByRevision = Map.groupBy(outdatedRevisions, (revision) => revision);
  const countWorks = (revision: string): number => worksByRevision.get(revision)?.length ?? 0;
  const stableRevisions = earlierRevisions
    .filter((revision) => countWorks(revision) > 0)
    .reverse()
    .sort((a, b) => countWorks(b) - countWorks(a))
    .slice(0, 1);
  const cause = `the rollout state was lost, with ${formatCount(outdatedRevisions.length, 'cluster')} on another revision. Every cluster keeps its revision until you retry or undo the rollout, or edit the module`;
  const state = { ...startRollout(undefined, latestRevision, now), stableRevisions };
  // A cluster with no work may have been waiting for its wave.
  return abortRollout(updateRollout(state, { addedClusters: new Set(clustersWithoutWork) }), 'Halt', cause);
}
