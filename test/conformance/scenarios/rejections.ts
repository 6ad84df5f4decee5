/** Specs that KMM's webhook rejects. The suite runs no webhook, so it checks that the hub never delivers them. */
import assert from 'node:assert/strict';
import { buildDraSpec, buildLoaderSpec, buildPluginSpec, getImage, type SpecFields } from '../module-specs.js';
import { Scenario, type ScenarioTable } from '../scenario.js';

async function runRejectedEdit(
  scenario: Scenario,
  initialFields: SpecFields,
  rejectedFields: SpecFields,
  message: RegExp,
): Promise<void> {
  await scenario.deployModule(initialFields);
  await scenario.applyModule(rejectedFields);
  await scenario.waitForFinding({ reason: 'InvalidSpec', message });
  assert.equal((await scenario.getSpokeModule())?.metadata.generation, 1);
}

export const REJECTION_SCENARIOS: ScenarioTable = {
  'rollback-dra': {
    title: 'a rollback that would remove dra is not delivered',
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'), { onFailure: 'Rollback' });
      scenario.injectFault('RunPlugin');
      await scenario.applyModule({ ...buildLoaderSpec('v1'), ...buildDraSpec(scenario.name, 'v1') });
      await scenario.assertCanaryFails({ subject: 'CrashLoopBackOff', component: 'dra' });
      await scenario.waitUntil(async () =>
        assert.match(
          JSON.stringify([await scenario.getRollout(), await scenario.getTarget()]),
          /dra cannot be removed/,
        ),
      );
      assert.ok((await scenario.getSpokeModule())?.spec.dra);
    },
  },
  'drop-loader': {
    title: 'the removal of moduleLoader is not delivered',
    run: (scenario) =>
      runRejectedEdit(
        scenario,
        { ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') },
        buildPluginSpec('v1'),
        /moduleLoader/,
      ),
  },
  'rename-driver': {
    title: 'a new dra.driverName is not delivered',
    run(scenario) {
      const renamedFields = buildDraSpec(scenario.name, 'v1', { driverName: 'renamed.example.com' });
      return runRejectedEdit(scenario, buildDraSpec(scenario.name, 'v1'), renamedFields, /driverName/);
    },
  },
  'init-probe': {
    title: 'a probe on an init container is not delivered',
    run(scenario) {
      const initContainer = { image: getImage('init', 'v1'), livenessProbe: { exec: { command: ['true'] } } };
      const devicePlugin = { ...buildPluginSpec('v1').devicePlugin!, initContainer };
      return runRejectedEdit(scenario, buildPluginSpec('v1'), { devicePlugin }, /livenessProbe/);
    },
  },
  'second-dra': {
    title: "a second DRA module with the first one's health check port is not delivered",
    async run(scenario) {
      await scenario.deployModule(buildDraSpec(scenario.name, 'v1', { healthCheckPort: undefined }));
      await using secondScenario = await Scenario.create(scenario.environment, 'second-dra-2');
      await secondScenario.applyModule(buildDraSpec(secondScenario.name, 'v1', { healthCheckPort: undefined }));
      await secondScenario.waitForFinding({ state: 'Blocked', subject: scenario.name, message: /port/i });
      assert.equal(await secondScenario.getSpokeModule(), undefined);
    },
  },
};
