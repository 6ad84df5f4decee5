/** Recovery from hub data loss. These scenarios stop the service and the work agent, so they run sequentially. */
import assert from 'node:assert/strict';
import { MODULES, OWNER_LABEL, INVENTORY_LABEL, WORKS } from '#fleet/model/names.js';
import { findCondition, type Manifest } from '#fleet/model/object.js';
import { buildProbe, getProbeName } from '#fleet/recovery/adoption.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { buildPolicy } from '#simulator/objects.js';
import { AGENT_IMAGE, CANARY_CLUSTER, INFRA_KERNEL, SIMULATED_CLUSTER } from '../environment.js';
import { buildLoaderSpec, type SpecFields } from '../module-specs.js';
import type { Scenario, ScenarioTable } from '../scenario.js';
import { runDuringOutage } from '#test/upstream-program.js';

const WAVES = [
  { name: 'first', selector: { matchLabels: { ring: 'late' } } },
  { name: 'second', approval: 'Manual' as const },
];

/** Deletes the module's works and stored state. No spoke observes a deletion, since the works lose their finalizers. */
async function deleteHubState({ environment: { hub }, name }: Scenario): Promise<void> {
  for (const namespace of [CANARY_CLUSTER, SIMULATED_CLUSTER]) {
    await hub.deleteObject(WORKS, { name, namespace });
    if (namespace === CANARY_CLUSTER) await hub.api.patch(WORKS, { name, namespace }, { metadata: { finalizers: [] } });
  }
  for (const resource of [CONFIG_MAPS, CONTROLLER_REVISIONS]) {
    for (const label of [OWNER_LABEL, INVENTORY_LABEL]) {
      const { items } = await hub.api.list<Manifest>(resource, { labelSelector: `${label}=${name}` });
      for (const { metadata } of items) await hub.deleteObject(resource, metadata);
    }
  }
}

/** Substitutes for a wait of `PROBE_DELAY_MS`, after which the service creates the same work. */
async function createProbe({ environment: { hub }, name, namespace }: Scenario): Promise<void> {
  const { metadata } = (await hub.api.get<Manifest>(MODULES, { name }))!;
  await hub.api.create(WORKS, buildProbe({ name, uid: metadata.uid!, spokeNamespace: namespace }, CANARY_CLUSTER));
}

export const RECOVERY_SCENARIOS: ScenarioTable = {
  'git-only': {
    title: 'a hub with no state and no works adopts the Module unchanged, until its wave is approved',
    async run(scenario) {
      const { environment, name } = scenario;
      const { hub } = environment;
      await scenario.deployModule(buildLoaderSpec('v1'));
      const { uid, generation } = (await scenario.getSpokeModule())!.metadata;
      await runDuringOutage(environment.workAgent, async () => {
        await hub.service.stop();
        await deleteHubState(scenario);
        await hub.apply(buildPolicy(name, { rollout: { waves: WAVES, soak: '0s' } }));
        await scenario.applyModule(buildLoaderSpec('v2'));
        await environment.restartService(AGENT_IMAGE);
      });
      await scenario.waitForRolloutPhase('AwaitingApproval');
      assert.equal(await hub.findWork(name, CANARY_CLUSTER), undefined);

      await createProbe(scenario);
      await scenario.waitForTarget({ state: 'Healthy', revision: null, upToDate: false });
      await scenario.waitUntil(async () =>
        assert.equal(await hub.findWork(getProbeName(name), CANARY_CLUSTER), undefined),
      );
      assert.partialDeepStrictEqual((await scenario.getSpokeModule())?.metadata, { uid, generation });
      assert.equal((await scenario.getSpokeModule())?.metadata.deletionTimestamp, undefined);
      assert.deepEqual(
        scenario.operations.map(({ action }) => action),
        ['Load', 'Load', 'Load'],
      );

      const { revision } = await scenario.getRollout();
      await hub.service.post(`/modules/${name}/rollout/approve`, { revision, wave: 'second' });
      await scenario.waitUntilHealthy();
      assert.deepEqual(scenario.loadedTags, ['v2', 'v2', 'v2']);
      assert.equal((await scenario.getSpokeModule())?.metadata.uid, uid);
    },
  },
};

/** The hub runs no KMM, so the image of `INFRA_KERNEL` is never built. */
function buildSpecWithUnbuiltImage(tag: string): SpecFields {
  const spec = buildLoaderSpec(tag, { extraKernels: { [INFRA_KERNEL]: `${tag}-infra` } });
  spec.moduleLoader!.container.kernelMappings[1]!.build = { dockerfileConfigMap: { name: 'dockerfile' } };
  return spec;
}

/** Without the agent, only a probe shows whether the spoke has the Module. */
export const COUNTS_RECOVERY_SCENARIOS: ScenarioTable = {
  'omitted-kernel': {
    title: 'a first work omits a kernel with no image only if a probe finds no Module',
    async run(scenario) {
      const { environment } = scenario;
      await scenario.applyModule(buildSpecWithUnbuiltImage('v1'));
      await scenario.waitForLoadedTags('v1', 'v1', 'v1');
      const { uid, generation } = (await scenario.getSpokeModule())!.metadata;
      await runDuringOutage(environment.workAgent, async () => {
        await environment.hub.service.stop();
        await deleteHubState(scenario);
        await scenario.applyModule(buildSpecWithUnbuiltImage('v2'));
        await environment.restartService(undefined);
      });
      await scenario.waitForTarget({ state: 'Blocked', reason: 'ImagePending', revision: null });
      await scenario.waitUntil(async () => {
        const work = await environment.hub.findWork(scenario.name, CANARY_CLUSTER);
        assert.equal(findCondition(work?.status?.conditions, 'Applied')?.status, 'True');
      });
      assert.partialDeepStrictEqual((await scenario.getSpokeModule())?.metadata, { uid, generation });

      await scenario.deployModule(buildLoaderSpec('v2'));
      assert.equal((await scenario.getSpokeModule())?.metadata.uid, uid);
    },
  },
};
