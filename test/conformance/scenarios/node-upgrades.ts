import assert from 'node:assert/strict';
import { AGENT_NAME, AGENT_NAMESPACE } from '#fleet/agent/names.js';
import type { RolloutSpec } from '#fleet/model/policy.js';
import { ACCESS_REVIEWS } from '#kube/client/resources.js';
import { createObject } from '#test/agent/spoke-server.js';
import { buildDisruptionBudget, CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { buildLoaderSpec, buildPluginSpec, type SpecFields } from '../module-specs.js';
import type { Scenario, ScenarioTable } from '../scenario.js';

const CANARY_SELECTOR = { ring: 'canary' };
const REPLICA_COUNT = 3;

const buildVersionedSpec = (version: string): SpecFields => ({
  ...buildLoaderSpec(version, { version }),
  ...buildPluginSpec(version),
  tolerations: CORDON_TOLERATIONS,
});

function listCordonedNodes({ environment, name }: Scenario): string[] {
  const nodes = [...environment.kubelet.nodes.values()].filter(({ spec }) => spec.unschedulable);
  return nodes.map(({ metadata }) => metadata.name).filter((node) => node.startsWith(`${name}-`));
}

function listWorkloadNodes({ environment, name }: Scenario): string[] {
  const containers = environment.kubelet.findContainers({ action: 'RunWorkload' });
  return containers.filter(({ task }) => task.image === name).map(({ task }) => task.node);
}

async function canPatchNodes({ environment }: Scenario): Promise<boolean> {
  const user = `system:serviceaccount:${AGENT_NAMESPACE}:${AGENT_NAME}`;
  const spec = { user, resourceAttributes: { verb: 'patch', resource: 'nodes' } };
  const review = { metadata: { name: '' }, spec, status: { allowed: false } };
  return (await environment.spoke.api.create(ACCESS_REVIEWS, review)).status.allowed;
}

/**
 * Deploys v1 on unlabelled nodes, and a workload under a disruption budget. The image `bad` does not load. Returns a
 * live array, to which each load or unload appends its violations.
 */
async function deployModuleWithWorkload(
  scenario: Scenario,
  rollout: RolloutSpec,
  minAvailable: number,
): Promise<string[]> {
  const { name, environment } = scenario;
  await scenario.applyModule(buildVersionedSpec('v1'), CANARY_SELECTOR);
  await scenario.updatePolicy({ soak: '3s', progressDeadline: '30m', nodes: {} });
  await scenario.waitUntilHealthy();
  await scenario.waitUntil(async () => assert.ok((await scenario.getRollout()).lastGood));
  await scenario.updatePolicy(rollout);

  const labels = { app: name };
  const podSpec = { nodeSelector: { [name]: 'true' }, containers: [{ name: 'job', image: name }] };
  await createObject(environment.spoke.api, buildDisruptionBudget(name, minAvailable));
  await createObject(environment.spoke.api, {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace: 'default' },
    spec: {
      replicas: REPLICA_COUNT,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: podSpec },
    },
  });
  await scenario.waitUntil(() => assert.equal(listWorkloadNodes(scenario).length, REPLICA_COUNT));

  const violations: string[] = [];
  scenario.setBehavior(({ action, node, image }) => {
    if (listCordonedNodes(scenario).length > 1) violations.push(`${listCordonedNodes(scenario).join()} are cordoned`);
    if (action === 'Unload' && listWorkloadNodes(scenario).includes(node)) violations.push(`${node} is in use`);
    return action === 'Load' && image.endsWith(':bad') ? 'Fail' : undefined;
  });
  return violations;
}

const listOperations = ({ operations }: Scenario): string[] =>
  operations
    .slice(3)
    .map(({ action, node, version }) => `${action} ${node.at(-1)}${action === 'Load' ? ` ${version}` : ''}`);

/** These run sequentially: `maxUnavailable` is per cluster, and the agent restarts when its permissions change. */
export const NODE_UPGRADE_SCENARIOS: ScenarioTable = {
  drained: {
    title: 'a cluster with a workload is upgraded node by node, although its agent is killed and a node reboots',
    async run(scenario) {
      const violations = await deployModuleWithWorkload(scenario, {}, REPLICA_COUNT - 1);
      await scenario.applyModule(buildVersionedSpec('v2'), CANARY_SELECTOR);
      await scenario.waitForFinding({ reason: 'NodesUpgrading', message: /drained-a.*default\/drained-/ });
      const { spoke } = scenario.environment;
      await spoke.runKubectl(['delete', 'pods', '--all', '--wait=false', `-n=${AGENT_NAMESPACE}`]);
      await scenario.waitUntil(() => assert.equal(scenario.loadedTags[0], 'v2'));
      await scenario.machines[2].reboot();
      await scenario.waitUntilHealthy();
      await scenario.waitForRolloutPhase('Complete');
      assert.deepEqual([violations, listCordonedNodes(scenario)], [[], []]);
      assert.equal(listWorkloadNodes(scenario).length, REPLICA_COUNT);
    },
  },
  badnode: {
    title: 'a bad version is rolled back from its first node',
    async run(scenario) {
      const violations = await deployModuleWithWorkload(
        scenario,
        { progressDeadline: '30s', onFailure: 'Rollback' },
        2,
      );
      await scenario.applyModule(buildVersionedSpec('bad'), CANARY_SELECTOR);
      await scenario.waitForRolloutPhase('RolledBack');
      assert.match((await scenario.getRollout()).failures[0]!.message, /badnode-a.*could not insert/);
      await scenario.waitForLoadedTags('v1', 'v1', 'v1');
      await scenario.waitForTarget({ state: 'Healthy' });
      assert.deepEqual(listOperations(scenario), ['Unload a', 'Load a v1']);
      assert.deepEqual([violations, listCordonedNodes(scenario)], [[], []]);
    },
  },
  undrainable: {
    title: 'a disruption budget fails the drain, and disabling upgrades during the retry leaves no cordon',
    async run(scenario) {
      await deployModuleWithWorkload(scenario, { nodes: { drain: { timeout: '8s' } } }, REPLICA_COUNT);
      await scenario.applyModule(buildVersionedSpec('v2'), CANARY_SELECTOR);
      await scenario.waitForFinding({ reason: 'NodeUpgradeFailed', message: /3 pods: default\/undrainable-/ });
      await scenario.waitForRolloutPhase('Halted');
      assert.deepEqual(listCordonedNodes(scenario), []);

      await scenario.updatePolicy({ nodes: { drain: { timeout: '30m' } } });
      const { revision } = await scenario.getRollout();
      await scenario.environment.hub.service.post(`/modules/${scenario.name}/rollout/retry`, { revision });
      await scenario.waitUntil(() => assert.deepEqual(listCordonedNodes(scenario), ['undrainable-a']));
      // The retry may upgrade a node with no workload first. Node a, which has the workload, keeps its driver.
      const earlierOperations = listOperations(scenario);
      assert.doesNotMatch(earlierOperations.join(), /load a/i);
      await scenario.updatePolicy({ nodes: undefined });
      await scenario.waitUntil(async () => assert.equal(await canPatchNodes(scenario), false));
      assert.deepEqual([listCordonedNodes(scenario), listOperations(scenario)], [[], earlierOperations]);
    },
  },
};
