/** First deliveries and removals. */
import assert from 'node:assert/strict';
import type { Manifest } from '#fleet/model/object.js';
import { NAMESPACES } from '#kube/client/resources.js';
import { CANARY_CLUSTER } from '../environment.js';
import { buildDraSpec, buildLoaderSpec, buildPluginSpec, type SpecFields } from '../module-specs.js';
import type { Scenario, ScenarioTable } from '../scenario.js';
import { WORK_AGENT_USER } from '../spoke/programs.js';

/** Injects a fault into each stage of a first delivery, sequentially. */
async function runFirstDelivery(scenario: Scenario, fields: SpecFields): Promise<void> {
  if (fields.moduleLoader) scenario.injectFault('Pull');
  else scenario.injectFault('RunPlugin');
  await scenario.applyModule(fields);
  if (fields.moduleLoader) {
    await scenario.waitForFinding({ reason: 'RevisionNotLoaded', subject: 'ImagePullFailed', nodes: 3 });
    scenario.injectFault('Load');
    await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'ModprobeFailed', nodes: 3 });
    scenario.injectFault('RunPlugin');
  }
  if (fields.devicePlugin ?? fields.dra) {
    const component = fields.dra ? 'dra' : 'devicePlugin';
    await scenario.waitForFinding({ reason: 'NodesUnavailable', subject: 'CrashLoopBackOff', component, nodes: 3 });
  }
  scenario.clearFault();
  await scenario.waitUntilHealthy();
}

async function runBlockedRemoval(scenario: Scenario, removeTarget: () => Promise<void>): Promise<void> {
  const { hub, kubelet } = scenario.environment;
  await scenario.deployModule(buildLoaderSpec('v1'));
  scenario.injectFault('Unload');
  await removeTarget();
  await scenario.waitUntil(() =>
    assert.equal(kubelet.findContainers({ module: scenario.name, action: 'Unload' }).length, 3),
  );
  await scenario.waitForTarget({ state: 'Removing' });
  assert.deepEqual(scenario.loadedTags, ['v1', 'v1', 'v1']);
  scenario.clearFault();
  await scenario.waitUntil(async () => assert.equal(await hub.findWork(scenario.name, CANARY_CLUSTER), undefined));
  assert.deepEqual(scenario.loadedTags, [undefined, undefined, undefined]);
  assert.equal(await scenario.getSpokeModule(), undefined);
}

export const DELIVERY_SCENARIOS: ScenarioTable = {
  'spoke-rbac': {
    title: "the agent's work creates the namespace and grants permissions, for that namespace only",
    async run(scenario) {
      const { spoke } = scenario.environment;
      const getNamespace = (): Promise<Manifest | undefined> => spoke.api.get(NAMESPACES, { name: scenario.namespace });
      scenario.namespace = 'new-drivers';
      assert.equal(await getNamespace(), undefined);
      await scenario.deployModule(buildLoaderSpec('v1'));
      assert.equal((await getNamespace())?.metadata.labels?.['pod-security.kubernetes.io/enforce'], 'privileged');

      const { apiVersion, kind, spec } = (await scenario.getSpokeModule())!;
      const module = JSON.stringify({ apiVersion, kind, metadata: { name: 'other', namespace: 'default' }, spec });
      const createRequest = spoke.runKubectl(['create', '--dry-run=server', `--as=${WORK_AGENT_USER}`, '-f-'], module);
      await assert.rejects(createRequest, /requires manage-kmm-modules/);
    },
  },
  'first-loader': {
    title: 'names the failing stage of a first delivery of a driver',
    run: (scenario) => runFirstDelivery(scenario, buildLoaderSpec('v1')),
  },
  'first-plugin': {
    title: 'names the failing stage of a first delivery of a driver and a device plugin',
    run: (scenario) => runFirstDelivery(scenario, { ...buildLoaderSpec('v1'), ...buildPluginSpec('v1') }),
  },
  'first-loader-dra': {
    title: 'names the failing stage of a first delivery of a driver and a DRA driver',
    run: (scenario) => runFirstDelivery(scenario, { ...buildLoaderSpec('v1'), ...buildDraSpec(scenario.name, 'v1') }),
  },
  'first-dra': {
    title: 'names the failing stage of a first delivery of a DRA driver',
    run: (scenario) => runFirstDelivery(scenario, buildDraSpec(scenario.name, 'v1')),
  },
  deselect: {
    title: 'a deselected cluster is Removing until the unload succeeds',
    run: (scenario) => runBlockedRemoval(scenario, () => scenario.applyModule(buildLoaderSpec('v1'), { ring: 'late' })),
  },
  delete: {
    title: 'a deleted module is Removing until the unload succeeds',
    run: (scenario) => runBlockedRemoval(scenario, () => scenario.deleteModule()),
  },
};
