import { Previewer } from '#controller/preview/previewer.js';
import { APPROVE_DELETION_ANNOTATION, MODULES } from '#fleet/model/names.js';
import type { PolicySpec } from '#fleet/model/policy.js';
import { buildModule, buildPolicy, type ModuleOptions } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { fetchWorks, listActualWrites, listPredictedWrites } from '#test/rollout/plan-invariant.js';
import { CANARY_WAVE, CLUSTER_NAMES, FLEET_LABELS, MANUAL_WAVE, NODE_LABELS } from '#test/rollout/spokes.js';
import { environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

const dra = { driverName: 'gpu.example.com', container: { image: 'dra:v1' } };

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

/** Plans an edit and then applies it while `offlineClusters` do not respond. Its writes must be the predicted ones. */
async function planAndApplyEdit(
  tag: string,
  options: ModuleOptions = {},
  policySpec?: PolicySpec,
  offlineClusters = CLUSTER_NAMES,
) {
  const { api, clock, controller } = environment;
  const moduleSpec = { selector: NODE_LABELS, ...options.moduleSpec };
  const proposal = buildModule('gpu', { image: `acme:${tag}`, selector: FLEET_LABELS, ...options, moduleSpec });
  const policy = policySpec && buildPolicy('gpu', policySpec);
  for (const cluster of offlineClusters) environment.setAgentOffline(cluster, true);
  await clock.advance(2000);
  const initialWorks = await fetchWorks(api, 'gpu');
  const initialRollout = await environment.getRollout('gpu');

  const preview = await controller.get(Previewer).previewModule(proposal, policy);
  await clock.advance(2000);
  expect(await fetchWorks(api, 'gpu')).toEqual(initialWorks);
  expect(await environment.getRollout('gpu')).toEqual(initialRollout);

  if (policy) await environment.applyObject(policy);
  await environment.applyObject(proposal);
  await clock.advance(2000);
  expect(listActualWrites(initialWorks, await fetchWorks(api, 'gpu'))).toEqual(listPredictedWrites(preview));
  return preview;
}

test('an edit writes the first wave immediately, and eventually changes and reloads every cluster', async () => {
  const { revision } = await module.installStableRevision({ rollout: { waves: [CANARY_WAVE, MANUAL_WAVE] } });
  const preview = await planAndApplyEdit('v2');
  expect(preview).toMatchObject({
    currentRevision: revision,
    immediateWrites: [{ action: 'update', revision: preview.revision, clusters: ['c1'] }],
    rollout: { phase: 'Progressing' },
    changed: { clusters: CLUSTER_NAMES },
    reloading: { clusters: CLUSTER_NAMES },
    reloadingNodes: 12,
    waves: [{ clusters: ['c1'] }, { approval: 'Manual', clusters: ['c2', 'c3', 'c4'] }],
  });
});

test('an unchanged module writes nothing', async () => {
  await module.installStableRevision({});
  expect(await planAndApplyEdit('v1')).toMatchObject({
    immediateWrites: [],
    unchanged: { clusters: CLUSTER_NAMES },
    reloading: { count: 0 },
    diffs: [],
  });
});

test('lowering maxFailures shows the rollback that it causes', async () => {
  const rollout = {
    waves: [{ name: 'first', size: 3 }, MANUAL_WAVE],
    soak: '2s',
    progressDeadline: '5s',
    onFailure: 'Rollback' as const,
  };
  const { revision } = await module.installStableRevision({ rollout: { ...rollout, maxFailures: 3 } });
  await module.applyModule('unloadable');
  await module.waitForRollout({ phase: 'AwaitingApproval', failures: [{}, {}, {}] });
  const rolledBackClusters = ['c1', 'c2', 'c3'];
  const preview = await planAndApplyEdit('unloadable', {}, { rollout: { ...rollout, maxFailures: 0 } });
  expect(preview).toMatchObject({
    immediateWrites: [{ action: 'update', revision, clusters: rolledBackClusters }],
    rollout: {
      phase: expect.stringMatching(/^Roll(ed|ing)Back$/),
      message: expect.stringContaining('maxFailures allows 0'),
    },
    changed: { clusters: rolledBackClusters },
    reloading: { clusters: rolledBackClusters },
    unchanged: { clusters: ['c4'] },
  });
  expect(preview.diffs[0].diff).toMatch(/^-.*acme:unloadable\n\+.*acme:v1$/m);
});

test('a failed revision stays halted when it is applied again', async () => {
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], progressDeadline: '1s' } });
  await module.applyModule('unloadable');
  await module.waitForRollout({ phase: 'Halted' });
  expect(await planAndApplyEdit('unloadable')).toMatchObject({ rollout: { phase: 'Halted' }, changed: { count: 0 } });
});

test('a changed spokeNamespace removes the driver from every cluster', async () => {
  await module.installStableRevision({ maxRemovals: '100%' });
  expect(await planAndApplyEdit('v1', { spokeNamespace: 'moved', driverName: 'moved' })).toMatchObject({
    lost: { clusters: CLUSTER_NAMES },
    changed: { count: 0 },
    reloadingNodes: 12,
    heldRemovals: { count: 0 },
  });
});

test.each([
  ['a mistyped selector', { selector: { fleet: 'typo' } }],
  ['a changed spokeNamespace', { spokeNamespace: 'moved', driverName: 'moved' }],
])('%s shows the removals that maxRemovals holds', async (_, options) => {
  await module.installStableRevision({ maxRemovals: 0, rollout: { waves: [CANARY_WAVE] } });
  const preview = await planAndApplyEdit('v1', options);
  expect(preview).toMatchObject({ immediateWrites: [], lost: { clusters: CLUSTER_NAMES } });
  const { heldRemovals } = await environment.getRollout('gpu');
  expect(heldRemovals).toBeGreaterThan(0);
  expect(preview.heldRemovals.count).toBeGreaterThanOrEqual(heldRemovals);
});

test('adding dra cannot be rolled back', async () => {
  await module.installStableRevision({});
  const preview = await planAndApplyEdit('v1', { moduleSpec: { dra } });
  expect(preview).toMatchObject({ irreversible: { clusters: CLUSTER_NAMES }, reloading: { count: 0 } });
  expect(preview.warnings[0]).toEqual({
    field: 'spec.moduleSpec.dra',
    message: expect.stringContaining('cannot be rolled back'),
  });
});

test('a module that is re-created without dra starts from no state', async () => {
  const options = { moduleSpec: { dra }, annotations: { [APPROVE_DELETION_ANNOTATION]: 'true' } };
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE, MANUAL_WAVE] } }, options);
  await deleteObject(environment.api, MODULES, { name: 'gpu' });
  await module.waitForTags('- - - -');
  // A first delivery waits until the spoke has applied the agent work, which this edit changes.
  expect(await planAndApplyEdit('v2', {}, undefined, [])).toMatchObject({
    currentRevision: null,
    immediateWrites: [{ action: 'create', clusters: ['c1'] }],
    gained: { clusters: CLUSTER_NAMES },
    blocked: [],
  });
});
