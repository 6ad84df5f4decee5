import type { ManagedClusterModule, SpokeModule } from '#fleet/model/module.js';
import type { ModulePolicy, Wave } from '#fleet/model/policy.js';
import type { MaintenanceWindow } from '#fleet/model/window.js';
import { buildModule, buildPolicy, buildWindow } from '#simulator/objects.js';
import { getImageTag, MAX_UNAVAILABLE_NODES, PINNED_LABELS, type RolloutModule, type Tag } from './fleet.js';

export const SPOKE_NAMESPACE = 'drivers';

/** With `hasSelectorTypo`, it selects no cluster. */
export function buildRolloutModule(
  { name, isUpgradedByNode }: RolloutModule,
  tag: Tag,
  hasSelectorTypo = false,
): ManagedClusterModule {
  const container = {
    modprobe: { moduleName: name },
    kernelMappings: [{ regexp: '^.+$', containerImage: `registry.example.com/${name}:${tag}` }],
    ...(isUpgradedByNode && { version: tag }),
  };
  return buildModule(name, {
    selector: { [name]: hasSelectorTypo ? 'ture' : 'true' },
    spokeNamespace: SPOKE_NAMESPACE,
    moduleSpec: {
      selector: { worker: 'true' },
      tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' }],
      moduleLoader: { container },
    },
  });
}

export const getModuleTag = ({ spec }: SpokeModule): Tag =>
  getImageTag(spec.moduleLoader!.container.kernelMappings[0]!.containerImage!);

export function buildRolloutPolicy(module: RolloutModule): ModulePolicy {
  const buildRingWave = (ring: string): Wave => ({ name: ring, selector: { matchLabels: { ring } } });
  return buildPolicy(module.name, {
    maxRemovals: module.maxRemovals,
    pins: [{ selector: { matchLabels: PINNED_LABELS } }],
    rollout: {
      waves: [
        buildRingWave('canary'),
        { ...buildRingWave('early'), approval: module.hasManualWave ? 'Manual' : 'Automatic' },
      ],
      maxConcurrency: 4,
      soak: `${module.soakMs / 1000}s`,
      progressDeadline: '20s',
      onFailure: module.onFailure,
      ...(module.isUpgradedByNode && { nodes: { maxUnavailable: MAX_UNAVAILABLE_NODES, drain: { timeout: '10s' } } }),
    },
  });
}

/** Open in each even minute of the cluster's local time. */
export const SCHEDULED_WINDOW = buildWindow('even-minutes', {
  type: 'Allow',
  clusterSelector: { matchLabels: { ring: 'late' } },
  schedule: '*/2 * * * *',
  duration: '1m',
});

export function buildFreeze(region: string, startTime: number, endTime: number): MaintenanceWindow {
  return buildWindow('freeze', {
    type: 'Deny',
    clusterSelector: { matchLabels: { region } },
    from: new Date(startTime).toISOString(),
    until: new Date(endTime).toISOString(),
  });
}
