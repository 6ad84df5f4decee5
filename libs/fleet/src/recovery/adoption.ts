import { buildCompanionConfig } from '../companions/feedback.js';
import { guessGroupResource } from '../companions/kinds.js';
import { PROBE_LABEL, SPOKE_MODULES, WORKS } from '../model/names.js';
import { filterRecords, findCondition } from '../model/object.js';
import type { ManifestWork } from '../model/work.js';
import type { TargetDecision } from '../plan/decision.js';
import type { DesiredModule } from '../plan/desired-module.js';
import { buildModuleOwnerReference } from '../plan/desired-work.js';
import { isDeliverable, omitsClusterKernel } from '../plan/plan.js';
import { editRendering, type Rendering } from '../plan/revision.js';

/**
 * A hub that was rebuilt with no state cannot distinguish a first delivery from a cluster that already runs the driver, which
 * OCM removes once its work has been missing for 60 minutes. A probe detects the Module, and an adoption keeps it.
 */

const PROBE_PATHS = [
  { name: 'name', path: '.metadata.name' },
  { name: 'deletionTimestamp', path: '.metadata.deletionTimestamp' },
];

/** Whether the target has no work and could be adopted, or its pending write depends on the probe's result. */
export function needsProbe({ isSelected, desiredModule, cluster, work, plan, action }: TargetDecision): boolean {
  if (!isSelected || work || !cluster || !desiredModule?.revision) return false;
  if (action?.type === 'write')
    return action.desiredWork.rendering.content.isCreateOnly || omitsClusterKernel(plan, cluster);
  return isDeliverable(desiredModule.revision.renderForKernels(cluster.kernels));
}

export function getProbeName(module: string): string {
  return `modfleet-probe-${module}`;
}

/**
 * Builds a `ReadOnly` work for the Module, whose deletion removes nothing on the spoke. It needs a distinct name: under
 * the module's name, the work agent would delete the companions that the previous hub's work had applied.
 */
export function buildProbe(
  { name, uid, spokeNamespace: namespace }: Pick<DesiredModule, 'name' | 'uid' | 'spokeNamespace'>,
  cluster: string,
): ManifestWork {
  const { apiVersion, kind, group, plural } = SPOKE_MODULES;
  return {
    apiVersion: WORKS.apiVersion,
    kind: WORKS.kind,
    metadata: {
      name: getProbeName(name),
      namespace: cluster,
      labels: { [PROBE_LABEL]: name },
      ownerReferences: [buildModuleOwnerReference(name, uid)],
    },
    spec: {
      workload: { manifests: [{ apiVersion, kind, metadata: { name, namespace } }] },
      manifestConfigs: [
        {
          resourceIdentifier: { group, resource: plural, name, namespace },
          updateStrategy: { type: 'ReadOnly' },
          feedbackRules: [{ type: 'JSONPaths', jsonPaths: PROBE_PATHS }],
        },
      ],
    },
  };
}

/**
 * Undefined until the work agent has reported. A terminating Module does not count: after its deletion, an adoption would
 * create it ahead of the cluster's wave.
 */
export function hasProbeFoundModule({ status }: ManifestWork): boolean | undefined {
  const [manifest] = filterRecords(status?.resourceStatus?.manifests);
  const valueNames = filterRecords(manifest?.statusFeedback?.values).map(({ name }) => name);
  const availability = findCondition(manifest?.conditions, 'Available')?.status;
  if (availability === 'True' && valueNames.includes('name')) return !valueNames.includes('deletionTimestamp');
  // The apply fails on a spoke that has no Module CRD.
  const isAbsent = availability === 'False' || findCondition(manifest?.conditions, 'Applied')?.status === 'False';
  return isAbsent ? false : undefined;
}

/** `rendering` as a work that takes ownership of the existing Module and companions, and updates none of them. */
export function toAdoptionRendering(rendering: Rendering): Rendering {
  const updateStrategy = { type: 'CreateOnly' };
  const companionConfigs = rendering.content.companions
    .filter((companion) => !buildCompanionConfig(companion))
    .map((companion) => {
      const { name, namespace } = companion.metadata;
      return { resourceIdentifier: { ...guessGroupResource(companion), name, namespace } };
    });
  return editRendering(rendering, (spec) => ({
    ...spec,
    manifestConfigs: [...(spec.manifestConfigs ?? []), ...companionConfigs].map((config) => ({
      ...config,
      updateStrategy,
    })),
  }));
}
