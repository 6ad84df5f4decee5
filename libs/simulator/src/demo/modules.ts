import type { ManagedClusterModule, ModuleSpec } from '#fleet/model/module.js';
import { INJECT_SECRET_ANNOTATION, POLICY_ANNOTATION } from '#fleet/model/names.js';
import type { Labels } from '#fleet/model/object.js';
import type { MetricGate, ModulePolicy, PolicySpec, Wave } from '#fleet/model/policy.js';
import { buildModule, buildPolicy } from '../objects.js';
import { NODE_ROLLOUTS, VERSIONED_MODULES } from './node-upgrades.js';
import { WORKER_LABELS } from './simulated-cluster.js';

const REGISTRY = 'registry.example.com/acme';
/** The demo's image check times out for this registry. */
export const PARTNER_REGISTRY = 'registry.partner.example';
/** This version of `fec` fails to load on every node. */
export const FAULTY_FEC_VERSION = '4.1.0';
/** This version of `qdma` loads on every node, and then reports DMA errors. */
export const FAULTY_QDMA_VERSION = '3.1.0';

const POLICY_REQUIRED_ANNOTATIONS = { [POLICY_ANNOTATION]: 'required' };

function buildDriverSpec(name: string, version: string, registry = REGISTRY): Pick<ModuleSpec, 'moduleLoader'> {
  const containerImage = `${registry}/${name}:${version}-\${KERNEL_FULL_VERSION}`;
  const kernelMappings = [
    { regexp: '^5\\.14\\..*\\+rt$', containerImage: `${registry}/${name}:${version}-realtime` },
    { regexp: '^5\\.14\\..*\\.x86_64$', containerImage },
  ];
  return { moduleLoader: { container: { modprobe: { moduleName: `acme_${name}` }, kernelMappings } } };
}

function buildPluginSpec(name: string, version: string, hostPath?: string): Pick<ModuleSpec, 'devicePlugin'> {
  const image = `${REGISTRY}/${name}-plugin:${version}`;
  if (!hostPath) return { devicePlugin: { container: { image } } };
  const volumes = [{ name: 'host', hostPath: { path: hostPath } }];
  return { devicePlugin: { container: { image, volumeMounts: [{ name: 'host', mountPath: hostPath }] }, volumes } };
}

function buildDemoModule(
  name: string,
  selector: Labels,
  spec: Partial<ModuleSpec>,
  annotations?: Labels,
): ManagedClusterModule {
  return buildModule(name, {
    selector,
    annotations,
    moduleSpec: { selector: WORKER_LABELS, moduleLoader: undefined, ...spec },
  });
}

export const buildGpuModule = (version: string): ManagedClusterModule =>
  buildDemoModule(
    'gpu',
    { 'site-type': 'ai' },
    { ...buildDriverSpec('gpu', version), ...buildPluginSpec('gpu', version) },
    { 'kubernetes.io/change-cause': `Release ${version} of the GPU driver` },
  );
const buildReleaseModule = (name: string, selector: Labels, version: string): ManagedClusterModule =>
  buildDemoModule(name, selector, buildDriverSpec(name, version), {
    'kubernetes.io/change-cause': `Release ${version} of the ${name} driver`,
  });
const buildFecModule = (version: string): ManagedClusterModule =>
  buildReleaseModule('fec', { 'site-type': 'edge' }, version);
const buildLustreModule = (version: string): ManagedClusterModule =>
  buildReleaseModule('lustre', { 'site-type': 'ai' }, version);
export const buildSctpModule = (version: string): ManagedClusterModule =>
  buildReleaseModule('sctp', { 'site-type': 'core' }, version);
const buildQdmaModule = (version: string): ManagedClusterModule =>
  buildReleaseModule('qdma', { qdma: 'true' }, version);

export const RDMA_NODE_LABELS = { rdma: 'true' };
export const buildRdmaModule = (selector: Labels): ManagedClusterModule =>
  buildDemoModule('rdma', { lab: 'fabric' }, { ...buildDriverSpec('rdma', '24.10'), selector });

const LICENSE_SECRET_ANNOTATIONS = {
  [INJECT_SECRET_ANNOTATION]: '[{"secretName": "licence", "path": "/etc/licence"}]',
};

