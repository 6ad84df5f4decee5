/** Reboots, failures, cordons and kernel changes of nodes. */
import assert from 'node:assert/strict';
import { buildLoaderSpec } from '../module-specs.js';
import type { Scenario, ScenarioTable } from '../scenario.js';

const MAPPED_KERNEL = '5.14.0-570.el9.x86_64';
const UNMAPPED_KERNEL = '6.12.0-55.el10.x86_64';

/** Reboots every node with no NotReady period, into a state in which the driver does not load. */
export async function rebootNodesWithoutDriver(scenario: Scenario): Promise<void> {
  await scenario.deployModule(buildLoaderSpec('v1'));
  scenario.injectFault('Load');
  await Promise.all(scenario.machines.map((machine) => machine.reboot()));
}

async function drainAndRebootNode(scenario: Scenario, kernel: string): Promise<void> {
  const [machine] = scenario.machines;
  await machine.setCordoned(true);
  await scenario.waitForLoadedTags(undefined, 'v1', 'v1');
  await machine.powerOff();
  await machine.reboot(kernel);
  await machine.setCordoned(false);
}

async function runNodeCrash(scenario: Scenario, nodeCount: number): Promise<void> {
  await scenario.deployModuleWithRollout(buildLoaderSpec('v1'));
  await scenario.updatePolicy({ soak: '10m' });
  await scenario.applyModule(buildLoaderSpec('v2'));
  await scenario.waitForLoadedTags('v2', 'v2', 'v2');
  await Promise.all(scenario.machines.slice(0, nodeCount).map((machine) => machine.powerOff()));
  await scenario.waitForFinding({ reason: 'NodesLost' });
  await scenario.updatePolicy({ soak: '3s' });
  await scenario.assertCanaryFails({ reason: 'NodesUnavailable', subject: 'NodeNotReady', nodes: nodeCount });
}

export const NODE_SCENARIOS: ScenarioTable = {
  'kills-all-nodes': {
    title: 'a driver that crashes every node fails the canary',
    run: (scenario) => runNodeCrash(scenario, 3),
  },
  'kills-one-node': {
    title: 'a driver that crashes one node fails the canary',
    run: (scenario) => runNodeCrash(scenario, 1),
  },
  'reboot-fast': {
    title: 'nodes that reboot without a taint are reported as having no driver',
    async run(scenario) {
      await rebootNodesWithoutDriver(scenario);
      await scenario.assertPersistentFinding({ reason: 'NodesUnavailable', subject: 'ModprobeFailed', nodes: 3 });
      scenario.clearFault();
      await scenario.waitUntilHealthy();
    },
  },
  'reboot-notready': {
    title: 'NotReady nodes are named, and a cluster that has only those is not Idle',
    async run(scenario) {
      const [machine] = scenario.machines;
      await scenario.deployModule(buildLoaderSpec('v1'));
      await machine.powerOff();
      await scenario.waitForFinding({ subject: 'NodeNotReady', nodes: 1, message: /reboot-notready-a/ });
      scenario.injectFault('Load');
      await machine.reboot();
      await scenario.waitForFinding({ subject: 'ModprobeFailed', nodes: 1, message: /reboot-notready-a/ });
      await Promise.all(scenario.machines.map((scenarioMachine) => scenarioMachine.powerOff()));
      await scenario.assertPersistentFinding({ state: 'Degraded', subject: 'NodeNotReady', nodes: 3 });
    },
  },
  cordon: {
    title: 'a cordon unloads the driver from one node, and the target stays Healthy',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await scenario.machines[0].setCordoned(true);
      await scenario.waitForLoadedTags(undefined, 'v1', 'v1');
      await scenario.waitForTarget({
        state: 'Healthy',
        components: { moduleLoader: { matching: 2, desired: 2, available: 2 } },
      });
      await scenario.machines[0].setCordoned(false);
      await scenario.waitForLoadedTags('v1', 'v1', 'v1');
      await scenario.waitUntilHealthy();
    },
  },
  tolerations: {
    title: 'a powered-off node is unavailable although the module tolerates its taints',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await scenario.deployModule({ ...buildLoaderSpec('v1'), tolerations: [{ operator: 'Exists' }] });
      await scenario.machines[0].powerOff();
      await scenario.assertPersistentFinding({ reason: 'NodesUnavailable', subject: 'NodeNotReady', nodes: 1 });
    },
  },
  'kernel-mapped': {
    title: 'a node gets the driver of its new kernel, and no other node reloads',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1', { extraKernels: { [MAPPED_KERNEL]: 'v1-570' } }));
      await drainAndRebootNode(scenario, MAPPED_KERNEL);
      await scenario.waitForLoadedTags('v1-570', 'v1', 'v1');
      await scenario.waitUntilHealthy();
      assert.deepEqual(
        scenario.operations.slice(3).map(({ node }) => node),
        ['kernel-mapped-a', 'kernel-mapped-a'],
      );
    },
  },
  'kernel-unmapped': {
    title: 'names the unmapped kernel that the selected node runs',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await drainAndRebootNode(scenario, UNMAPPED_KERNEL);
      await scenario.waitForFinding({ reason: 'KernelUnmapped', subject: UNMAPPED_KERNEL, nodes: 1 });
    },
  },
  'kernel-unmapped-fast': {
    title: 'a node that boots an unmapped kernel without a taint has no driver',
    async run(scenario) {
      await scenario.deployModule(buildLoaderSpec('v1'));
      await scenario.machines[0].reboot(UNMAPPED_KERNEL);
      await scenario.assertPersistentFinding({ reason: 'KernelUnmapped', subject: UNMAPPED_KERNEL, nodes: 1 });
    },
  },
};
