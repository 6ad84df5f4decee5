/** Changes to the Module on the spoke, which the work agent reverts only at its next resync, 4 to 6 minutes later. */
import { SPOKE_MODULES } from '#fleet/model/names.js';
import { buildLoaderSpec } from '../module-specs.js';
import type { ScenarioTable } from '../scenario.js';

export const DRIFT_SCENARIOS: ScenarioTable = {
  'spoke-edit': {
    title: 'an edit of the Module on the spoke is drift',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await scenario.environment.spoke.api.patch(SPOKE_MODULES, scenario, { spec: buildLoaderSpec('v3') });
      await scenario.waitForLoadedTags('v3', 'v3', 'v3');
      await scenario.assertPersistentFinding({ reason: 'ModuleDrifted' });
    },
  },
  'spoke-delete': {
    title: 'a Module that was deleted on the spoke is missing',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await scenario.deleteSpokeModule();
      await scenario.waitForLoadedTags(undefined, undefined, undefined);
      await scenario.waitForFinding({ reason: 'ModuleMissing' });
    },
  },
  'spoke-terminating': {
    title: 'a terminating Module is drift, although its counts no longer change',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      scenario.setBehavior(({ node }) => (node === scenario.machines[0].name ? 'Fail' : undefined));
      await scenario.deleteSpokeModule();
      await scenario.waitForLoadedTags('v1', undefined, undefined);
      await scenario.assertPersistentFinding({ reason: 'ModuleDrifted' });
    },
  },
};
