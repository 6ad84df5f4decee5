/** Outages of KMM and of the work agent. They affect every module, so these scenarios run sequentially. */
import assert from 'node:assert/strict';
import { AGENT_WORK_NAME, REPORT_KEY } from '#fleet/agent/names.js';
import { REPORT_TIMEOUT_MS } from '#fleet/health/cluster-report.js';
import { WORKS } from '#fleet/model/names.js';
import { AGENT_IMAGE, CANARY_CLUSTER, type ConformanceEnvironment } from '../environment.js';
import { buildLoaderSpec, buildPluginSpec } from '../module-specs.js';
import { Scenario, type ScenarioTable } from '../scenario.js';
import { runDuringOutage } from '#test/upstream-program.js';

/** Substitutes for a wait of `REPORT_TIMEOUT_MS`: a service that starts takes a report's age from its `reportedAt`. */
async function expireReport(environment: ConformanceEnvironment): Promise<void> {
  const { hub } = environment;
  await hub.service.stop();
  const work = await hub.waitForWork(AGENT_WORK_NAME, CANARY_CLUSTER);
  const values = work.status!.resourceStatus!.manifests!.flatMap((manifest) => manifest.statusFeedback?.values ?? []);
  const fieldValue = values.find(({ name }) => name === REPORT_KEY)!.fieldValue!;
  const report = JSON.parse(fieldValue.string as string) as object;
  fieldValue.string = JSON.stringify({ ...report, reportedAt: Date.now() - REPORT_TIMEOUT_MS });
  await hub.api.replace(WORKS, work, { subresource: 'status' });
  await environment.restartService(AGENT_IMAGE);
}

export const OUTAGE_SCENARIOS: ScenarioTable = {
  'kmm-stopped': {
    title: 'while KMM is stopped, an update fails the canary and a first delivery is OperatorSilent',
    async run(scenario) {
      await using firstDeliveryScenario = await Scenario.create(scenario.environment, 'kmm-stopped-first');
      await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
      await runDuringOutage(scenario.environment.kmmOperator, async () => {
        await Promise.all([
          scenario.applyModule(buildLoaderSpec('v2')),
          firstDeliveryScenario.applyModule(buildLoaderSpec('v1')),
        ]);
        await firstDeliveryScenario.waitForFinding({ reason: 'OperatorSilent' });
        await scenario.assertCanaryFails({ reason: 'RevisionNotLoaded', subject: 'NotConfigured', nodes: 3 });
      });
      await firstDeliveryScenario.waitUntilHealthy();
    },
  },
  'kmm-stopped-unload': {
    title: 'an unload that completes while KMM is stopped leaves no driver',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      scenario.injectFault('Unload');
      await scenario.applyModule(buildLoaderSpec('v2'));
      await scenario.waitForFinding({ reason: 'RevisionNotLoaded', subject: 'ModprobeFailed', nodes: 3 });
      await scenario.applyModule(buildLoaderSpec('v1'));
      await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'ModprobeFailed', nodes: 3 });
      await runDuringOutage(scenario.environment.kmmOperator, async () => {
        scenario.clearFault();
        await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'WorkerPodMissing', nodes: 3 });
      });
      await scenario.waitUntilHealthy();
    },
  },
  'agent-stopped': {
    title: 'while the work agent is stopped, the report expires, and a halted revision is not loaded afterwards',
    async run(scenario) {
      const { environment } = scenario;
      await using uneditedScenario = await Scenario.create(environment, 'agent-stopped-idle');
      await Promise.all([
        scenario.deployModuleWithRollout(buildLoaderSpec('v1')),
        uneditedScenario.deployModule(buildPluginSpec('v1')),
      ]);
      await runDuringOutage(environment.workAgent, async () => {
        uneditedScenario.injectFault('RunPlugin');
        await scenario.applyModule(buildLoaderSpec('v2'));
        await scenario.assertCanaryFails({ reason: 'NotApplied' });
        // No report reaches the hub, so the last report applies until it expires.
        await uneditedScenario.assertFalseStatus(/has no working plugin/);
        await expireReport(environment);
        await uneditedScenario.waitForTarget({ state: 'Degraded', reason: 'ReportMissing' });
      });
      await uneditedScenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'CrashLoopBackOff', nodes: 3 });
      await scenario.waitForTarget({ state: 'Healthy', upToDate: false });
      assert.deepEqual(
        scenario.operations.map(({ action }) => action),
        ['Load', 'Load', 'Load'],
      );
    },
  },
};
