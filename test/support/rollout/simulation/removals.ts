import { hasLabels } from '#fleet/model/label-selector.js';
import type { SpokeModule } from '#fleet/model/module.js';
import type { ModuleOptions } from '#simulator/objects.js';
import { NODE_LABELS } from '../spokes.js';
import {
  getTagNumber,
  type FleetSimulation,
  type Invariant,
  type Operation,
  type WorkChange,
} from './fleet-simulation.js';

const MISTYPED_NODE_LABELS = { driver: 'ture' };

/** Each entry changes one field. `^5` unmaps the second kernel of each cluster. */
const MODULE_EDITS: ModuleOptions[] = [
  { spokeNamespace: 'moved', driverName: 'moved' },
  { regexp: '^5' },
  { moduleSpec: { selector: MISTYPED_NODE_LABELS } },
  { moduleSpec: { selector: {} } },
  {},
];

/** Applies one of `MODULE_EDITS` with a new image tag, by which the invariants identify the revision. */
export const REMOVING_EDIT: Operation = {
  name: 'edit namespace, kernel mappings or node selector',
  weight: 3,
  run(simulation) {
    simulation.moduleOptions = simulation.random.pickItem(MODULE_EDITS);
    simulation.addTrace(`  ${JSON.stringify(simulation.moduleOptions)}`);
    return simulation.editImage();
  },
};

const countMappings = ({ spec }: SpokeModule): number => spec.moduleLoader!.container.kernelMappings.length;

function isRemovingUpdate({ previousModule, module, previousTag, tag }: WorkChange): boolean {
  if (!previousModule || !module) return false;
  if (previousModule.metadata.namespace !== module.metadata.namespace) return true;
  if (countMappings(module) < countMappings(previousModule)) return true;
  const isRollback = getTagNumber(tag!) < getTagNumber(previousTag!);
  const { selector } = previousModule.spec;
  return !isRollback && hasLabels(NODE_LABELS, selector) && !hasLabels(selector, module.spec.selector);
}

/** No removal passes the default `maxRemovals` without approval. On a fleet of under 20 clusters, that is 1 per hour. */
export function createRemovalInvariant(simulation: FleetSimulation): Invariant {
  const approvedClusters = new Set<string>();
  /** An approval covers the removals of the module's revision, and those of its rollback. */
  const approvedTags = new Set<string | undefined>();
  let lastRemoval: { cluster: string; removedAt: number } | undefined;
  const isUnapprovedRemoval = (change: WorkChange): boolean => {
    const { cluster, previousTag, tag } = change;
    if (!tag) return !approvedClusters.delete(cluster) && simulation.clusters.has(cluster);
    if (!isRemovingUpdate(change)) return false;
    return !approvedTags.has(getTagNumber(tag) < getTagNumber(previousTag!) ? simulation.tag : tag);
  };
  return {
    onAction(_action, { removals }) {
      if (removals === undefined) return;
      approvedTags.add(simulation.tag);
      for (const [name, { metadata }] of simulation.clusters)
        if (!hasLabels(metadata.labels ?? {}, simulation.selector)) approvedClusters.add(name);
    },
    afterOperation(name) {
      // The works do not record the last hour's removals.
      if (name === 'lose state') lastRemoval = undefined;
    },
    onWorkChange(change) {
      if (!isUnapprovedRemoval(change)) return;
      const { cluster } = change;
      const now = simulation.environment.clock.now();
      if (lastRemoval && lastRemoval.cluster !== cluster && now < lastRemoval.removedAt + 3_600_000)
        throw new Error(`${cluster} and ${lastRemoval.cluster} lost the driver within an hour, without approval`);
      lastRemoval = { cluster, removedAt: now };
    },
  };
}
