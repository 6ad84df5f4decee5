/** Scenarios without the agent, in which health depends only on the work's status feedback. */
import { buildDraSpec, buildLoaderSpec } from '../module-specs.js';
import type { ScenarioTable } from '../scenario.js';
import { runDuringOutage } from '#test/upstream-program.js';
import { DRIFT_SCENARIOS } from './drift.js';
import { rebootNodesWithoutDriver } from './nodes.js';

export const COUNTS_SCENARIOS: ScenarioTable = {
  'pull-fails': {
    title: "the spoke's ModuleImagesConfig shows an image that is not pulled, and the canary fails",
    async run(scenario) {
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      scenario.injectFault('Pull', 'v2');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', message: /driver:v2/ });
    },
  },
  'dra-cordon-masks': {
    title: "a cordoned node's pod does not compensate for a crashing one",
    async run(scenario) {
      await scenario.deployModule(buildDraSpec(scenario.name, 'v1'));
      await scenario.machines[0].setCordoned(true);
      await scenario.waitForTarget({ components: { dra: { matching: 2, desired: 2, available: 3 } } });
      scenario.injectFault('RunPlugin', 'v2');
      await scenario.applyModule(buildDraSpec(scenario.name, 'v2'));
      await scenario.assertPersistentFinding({ reason: 'NodesUnavailable', message: /2 of 3 .* cordoned/ });
    },
  },
  'reboot-fast': {
    title: 'the target stays Healthy after a reboot, and the monitor detects the false status',
    async run(scenario) {
      await rebootNodesWithoutDriver(scenario);
      await scenario.assertFalseStatus(/^Healthy.*has no driver/);
    },
  },
  ...DRIFT_SCENARIOS,
};

export const COUNTS_OUTAGE_SCENARIOS: ScenarioTable = {
  'kmm-stopped': {
    title: 'a new image is not loaded while KMM is stopped',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await runDuringOutage(scenario.environment.kmmOperator, async () => {
        await scenario.applyModule(buildLoaderSpec('v2'));
        await scenario.assertPersistentFinding({ reason: 'RevisionNotLoaded' });
      });
      await scenario.waitUntilHealthy();
    },
  },
};
