import assert from 'node:assert/strict';
import type { SpokeModule } from '#fleet/model/module.js';
import { MODULE_LABEL, WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { KubeApi } from '#kube/client/api.js';
import type { AuditedWrite } from './audit-log.js';
import { getExpectedContent, type WorkContent, type FleetModel } from './model.js';

/** Works by `module/cluster`. */
export type WorksByTarget = Map<string, ManifestWork>;

export interface Round {
  previousModel: FleetModel;
  nextModel: FleetModel;
  /** The works at the start of the round. */
  works: WorksByTarget;
}

export async function listWorks(api: KubeApi): Promise<WorksByTarget> {
  const { items } = await api.list<ManifestWork>(WORKS, { labelSelector: MODULE_LABEL });
  return new Map(items.map((work) => [`${work.metadata.name}/${work.metadata.namespace}`, work]));
}

export const listTargets = ({ modules, clusters }: FleetModel): [module: string, cluster: string][] =>
  Object.keys(modules).flatMap((module) => Object.keys(clusters).map((cluster): [string, string] => [module, cluster]));

/** Asserts that every work has the content that the model expects. */
export function checkWorks(round: Round, works: WorksByTarget): void {
  for (const [module, cluster] of listTargets(round.nextModel)) {
    const actual = getWorkContent(works.get(`${module}/${cluster}`));
    const allowedContents = [...new Set(listValidSequences(round, module, cluster).map((sequence) => sequence.at(-1)))];
    assert(
      allowedContents.includes(actual),
      `Work ${module}/${cluster}: expected ${allowedContents.join(' or ')}, received ${actual}`,
    );
  }
}

/** Asserts that the round's edits required every write and delete. */
export function checkWrites(round: Round, writes: AuditedWrite[]): void {
  const modelWrites = writes.filter(({ module }) => module in round.nextModel.modules);
  for (const [target, targetWrites] of Map.groupBy(modelWrites, ({ module, cluster }) => `${module}/${cluster}`)) {
    const { module, cluster } = targetWrites[0]!;
    const verbs = targetWrites.map(({ verb }) => verb);
    const isExpected = listValidSequences(round, module, cluster).some((sequence) => {
      const contentChanges = sequence.slice(1).filter((content, index) => content !== sequence[index]);
      const deleteCount = contentChanges.filter((content) => content === 'absent').length;
      return verbs.length <= contentChanges.length && verbs.filter((verb) => verb === 'delete').length <= deleteCount;
    });
    assert(isExpected, `Redundant writes to work ${target}: ${verbs.join(', ')}`);
  }
}

/** Lists the work's valid content sequences: the service observes the module's edit first, the cluster's, or both. */
function listValidSequences(
  { previousModel, nextModel, works }: Round,
  module: string,
  cluster: string,
): WorkContent[][] {
  const getContent = (modules: FleetModel, clusters: FleetModel, previousContent: WorkContent): WorkContent =>
    getExpectedContent(module, modules.modules[module], clusters.clusters[cluster]!, previousContent);
  const initialContent = getWorkContent(works.get(`${module}/${cluster}`));
  const sequences = [
    getContent(nextModel, previousModel, initialContent),
    getContent(previousModel, nextModel, initialContent),
    initialContent,
  ].map((intermediateContent) => [
    initialContent,
    intermediateContent,
    getContent(nextModel, nextModel, intermediateContent),
  ]);
  const [, workTag] = /:v(\d+)-/.exec(initialContent) ?? [];
  const previousModule = previousModel.modules[module];
  if (!workTag || !previousModule) return sequences;
  // A work on an earlier revision gets a new kernel's mapping on that revision, before the rollout assigns the latest.
  const extendedContent = getExpectedContent(
    module,
    { ...previousModule, tag: Number(workTag) },
    nextModel.clusters[cluster]!,
    initialContent,
  );
  const assignedContent = getContent(previousModel, nextModel, extendedContent);
  return [
    ...sequences,
    [initialContent, extendedContent, assignedContent, getContent(nextModel, nextModel, assignedContent)],
  ];
}

function getWorkContent(work: ManifestWork | undefined): WorkContent {
  if (!work) return 'absent';
  const [module] = work.spec!.workload!.manifests as SpokeModule[];
  const mappings = module!.spec.moduleLoader!.container.kernelMappings;
  return mappings
    .map(({ containerImage }) => containerImage)
    .sort()
    .join();
}
