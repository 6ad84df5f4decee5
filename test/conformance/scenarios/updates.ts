/** Rollouts of a new revision, with the real spoke as the canary. */
import assert from 'node:assert/strict';
import type { KubeApi } from '#kube/client/api.js';
import { createObject } from '#test/agent/spoke-server.js';
import { getVersionLabel } from '../ground-truth.js';
import { buildDraSpec, buildLoaderSpec, buildPluginSpec, getImage } from '../module-specs.js';
import type { ScenarioTable } from '../scenario.js';

async function denyDaemonSets(api: KubeApi, image: string): Promise<void> {
  const commonFields = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'deny-image' } };
  const rule = { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['daemonsets'], operations: ['UPDATE'] };
  const validations = [{ expression: `object.spec.template.spec.containers[0].image != '${image}'` }];
  const policy = { matchConstraints: { resourceRules: [rule] }, validations };
  const binding = { policyName: commonFields.metadata.name, validationActions: ['Deny'] };
  await createObject(api, { ...commonFields, kind: 'ValidatingAdmissionPolicy', spec: policy });
  await createObject(api, { ...commonFields, kind: 'ValidatingAdmissionPolicyBinding', spec: binding });
}

export const UPDATE_SCENARIOS: ScenarioTable = {
  'unload-fails': {
    title: 'an unload that still retries after the rollback is a finding',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'), { onFailure: 'Rollback' });
      scenario.injectFault('Unload');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', subject: 'ModprobeFailed', message: /in use/ });
      await scenario.assertPersistentFinding({ reason: 'NodesUnavailable', message: /unload.*in use/, nodes: 3 });
      scenario.clearFault();
      await scenario.waitForTarget({ state: 'Healthy' });
      await scenario.waitForLoadedTags('v1', 'v1', 'v1');
    },
  },
  'load-fails': {
    title: 'a driver that does not load is rolled back',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'), { onFailure: 'Rollback' });
      scenario.injectFault('Load', 'v2');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'ModprobeFailed', nodes: 3 });
      await scenario.waitForLoadedTags('v1', 'v1', 'v1');
      await scenario.waitForTarget({ state: 'Healthy', upToDate: false });
      await scenario.waitForRolloutPhase('RolledBack');
    },
  },
  'load-hangs': {
    title: 'a worker that hangs fails the canary, and still hangs after the rollback',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'), { onFailure: 'Rollback' });
      scenario.injectFault('Load', 'v2', 'Hang');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'LoadPending', nodes: 3 });
      await scenario.assertPersistentFinding({ reason: 'NodesUnavailable', subject: 'LoadPending', nodes: 3 });
    },
  },
  'update-good': {
    title: 'a healthy revision passes the canary, and reaches the second wave',
    async run(scenario) {
      await scenario.deployModuleWithRollout({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') });
      await scenario.applyModule({ ...buildLoaderSpec('v2'), ...buildPluginSpec('v2') });
      await scenario.waitUntilHealthy();
      await scenario.waitForRolloutPhase('Complete');
      await assert.rejects(scenario.assertSecondWaveUnchanged(), /second wave received the revision/);
    },
  },
  'unload-hangs': {
    title: 'an unload that hangs fails the canary',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      scenario.injectFault('Unload', 'v1', 'Hang');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', subject: 'UnloadPending', nodes: 3 });
    },
  },
  'pull-fails': {
    title: 'an image that the spoke cannot pull fails the canary',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      scenario.injectFault('Pull', 'v2');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({
        reason: 'RevisionNotLoaded',
        subject: 'ImagePullFailed',
        message: /driver:v2/,
      });
      assert.deepEqual(scenario.loadedTags, ['v1', 'v1', 'v1']);
    },
  },
  params: {
    title: 'a parameter that modprobe rejects fails the canary',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      scenario.setBehavior(({ action, parameters }) =>
        action === 'Load' && parameters.length > 0 ? 'Fail' : undefined,
      );
      await scenario.applyModule(buildLoaderSpec('v1', { parameters: ['unknown=1'] }));
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'ModprobeFailed', nodes: 3 });
    },
  },
  'plugin-crashes': {
    title: 'one crashing plugin pod fails the canary, while two old ones run',
    async run(scenario) {
      await scenario.deployModuleWithRollout({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') });
      scenario.injectFault('RunPlugin', 'v2');
      await scenario.applyModule({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v2') });
      await scenario.waitForFinding({ reason: 'RevisionNotLoaded', subject: 'PluginPodOutdated', nodes: 2 });
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'CrashLoopBackOff', nodes: 1 });
    },
  },
  'plugin-flaps': {
    title: 'a plugin that crashes repeatedly never completes its soak',
    async run(scenario) {
      await scenario.deployModuleWithRollout({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') });
      await scenario.updatePolicy({ soak: '12s' });
      scenario.setBehavior(({ image }) =>
        image.endsWith('plugin:v2') && Date.now() % 10_000 > 4000 ? 'Fail' : undefined,
      );
      await scenario.applyModule({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v2') });
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'CrashLoopBackOff', nodes: 3 });
    },
  },
  'plugin-rejected': {
    title: 'a DaemonSet that the spoke rejects fails the canary, and a later crash is reported',
    async run(scenario) {
      // The hub rejects an invalid volume mount itself, so an admission policy of the spoke is the cause here.
      await denyDaemonSets(scenario.environment.spoke.api, getImage('plugin', 'denied'));
      await scenario.deployModuleWithRollout({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') });
      await scenario.applyModule({ ...buildLoaderSpec('v1'), ...buildPluginSpec('denied') });
      await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', subject: 'DaemonSetOutdated', nodes: 3 });
      scenario.injectFault('RunPlugin');
      await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'CrashLoopBackOff', nodes: 3 });
    },
  },
  'bad-service-account': {
    title: "a loader's absent ServiceAccount is reported, also for a node that then reboots",
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      await scenario.applyModule(buildLoaderSpec('v1', { serviceAccountName: 'absent' }));
      await scenario.assertCanaryFails({ subject: 'ServiceAccountMissing', nodes: 3 });
      await scenario.machines[0].reboot();
      await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'ServiceAccountMissing', nodes: 1 });
    },
  },
  'dra-bad-class': {
    title: 'a DeviceClass that the spoke rejects fails the canary',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildDraSpec(scenario.name, 'v1'));
      const deviceClasses = [
        { name: 'invalid.example.com', selectors: [{ cel: { expression: 'device.driver === "x"' } }] },
      ];
      await scenario.applyModule(buildDraSpec(scenario.name, 'v1', { deviceClasses }));
      await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'DeviceClassMissing', nodes: 3 });
    },
  },
  'dra-cordon-masks': {
    title: "a cordoned node's pod does not compensate for a crashing one",
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildDraSpec(scenario.name, 'v1'));
      await scenario.machines[0].setCordoned(true);
      await scenario.waitForTarget({ components: { dra: { matching: 2, desired: 2, available: 2 } } });
      scenario.setBehavior(({ image }) => (image.endsWith('v2') ? 'Fail' : undefined));
      await scenario.applyModule(buildDraSpec(scenario.name, 'v2'));
      // The DaemonSet controller replaces any one pod first, so the crashing one may be on the cordoned node.
      await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', subject: 'PluginPodOutdated' });
    },
  },
  ordered: {
    title: 'with container.version, a node is healthy on the version of its label, and not up to date',
    async run(scenario) {
      const setVersion = (index: number, version: string): Promise<void> =>
        scenario.machines[index]!.setLabels({ [getVersionLabel(scenario)]: version });
      await Promise.all([0, 1, 2].map((index) => setVersion(index, '1')));
      await scenario.deployModule(buildLoaderSpec('v1', { version: '1' }));
      await scenario.applyModule(buildLoaderSpec('v2', { version: '2' }));
      await scenario.waitForTarget({ state: 'Healthy', applied: true, upToDate: false });
      await setVersion(0, '2');
      await scenario.waitForLoadedTags('v2', 'v1', 'v1');
      await scenario.waitForTarget({ state: 'Healthy', upToDate: false });
      await Promise.all([1, 2].map((index) => setVersion(index, '2')));
      await scenario.waitUntilHealthy();
    },
  },
};
