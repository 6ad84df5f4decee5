import type { ModuleObservation, RevisionRecord, TargetObservation } from '#fleet/observation.js';
import { toIsoTime } from '../database/sql.js';
import { MAX_TIME, type ModuleRow, type RevisionRow, type TargetNodesRow, type TargetRow } from '../rows.js';
import { clampInteger, encodeLoader, encodeModuleDetail, encodeTargetDetail } from '../stored-format.js';
import { encodeRevisionDetail } from '../stored-inventory.js';
import { encodeNodeGroup } from '../stored-nodes.js';

export function toTargetRow(target: TargetObservation, previousRow: TargetRow | undefined): TargetRow {
  const { module, cluster, state, reason } = target;
  const hasSameHealth = previousRow?.state === state && previousRow.reason === reason;
  const stateStartTime = hasSameHealth ? previousRow.since : toIsoTime(clampInteger(target.changedAt, MAX_TIME));
  const detail = encodeTargetDetail(target, previousRow);
  return { module, cluster, state, reason, since: stateStartTime, moved_at: previousRow?.moved_at, detail };
}

export function toTargetNodesRow({ module, cluster, nodeGroups }: TargetObservation): TargetNodesRow | undefined {
  return nodeGroups && { module, cluster, groups: nodeGroups.map(encodeNodeGroup) };
}

export function toModuleRow(module: ModuleObservation): ModuleRow {
  return {
    name: module.name,
    detail: encodeModuleDetail(module),
    loader: module.loader && encodeLoader(module.loader),
  };
}

export function toRevisionRow(module: string, record: RevisionRecord): RevisionRow {
  const { revision, createdAt, content } = record;
  return {
    module,
    revision,
    created_at: createdAt,
    detail: encodeRevisionDetail(record),
    content,
  };
}
