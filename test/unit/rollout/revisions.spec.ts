import { FleetStatusCache } from '#controller/status/fleet-status-cache.js';
import { MODULES } from '#fleet/model/names.js';
import { CANARY_WAVE, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';

beforeEach(() => startEnvironment());
afterEach(stopEnvironment);

/** Returns the ID of the revision. */
async function deliverTag(tag: string): Promise<string> {
  await module.applyModule(tag);
  await module.waitForTags([tag, tag, tag, tag].join(' '));
  await advanceClock(5000);
  return (await module.waitForRollout({ phase: 'Complete' })).revision;
}

const listRecords = () => environment.controller.get(FleetStatusCache).modules.get('gpu').revisions;

test('a revert is recorded as a new edit, with its own cause, and a restart records nothing', async () => {
  const v1Revision = await deliverTag('v1');
  await environment.api.patch(
    MODULES,
    { name: 'gpu' },
    { metadata: { annotations: { 'kubernetes.io/change-cause': 'CVE fix' } } },
  );
  const v2Revision = await deliverTag('v2');
  const [secondEdit, firstEdit] = listRecords();
  expect([firstEdit, secondEdit]).toMatchObject([
    { revision: v1Revision, changeCause: null },
    { revision: v2Revision, changeCause: 'CVE fix', changeCauseUnchanged: false },
  ]);

  await deliverTag('v1');
  const records = listRecords();
  expect(records).toMatchObject([
    { revision: v1Revision, changeCause: 'CVE fix', changeCauseUnchanged: true },
    secondEdit,
  ]);
  expect(records[0].createdAt > secondEdit.createdAt).toBe(true);
  await environment.restartController(60_000);
  await advanceClock(5000);
  expect(listRecords()).toEqual(records);
});

describe('undo with toRevision', () => {
  test('restores that revision on a module with no policy, until it is retried', async () => {
    const [v1Revision, v2Revision] = [await deliverTag('v1'), await deliverTag('v2'), await deliverTag('v3')];
    environment.setAgentOffline('c4', true);
    await module.submitAction('undo', { toRevision: v1Revision });
    await module.waitForRollout({ phase: 'RollingBack', lastGood: v1Revision, pendingRollbacks: [{ cluster: 'c4' }] });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');

    await module.submitAction('undo', { toRevision: v2Revision });
    await module.waitForTags('v2 v2 v2 v2');
    environment.setAgentOffline('c4', false);
    await environment.restartController();
    await module.waitForRollout({ phase: 'RolledBack', rollbackRevision: v2Revision });
    expect(await module.getTags()).toBe('v2 v2 v2 v2');

    await module.submitAction('retry');
    await module.waitForTags('v3 v3 v3 v3');
  });

  test('also updates the clusters that the rollout has not reached', async () => {
    const v1Revision = await deliverTag('v1');
    await deliverTag('v2');
    await module.applyPolicy({ rollout: { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '2s' } });
    await module.applyModule('v3');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('v3 v2 v2 v2');
    await module.submitAction('undo', { toRevision: v1Revision });
    await module.waitForRollout({ phase: 'RolledBack' });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
  });

  test('rejects an unknown, the current or a failed revision, and lists the valid revisions', async () => {
    const [v1Revision, v2Revision] = [await deliverTag('v1'), await deliverTag('v2')];
    await module.submitAction('undo');
    await module.waitForRollout({ phase: 'RolledBack' });
    const v3Revision = await deliverTag('v3');
    for (const [toRevision, label] of [
      ['unknown', 'unknown'],
      [v2Revision, `${v2Revision} (v2)`],
      [v3Revision, `${v3Revision} (v3)`],
    ]) {
      await expect(module.submitAction('undo', { toRevision })).rejects.toThrow(
        `${label} is not. Choose ${v1Revision} (v1), or`,
      );
    }
    await expect(module.submitAction('pause', { toRevision: v1Revision })).rejects.toThrow(
      'Only undo takes toRevision',
    );
  });
});
