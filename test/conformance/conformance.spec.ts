import { AGENT_NAMESPACE, AGENT_WORK_NAME } from '#fleet/agent/names.js';
import { getReportText } from '#fleet/agent/work.js';
import { SPOKE_MODULES, WORKS } from '#fleet/model/names.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { HUB_TOOLS } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';
import { CANARY_CLUSTER, ConformanceEnvironment } from './environment.js';
import { buildLoaderSpec, buildPluginSpec } from './module-specs.js';
import { Scenario } from './scenario.js';
import { COUNTS_OUTAGE_SCENARIOS, COUNTS_SCENARIOS } from './scenarios/counts.js';
import { DELIVERY_SCENARIOS } from './scenarios/delivery.js';
import { DRIFT_SCENARIOS } from './scenarios/drift.js';
import { NODE_UPGRADE_SCENARIOS } from './scenarios/node-upgrades.js';
import { NODE_SCENARIOS } from './scenarios/nodes.js';
import { OUTAGE_SCENARIOS } from './scenarios/outages.js';
import { COUNTS_RECOVERY_SCENARIOS, RECOVERY_SCENARIOS } from './scenarios/recovery.js';
import { REJECTION_SCENARIOS } from './scenarios/rejections.js';
import { UPDATE_SCENARIOS } from './scenarios/updates.js';

const environment = new ConformanceEnvironment();
/** A module that no scenario changes. Its driver must never be reloaded. */
let uneditedModule;

function defineScenarioTests(defineTest, scenarios, prefix = '') {
  for (const [key, { title, run }] of Object.entries(scenarios)) {
    defineTest(`${prefix}${key}: ${title}`, async () => {
      await using scenario = await Scenario.create(environment, prefix + key);
      await run(scenario);
      expect(environment.monitor.violations.get(scenario.name)).toBeUndefined();
    });
  }
}

const findAgents = () => environment.kubelet.findContainers({ action: 'RunAgent' });
const findAgentWork = () => environment.hub.findWork(AGENT_WORK_NAME, CANARY_CLUSTER);

async function expectUneditedModuleUnchanged() {
  await uneditedModule.waitUntilHealthy();
  expect(uneditedModule.operations.map(({ action }) => action)).toEqual(['Load', 'Load', 'Load']);
  expect((await uneditedModule.getSpokeModule()).metadata.generation).toBe(1);
}

function defineSuite() {
  beforeAll(async () => {
    await environment.start();
    uneditedModule = await Scenario.create(environment, 'unedited');
    await uneditedModule.deployModule({ ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') });
  });

  afterAll(async () => {
    await environment.stop();
    process.stderr.write(environment.monitor?.formatSummary() ?? '');
  });

  describe('with the agent', () => {
    defineScenarioTests(test.concurrent, {
      ...UPDATE_SCENARIOS,
      ...NODE_SCENARIOS,
      ...REJECTION_SCENARIOS,
      ...DRIFT_SCENARIOS,
      ...DELIVERY_SCENARIOS,
    });
    defineScenarioTests(test, OUTAGE_SCENARIOS);
    defineScenarioTests(test, RECOVERY_SCENARIOS);
    defineScenarioTests(test, NODE_UPGRADE_SCENARIOS);

    test("a deletion of the agent's work replaces the agent, and reloads no driver", async () => {
      const [oldAgent] = findAgents();
      await environment.hub.deleteObject(WORKS, (await findAgentWork()).metadata);
      await uneditedModule.waitUntil(() => expect(findAgents().map((agent) => agent === oldAgent)).toEqual([false]));
      await uneditedModule.waitUntil(async () => expect(getReportText(await findAgentWork())).toContain('unedited'));
      await expectUneditedModuleUnchanged();
    });
  });

  describe('without the agent', () => {
    beforeAll(() => environment.restartService(undefined));

    test('the agent is removed, and no driver is reloaded', async () => {
      await uneditedModule.waitUntil(() => expect(findAgents()).toEqual([]));
      await expectUneditedModuleUnchanged();
    });

    defineScenarioTests(test.concurrent, COUNTS_SCENARIOS, 'counts-');
    defineScenarioTests(test, { ...COUNTS_OUTAGE_SCENARIOS, ...COUNTS_RECOVERY_SCENARIOS }, 'counts-');
  });

  describe('at the end', () => {
    test('no target had a false status', () => expect([...environment.monitor.violations]).toEqual([]));

    test("the last module's removal deletes the agent's work, and no namespace", async () => {
      await expectUneditedModuleUnchanged();
      await uneditedModule.deleteModule();
      await uneditedModule.waitUntil(async () => {
        const { items } = await environment.hub.api.list(WORKS, { namespace: CANARY_CLUSTER });
        expect(items.map(({ metadata }) => metadata.name)).toEqual([]);
      });
      expect((await environment.spoke.api.list(SPOKE_MODULES, {})).items).toEqual([]);
      expect([...environment.kubelet.machines.values()].filter(({ drivers }) => drivers.size > 0)).toEqual([]);
      const { items } = await environment.spoke.api.list(NAMESPACES, {});
      expect(items.map(({ metadata }) => metadata.name)).toEqual(expect.arrayContaining(['drivers', AGENT_NAMESPACE]));
      expect(items.filter(({ metadata }) => metadata.deletionTimestamp ?? metadata.ownerReferences)).toEqual([]);
    });
  });
}

const missingVariables = ['MODFLEET_CONFORMANCE_BIN', 'MODFLEET_TEST_CRDS'].filter((name) => !process.env[name]);
if (missingVariables.length === 0) {
  describeWithTools([...HUB_TOOLS, 'kube-controller-manager', 'ss'], 'conformance', defineSuite);
} else {
  process.stderr.write(`Skipping the conformance suite: set ${missingVariables.join(' and ')}. See CONTRIBUTING.md.\n`);
  describe.skip('conformance', defineSuite);
}
