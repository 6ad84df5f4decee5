import { jest } from '@jest/globals';
import { DriverIndex } from '#controller/claims/driver-index.js';
import { WORKS } from '#fleet/model/names.js';
import { buildCluster, KERNEL, setClusterStatus } from '#simulator/objects.js';
import { deleteObject } from '#test/delete-object.js';
import { EL9_NEXT } from '#test/fleet.js';
import { ModuleClient } from '#test/rollout/module-client.js';
import { advanceClock, environment, module, startEnvironment, stopEnvironment } from '#test/rollout/module-fixture.js';
import { NODE_LABELS } from '#test/rollout/spokes.js';

let betaModule;
beforeEach(async () => {
  await startEnvironment({ removalDelayMs: 5000 });
  betaModule = new ModuleClient(environment, 'gpu-beta');
});
afterEach(stopEnvironment);

test('a cluster that moves between two modules of one driver gets the second only after the first is removed', async () => {
  await module.applyModule('v1', { selector: { ring: 'canary' }, driverName: 'acme-gpu' });
  await betaModule.applyModule('v2', { selector: { ring: 'beta' }, driverName: 'acme_gpu' });
  await module.waitForTarget('c1', 'Healthy/Available');
  environment.setAgentOffline('c1', true);
  await environment.labelCluster('c1', { ring: 'beta' });
  await advanceClock(10_000);
  expect((await betaModule.waitForTarget('c1', 'Blocked/DriverConflict')).message).toContain(
    'Module gpu already loads',
  );
  expect(await betaModule.getWork('c1')).toBeUndefined();
  environment.setAgentOffline('c1', false);
  await betaModule.waitForTags('v2 - - -');
  expect(await module.getTags()).toBe('- - - -');
});

test.each([
  ['the same nodes', {}, false],
  ['some of the same nodes', { moduleSpec: { selector: { ...NODE_LABELS, pool: 'beta' } } }, false],
  ['nodes with another label', { moduleSpec: { selector: { pool: 'beta' } } }, true],
  ['another kernel', { regexp: `^${EL9_NEXT}$` }, true],
])(
  'a second module of one driver for %s is delivered only if no node must get both',
  async (_, options, isDelivered) => {
    await setClusterStatus(environment.api, buildCluster('c1', { kernels: [KERNEL, EL9_NEXT] }));
    await module.applyModule('v1', { regexp: `^${KERNEL}$` });
    await module.waitForTags('v1 v1 v1 v1');
    await betaModule.applyModule('v2', { driverName: 'gpu', ...options });
    await advanceClock(3000);
    expect((await betaModule.getWork('c1')) !== undefined).toBe(isDelivered);
  },
);

test('a deleted work is created again although another delivered module has its driver', async () => {
  await module.applyModule('v1');
  await module.waitForTags('v1 v1 v1 v1');
  // As in a release with no such check.
  const conflictSpy = jest.spyOn(environment.controller.get(DriverIndex), 'findConflict').mockReturnValue(undefined);
  await betaModule.applyModule('v3', { driverName: 'gpu' });
  await betaModule.waitForTags('v3 v3 v3 v3');
  conflictSpy.mockRestore();
  await deleteObject(environment.api, WORKS, { name: 'gpu', namespace: 'c1' });
  await advanceClock(3000);
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
});

test('a module that waits for a driver has no priority for a companion', async () => {
  const companions = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } }];
  await betaModule.applyModule('v2', { selector: { ring: 'beta' }, driverName: 'gpu' });
  await betaModule.applyPolicy({ companions });
  await advanceClock(2000);
  await module.installStableRevision({ rollout: { soak: '0s' } });
  await environment.labelCluster('c1', { ring: 'beta' });
  await betaModule.waitForTarget('c1', 'Blocked/DriverConflict');
  await module.applyPolicy({ rollout: { soak: '0s' }, companions });
  await advanceClock(5000);
  expect(JSON.stringify((await module.getWork('c1')).spec.workload)).toContain('settings');
});

test('a driver is not moved to another spokeNamespace', async () => {
  await module.installStableRevision({ maxRemovals: '100%' });
  await module.applyModule('v2', { spokeNamespace: 'other' });
  expect((await module.waitForTarget('c1', 'Blocked/InvalidSpec')).message).toContain('spokeNamespace');
  expect(await module.getTags()).toBe('v1 v1 v1 v1');
});
