import { formatAction, formatApproval } from '#contract/rollout-text.js';
import { buildCluster, setClusterStatus } from '#simulator/objects.js';
import { CANARY_WAVE, CLUSTER_NAMES, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

const installWaves = (...waves) => module.installStableRevision({ rollout: { waves, soak: '2s' } });
const buildRingWave = (name, approval?) => ({ name, approval, selector: { matchLabels: { ring: name } } });

test.each([
  [undefined, 'If that wave passes, it continues to another 2 clusters (third, last) with no further approval.'],
  [
    'Manual',
    'If that wave passes, it continues to another 1 cluster (third) with no further approval. Wave last requires its own approval.',
  ],
])('an approval counts the waves that follow it, if the approval of the last is %s', async (approval, expected) => {
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], soak: '2s' } });
  await environment.labelCluster('c2', { ring: 'second' });
  await environment.labelCluster('c3', { ring: 'third' });
  const waves = [CANARY_WAVE, buildRingWave('second', 'Manual'), buildRingWave('third'), { name: 'last', approval }];
  await module.applyPolicy({ rollout: { waves, soak: '2s' } });
  await module.applyModule('v2');
  const report = await module.waitForRollout({ phase: 'AwaitingApproval' });
  expect(formatApproval(report.approval!)).toBe(`The revision is rolled out to 1 cluster in wave second. ${expected}`);

  await module.submitAction('approve', { wave: 'second' });
  await module.waitForRollout({
    approval: approval ? { wave: 'last', followingWaves: [] } : null,
    phase: approval ? 'AwaitingApproval' : 'Complete',
  });
  expect(await module.getTags()).toBe(approval ? 'v2 v2 v2 v1' : 'v2 v2 v2 v2');
});

test('an undone rollout counts the rolled-back clusters of each wave, and its revision is Undone', async () => {
  await installWaves(CANARY_WAVE, MANUAL_WAVE);
  await module.applyModule('v2');
  const { revision } = await module.waitForRollout({ phase: 'AwaitingApproval', rollback: null });
  await module.submitAction('undo');
  const report = await module.waitForRollout({ phase: 'RolledBack', rollback: { returned: 1, pending: 0 } });
  expect(report.waves.map(({ name, phase, rollback }) => [name, phase, rollback])).toEqual([
    ['canary', 'RolledBack', { returned: 1, pending: 0 }],
    ['others', 'Waiting', { returned: 0, pending: 0 }],
  ]);
  expect(report.revisions[0]).toMatchObject({ revision, outcome: 'Undone' });
  await environment.submitAction('gpu', 'skip', { revision, cluster: 'c4' });
  const { revisions } = await module.waitForRollout({ actions: [{ action: 'skip' }, { action: 'undo' }] });
  expect(revisions[0].outcome).toBe('Undone');
});

test('a revision that failed stays Failed after an undo', async () => {
  await module.installStableRevision({ rollout: { waves: [CANARY_WAVE], soak: '2s', onFailure: 'Halt' } });
  await module.applyModule('rejected');
  await module.waitForRollout({ phase: 'Halted' });
  await module.submitAction('undo');
  expect((await module.waitForRollout({ phase: 'RolledBack' })).revisions[0]!.outcome).toBe('Failed');
});

test('each excused cluster is listed with its cause', async () => {
  await installWaves(CANARY_WAVE);
  await setClusterStatus(environment.api, buildCluster('c2', { isAvailable: false }));
  await module.waitForTarget('c2', 'Unreachable/ClusterUnavailable');
  await module.applyModule('v2');
  const { revision } = await module.waitForRollout({ phase: 'Progressing' });
  await module.submitAction('skip', { cluster: 'c3' });
  const { excusedClusters } = await module.waitForRollout({ phase: 'Complete', revision });
  expect(excusedClusters.toSorted((a, b) => a.cluster.localeCompare(b.cluster))).toEqual([
    { cluster: 'c2', message: 'It was Unreachable, Idle or Removing before the delivery' },
    { cluster: 'c3', message: 'An operator skipped it' },
  ]);
});

test('held removals name their clusters, and the log keeps the names through a restart', async () => {
  await installWaves(CANARY_WAVE);
  const clusters = CLUSTER_NAMES.slice(2);
  await environment.controller.stop();
  for (const cluster of clusters) await environment.labelCluster(cluster, { fleet: null });
  await environment.restartController();
  const { removalsId, heldRemovalClusters } = await module.waitForRollout({ heldRemovals: 2 });
  expect(heldRemovalClusters).toEqual(clusters.map((cluster) => ({ cluster, cause: 'deselected' })));

  await module.submitAction('approve', { removals: removalsId! });
  await module.waitForTags('v1 v1 - -');
  await environment.restartController();
  const { actions } = await module.waitForRollout({ heldRemovals: 0 });
  expect(formatAction(actions[0]!)).toBe('approve removal from 2 clusters (c3, c4)');
});
