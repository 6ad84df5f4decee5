import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { FleetProjection } from './projection/fleet-projection.js';

test('JSON columns have exactly the keys that existing databases contain', () => {
  const internalField = { internalField: true };
  const finding = {
    ...createFinding('Degraded', 'KernelUnmapped', { message: 'unmapped' }),
    ...{ component: 'moduleLoader', subject: '6.1.0', heldBy: 'ImageMissing', nodes: 1 },
  } as const;
  const lastKnownStatus = { state: 'Healthy', reason: 'Available', message: 'ok' } as const;
  const issue = { field: 'spec', message: 'invalid' };
  const container = { modprobe: { moduleName: 'gpu' } };
  const fleet = new ObservedFleet()
    .setModule('gpu', {
      moduleSpec: { selector: {}, moduleLoader: { container } },
      warnings: [{ ...issue, ...internalField }],
    })
    .setCluster('a', { kernels: ['6.1.0'], labels: { site: 'oslo' }, ...internalField })
    .setTarget('gpu', 'a', [{ ...finding, ...internalField }], {
      changedAt: 0,
      lastKnown: { ...lastKnownStatus, ...internalField },
    });
  const projection = new FleetProjection();
  projection.setModule('gpu', fleet.modules.get('gpu'));
  projection.setCluster('a', fleet.clusters.get('a'));
  projection.setTarget('gpu/a', fleet.targets.get('gpu/a'));
  const { upserts, transitions } = projection.takeBatch();
  const getFirstRow = (table) => JSON.parse(JSON.stringify(upserts[table].values().next().value));

  expect(JSON.parse(transitions[0]).detail).toEqual({
    message: 'unmapped',
    revision: 'r1',
    applied: true,
    evidence: 'Counts',
    appliedRevision: 'r1',
    images: [],
    upToDate: true,
    components: { moduleLoader: { matching: 3, desired: 3, available: 2 } },
    findings: [{ ...finding, since: '1970-01-01T00:00:00.000Z' }],
    lastKnown: lastKnownStatus,
  });
  expect(getFirstRow('modules').detail).toEqual({
    uid: 'uid-gpu',
    generation: 1,
    revision: 'r1',
    selector: {},
    spokeNamespace: 'drivers',
    faults: [],
    warnings: [issue],
    rollout: null,
  });
  expect(getFirstRow('modules').loader).toEqual({ name: 'gpu', revisions: [{ spokeNamespace: 'drivers', container }] });
  expect(getFirstRow('clusters').detail).toEqual({
    available: true,
    kubernetesVersion: 'v1.34.0',
    labels: { site: 'oslo' },
    kernels: ['6.1.0'],
  });
  expect(getFirstRow('problems').detail).toEqual({
    reason: 'KernelUnmapped',
    component: 'moduleLoader',
    subject: '6.1.0',
    heldBy: 'ImageMissing',
    clusters: 1,
    nodes: 1,
    firstSeen: '1970-01-01T00:00:00.000Z',
    examples: [{ cluster: 'a', message: 'unmapped' }],
    commonTrait: null,
  });
  expect(getFirstRow('kernels').detail).toEqual({ clusters: 1, examples: ['a'], selected: [['gpu', 1]] });
  expect(getFirstRow('totals').counters).toEqual({
    modules: 1,
    clusters: 1,
    targets: 1,
    applied: 1,
    upToDate: 1,
    'is/Degraded/KernelUnmapped': 1,
    'became/Degraded': 1,
    moduleLoader: 1,
    'moduleLoader/matching': 3,
    'moduleLoader/desired': 3,
    'moduleLoader/available': 2,
  });
});

test("a restarted leader keeps a finding's since through an outage, and the last applied revision", () => {
  const finding = { state: 'Degraded', reason: 'NodesUnavailable', message: 'down' };
  const unreachableFinding = { state: 'Unreachable', reason: 'ClusterUnavailable', message: 'offline', since: 2000 };
  const images = [{ component: 'moduleLoader', image: 'acme:v1' }];
  const unappliedFields = { revision: 'r2', appliedRevision: null, images: [] };
  const projection = new FleetProjection();
  for (const [findings, overrides] of [
    [[{ ...finding, since: 1000 }], { images }],
    [[unreachableFinding], { ...unappliedFields, overriddenFindings: [{ ...finding, since: 2000 }] }],
    [[{ ...finding, since: 3000 }], unappliedFields],
  ])
    projection.setTarget('gpu/a', new ObservedFleet().setTarget('gpu', 'a', findings, overrides).targets.get('gpu/a'));
  expect(JSON.parse(projection.takeBatch().transitions.at(-1)).detail).toMatchObject({
    findings: [{ since: new Date(1000).toISOString() }],
    appliedRevision: 'r1',
    images,
  });
});

test("a leader that restarts while the report is missing keeps a finding's since", () => {
  const finding = { state: 'Degraded', reason: 'NodesUnavailable', subject: 'ModprobeFailed', message: 'down' };
  const missingFinding = { state: 'Degraded', reason: 'ReportMissing', message: 'overdue', since: 2000 };
  const projection = new FleetProjection();
  for (const findings of [
    [{ ...finding, since: 1000 }],
    [missingFinding],
    [missingFinding],
    [{ ...finding, since: 3000 }],
  ])
    projection.setTarget('gpu/a', new ObservedFleet().setTarget('gpu', 'a', findings).targets.get('gpu/a'));
  expect(JSON.parse(projection.takeBatch().transitions.at(-1)).detail.findings).toMatchObject([
    { reason: 'NodesUnavailable', since: new Date(1000).toISOString() },
  ]);
});