export const INITIAL_MODULES = [
  buildGpuModule('2.4.1'),
  buildFecModule('4.0.2'),
  buildLustreModule('2.15.6'),
  buildSctpModule('1.0.0'),
  buildQdmaModule('3.0.4'),
  buildRdmaModule(WORKER_LABELS),
  buildDemoModule(
    'nic',
    { sriov: 'true' },
    { ...buildDriverSpec('nic', '1.9.0'), ...buildPluginSpec('nic', '1.9.0', '/sys/bus/pci') },
  ),
  buildDemoModule(
    'npu',
    { npu: 'true' },
    { dra: { driverName: 'npu.example.com', container: { image: `${REGISTRY}/npu:0.9` } } },
  ),
  buildDemoModule('vgpu', { vgpu: 'true' }, buildPluginSpec('vgpu', '5.1.0'), LICENSE_SECRET_ANNOTATIONS),
  buildDemoModule('fpga', { fpga: 'true' }, buildDriverSpec('fpga', '7.0.0'), POLICY_REQUIRED_ANNOTATIONS),
  buildDemoModule(
    'vfio',
    { 'site-type': 'core' },
    buildPluginSpec('vfio', '1.3.0', '/dev/vfio'),
    POLICY_REQUIRED_ANNOTATIONS,
  ),
  buildDemoModule('ptp', { lab: 'timing' }, buildDriverSpec('ptp', '3.2.0'), POLICY_REQUIRED_ANNOTATIONS),
  buildDemoModule('qat', { lab: 'crypto' }, buildDriverSpec('qat', '4.24.0', PARTNER_REGISTRY)),
  buildDemoModule('tracer', { lab: 'debug' }, buildPluginSpec('tracer', '0.3.0', '/etc/kubernetes')),
  ...VERSIONED_MODULES,
];

/** Created after `vfio`, and mounts the same host path. */
export const DPDK_MODULE = buildDemoModule('dpdk', { dpdk: 'true' }, buildPluginSpec('dpdk', '24.11', '/dev/vfio'));

const LICENSE_SERVER_MANIFESTS = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'fpga-licences' }, data: { SEATS: '16' } },
  {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: { name: 'fpga-licences' },
    spec: {
      serviceName: 'fpga-licences',
      replicas: 2,
      selector: { matchLabels: { app: 'fpga-licences' } },
      template: {
        metadata: { labels: { app: 'fpga-licences' } },
        spec: { containers: [{ name: 'server', image: `${REGISTRY}/licence-server:2.2.0` }] },
      },
    },
  },
];

/** Created after `fpga`, and has the same companion ConfigMap. */
export const HBM_MODULE = buildDemoModule(
  'hbm',
  { lab: 'memory' },
  buildDriverSpec('hbm', '1.1.0'),
  POLICY_REQUIRED_ANNOTATIONS,
);

export const INITIAL_POLICIES = [
  buildPolicy('fpga', { companions: LICENSE_SERVER_MANIFESTS }),
  buildPolicy('hbm', { companions: LICENSE_SERVER_MANIFESTS.slice(0, 1) }),
  buildPolicy('vfio', { hostVolumes: [{ volume: 'host', accessMode: 'single-node-single-writer' }] }),
];

/** Created after the initial delivery, which any policy would halt at the first cluster that rejects the module. */
export const REMOVAL_LIMIT_POLICY = buildPolicy('nic', { maxRemovals: 1 });

function buildRolloutPolicy(name: string, rollout: PolicySpec['rollout'], approval?: 'Manual'): ModulePolicy {
  const buildWave = (ring: string): Wave => ({ name: ring, selector: { matchLabels: { ring } } });
  return buildPolicy(name, {
    rollout: { waves: [buildWave('canary'), { ...buildWave('early'), approval }], ...rollout },
  });
}

const buildErrorGate = (name: string, metricName: string): MetricGate => ({
  name,
  query: `sum(rate(${metricName}{cluster="$CLUSTER"}[5m]))`,
  max: 0,
});

const GPU_POLICY = buildRolloutPolicy('gpu', {
  soak: '6s',
  progressDeadline: '5m',
  analysis: [buildErrorGate('xid-errors', 'xid_errors_total')],
});
GPU_POLICY.spec!.pins = [{ selector: { matchLabels: { customer: 'acme' } }, reason: 'certified on 2.4' }];

/** Each `policy` is created after the initial delivery, and `updatedModule` is applied after that. */
export const ROLLOUTS = [
  { policy: GPU_POLICY, updatedModule: buildGpuModule('2.5.0') },
  {
    policy: buildRolloutPolicy('fec', { soak: '8s', progressDeadline: '15s', onFailure: 'Rollback' }),
    updatedModule: buildFecModule(FAULTY_FEC_VERSION),
  },
  {
    policy: buildRolloutPolicy('lustre', { soak: '8s', progressDeadline: '5m' }, 'Manual'),
    updatedModule: buildLustreModule('2.16.1'),
  },
  {
    policy: buildPolicy('qdma', {
      rollout: {
        waves: [{ name: 'canary', size: 1 }],
        ...{ soak: '8s', progressDeadline: '20s', onFailure: 'Rollback' },
        analysis: [buildErrorGate('dma-errors', 'qdma_errors_total')],
      },
    }),
    updatedModule: buildQdmaModule(FAULTY_QDMA_VERSION),
  },
  ...NODE_ROLLOUTS,
];

/** Created after `npu`, and has the same default health check port. */
export const TPU_MODULE = buildDemoModule(
  'tpu',
  { lab: 'inference' },
  { dra: { driverName: 'tpu.example.com', container: { image: `${REGISTRY}/tpu:0.4` } } },
);

/** Created after `fec` is delivered, and loads the same kernel module. */
export const FEC_LAB_MODULE = buildDemoModule('fec-lab', { lab: 'timing' }, buildDriverSpec('fec', '4.0.2'));
