import assert from 'node:assert/strict';
import type { Module, Summary, Target } from '#contract/fleet.js';
import type { ManifestWork } from '#fleet/model/work.js';
import { runSql } from '#test/postgres.js';
import type { Service } from '#test/service.js';
import { listTargets, type WorksByTarget } from './check-works.js';
import { isSelected, type ClusterModel, type FleetModel } from './model.js';
import { ROLLOUT_MODULES } from './rollouts/fleet.js';

/** Asserts that every target in REST matches the hub, and that the totals equal the sums of the targets. */
export async function checkResponses(replica: Service, model: FleetModel, works: WorksByTarget): Promise<void> {
  const summary = await replica.get<Summary>('/summary');
  assert(!summary.stale, 'The view is stale');
  const targets = await listAllItems<Target>(replica, '/targets');
  const targetsByKey = new Map(targets.map((target) => [`${target.module}/${target.cluster}`, target]));
  for (const [module, name] of listTargets(model)) {
    const [key, cluster] = [`${module}/${name}`, model.clusters[name]!];
    const restTarget = targetsByKey.get(key);
    const actual = restTarget ? `${restTarget.state} ${restTarget.components.moduleLoader?.available ?? 0}` : 'absent';
    const expected = isSelected(model.modules[module], cluster)
      ? `${getExpectedState(cluster, works.get(key))} ${getFeedbackCount(works.get(key), 'availableNumber')}`
      : 'absent';
    assert(actual === expected, `Target ${key} in REST: expected ${expected}, received ${actual}`);
  }
  checkTotals('the fleet', summary, targets);
  const modules = await listAllItems<Module>(replica, '/modules');
  const expectedModuleNames = [
    ...Object.keys(model.modules).filter((name) => model.modules[name]),
    ...ROLLOUT_MODULES.map(({ name }) => name),
  ];
  assert.deepEqual(
    modules.map(({ name }) => name).sort(),
    expectedModuleNames.sort(),
    'The modules differ from those on the hub',
  );
  for (const module of modules)
    checkTotals(
      module.name,
      module,
      targets.filter((target) => target.module === module.name),
    );
}

/** Asserts that each transition changes something, and starts from the previous transition's time and state. */
export async function checkHistory(databaseUrl: string): Promise<void> {
  const invalidRows = await runSql(
    databaseUrl,
    `SELECT * FROM (
       SELECT module, cluster, at, from_at, from_state, state, reason, detail->>'revision' AS revision,
         detail->'findings' AS findings, lag(detail->'findings') OVER by_target AS old_findings,
         image_names AS images, lag(image_names) OVER by_target AS old_images,
         detail->>'appliedRevision' AS applied_revision, lag(detail->>'appliedRevision') OVER by_target AS old_applied_revision,
         lag(at) OVER by_target AS old_at, lag(state) OVER by_target AS old_state, lag(reason) OVER by_target AS old_reason,
         lag(detail->>'revision') OVER by_target AS old_revision, lag(detail IS NULL) OVER by_target AS was_deleted
       FROM transitions, jsonb_path_query_array(detail, '$.images[*].image') image_names
       WINDOW by_target AS (PARTITION BY module, cluster ORDER BY at)
     ) steps
     WHERE (state, reason, revision, applied_revision, images, findings)
         IS NOT DISTINCT FROM (old_state, old_reason, old_revision, old_applied_revision, old_images, old_findings)
       OR NOT was_deleted AND (from_at, from_state) IS DISTINCT FROM (old_at, old_state)
     LIMIT 1`,
  );
  assert(invalidRows.length === 0, `History has a duplicate or a discontinuity: ${JSON.stringify(invalidRows)}`);
}

function checkTotals(subject: string, totals: Module | Summary, targets: Target[]): void {
  const reachableTargets = targets.filter(({ state }) => state !== 'Unreachable');
  const nodeCount = reachableTargets.reduce(
    (sum, { components }) => sum + (components.moduleLoader?.available ?? 0),
    0,
  );
  const stateCounts = Object.keys(totals.states).map(
    (state) => targets.filter((target) => target.state === state).length,
  );
  assert.deepEqual(
    [totals.targets, totals.components.moduleLoader?.available ?? 0, ...Object.values(totals.states)],
    [targets.length, nodeCount, ...stateCounts],
    `The totals of ${subject} differ from the sums of its targets`,
  );
}

function getExpectedState(cluster: ClusterModel, work: ManifestWork | undefined): Target['state'] {
  if (!cluster.isOnline) return 'Unreachable';
  const appliedCondition = work?.status?.conditions?.find(({ type }) => type === 'Applied');
  const isObserved =
    appliedCondition !== undefined && appliedCondition.observedGeneration === work?.metadata.generation;
  if (isObserved && appliedCondition.status === 'False') return 'Failed';
  if (work && (!isObserved || getFeedbackCount(work, 'availableNumber') < getFeedbackCount(work, 'desiredNumber')))
    return 'Degraded';
  if (cluster.kernels.length === 0) return 'Blocked';
  return getFeedbackCount(work, 'desiredNumber') === 0 ? 'Idle' : 'Healthy';
}

function getFeedbackCount(work: ManifestWork | undefined, field: string): number {
  const values = work?.status?.resourceStatus?.manifests?.[0]?.statusFeedback?.values ?? [];
  return Number(values.find(({ name }) => name === `moduleLoader.${field}`)?.fieldValue?.integer ?? 0);
}

async function listAllItems<T>(replica: Service, path: string, cursor = ''): Promise<T[]> {
  const { items, nextCursor } = await replica.get<{ items: T[]; nextCursor: string | null }>(
    `${path}?limit=250${cursor}`,
  );
  return nextCursor ? items.concat(await listAllItems<T>(replica, path, `&cursor=${nextCursor}`)) : items;
}
