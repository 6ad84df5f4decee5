import { createFinding, ObservedFleet } from './observed-fleet.js';

/** `gpu` is unhealthy on two of its three clusters, and `nic` is Healthy on both of its clusters. */
export function createSmallFleet(): ObservedFleet {
  const kernelMappings = [{ regexp: '^5', containerImage: 'registry.example.com/gpu:$KERNEL_FULL_VERSION' }];
  const moduleLoader = { container: { modprobe: { moduleName: 'gpu' }, kernelMappings } };
  const unmappedFinding = createFinding('Degraded', 'KernelUnmapped', {
    component: 'moduleLoader',
    subject: '6.8.0',
    nodes: 1,
  });
  return new ObservedFleet()
    .setModule('gpu', { moduleSpec: { selector: {}, moduleLoader } })
    .setModule('nic')
    .setCluster('core-1', { labels: { ring: 'canary' }, kernels: ['5.14.0'] })
    .setCluster('edge-1', { labels: { ring: 'late' }, kernels: ['5.14.0', '6.8.0'] })
    .setCluster('edge-2', { kernels: ['5.14.0'] })
    .setTarget('gpu', 'core-1')
    .setTarget('gpu', 'edge-1', [unmappedFinding])
    .setTarget('gpu', 'edge-2', [createFinding('Failed', 'ApplyFailed')])
    .setTarget('nic', 'core-1')
    .setTarget('nic', 'edge-1');
}
