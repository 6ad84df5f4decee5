import type { Kernel } from '#contract/reports.js';
import { BACKUP_LABEL, DELIVERED_AT_ANNOTATION, MODULES, POLICIES, WINDOWS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import { getPolicyStatus } from '#fleet/rollout/policy-status.js';
import type { RolloutAction } from '#fleet/rollout/report.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS, EVENTS } from '#kube/client/resources.js';
import { buildWindow } from '#simulator/objects.js';
import { CliProcess } from '#test/cli-process.js';
import { EL9_NEXT, UBUNTU } from '#test/fleet.js';
import { createLoadedReport, HUB_TOOLS, NAMESPACE } from '#test/hub.js';
import { TestPrometheus } from '#test/prometheus.js';
import { E2eEnvironment } from '#test/rollout/e2e-environment.js';
import { ModuleClient, type ActionBody } from '#test/rollout/module-client.js';
import { applyPlacementDecision, CANARY_WAVE, CLUSTER_NAMES, MANUAL_WAVE } from '#test/rollout/spokes.js';
import { describeWithTools } from '#test/tools.js';

const AUTOMATIC_ROLLOUT = { waves: [CANARY_WAVE], soak: '0s' };
const MANUAL_ROLLOUT = { waves: [CANARY_WAVE, MANUAL_WAVE], soak: '0s' };

describeWithTools([...HUB_TOOLS, 'prometheus'], 'a rollout', () => {
  let environment: E2eEnvironment;
  const prometheus = new TestPrometheus();
  beforeAll(async () => {
    await prometheus.start();
    environment = await E2eEnvironment.start({ MODFLEET_PROMETHEUS_URL: prometheus.url });
  });
  afterAll(() => Promise.all([environment?.stop(), prometheus.stop()]));

  const runCliCommand = (...args: string[]) => new CliProcess(environment.hub.service.url, args).exitPromise;
  const runKubectl = (...args: string[]) => environment.hub.kube.runKubectl(args);

  /** Uses the command in docs/rollouts.md, and resolves when the leader has processed the request. */
  async function submitWithKubectl(module: ModuleClient, action: RolloutAction, body: Partial<ActionBody> = {}) {
    const { revision } = await environment.getRollout(module.name);
    await module.waitForPolicyStatus({ revision });
    const patch = JSON.stringify({ status: { requests: [{ action, revision, by: 'root', ...body }] } });
    await runKubectl('patch', 'modulepolicy', module.name, '--subresource=status', '--type=merge', '-p', patch);
    await environment.waitUntil(async () =>
      expect(getPolicyStatus(await environment.api.get(POLICIES, module)).requests).toBeUndefined(),
    );
  }

  test("rolls back a driver that first reports its predecessor's counts, across a kill of the service", async () => {
    const { hub } = environment;
    const module = new ModuleClient(environment, 'gpu');
    const rollout = { waves: [CANARY_WAVE], soak: '10m', progressDeadline: '1s', onFailure: 'Rollback' as const };
    const { lastGood } = await module.installStableRevision({ rollout: { ...rollout, progressDeadline: '10m' } });
    expect(await module.getWorkGenerations()).toEqual([1, 1, 1, 1]);

    environment.setAgentOffline('c1', true);
    await module.applyModule('unloadable');
    await module.waitForTags('unloadable v1 v1 v1');
    // This ensures that the Healthy state below is not that of v1, before the deadline is shortened.
    await module.waitForTarget('c1', 'Degraded/NotApplied');
    await hub.reportWorkStatus('gpu', 'c1', createLoadedReport(3));
    await module.waitForTarget('c1', 'Healthy/Available');
    await module.applyPolicy({ rollout });
    const inProgressReport = { phase: 'Progressing', waves: [{ inFlight: 1 }, { waiting: 3 }] };
    const { startedAt } = await module.waitForRollout(inProgressReport);

    await environment.restartService();
    await module.waitForRollout({ ...inProgressReport, startedAt, lastGood });
    environment.setAgentOffline('c1', false);
    await module.waitForRollout({
      phase: 'RolledBack',
      failures: [{ cluster: 'c1', message: expect.stringMatching(/not loaded/) }],
    });
    await module.waitForTags('v1 v1 v1 v1');
    expect(await module.waitForTarget('c1', 'Healthy/Available')).toMatchObject({
      upToDate: false,
      revision: lastGood,
    });
    expect(await module.getWorkGenerations()).toEqual([3, 1, 1, 1]);
    expect((await runCliCommand('rollout', 'status', 'gpu')).stdout).toMatch(/canary +RolledBack .*\n.* NotReached /);
    expect(await hub.service.get('/modules/gpu/readiness')).toMatchObject({ outcome: 'failed' });
    expect(await runKubectl('get', 'managedclustermodule', 'gpu', '-o', 'yaml')).toContain('acme:unloadable');
    await runKubectl('wait', '--for=condition=Stalled', 'modulepolicy/gpu');
    expect(await runKubectl('get', 'modulepolicy', 'gpu')).toMatch(/PHASE.*\ngpu +RolledBack/);
    await environment.waitUntil(async () => {
      const { items } = await hub.api.list(EVENTS, { fieldSelector: 'involvedObject.name=gpu' });
      expect(items).toContainEqual(expect.objectContaining({ type: 'Warning', reason: 'RolloutRolledBack' }));
    });
  });

  test('holds a fix through a freeze, an edit and a restart, then delivers the canary and each region in its own window', async () => {
    const { api, hub } = environment;
    const module = new ModuleClient(environment, 'nightly');
    const runCli = async (args: string) => (await new CliProcess(hub.service.url, args).exitPromise).stdout;
    const formatTime = (offsetMs: number) => new Date(Date.now() + offsetMs).toISOString();
    const applyWindow = (name: string, spec) =>
      api.apply(WINDOWS, buildWindow(name, { modules: [module.name], ...spec }));
    const applyRegionWindow = (name: string, windowStart: string, windowEnd: string) =>
      applyWindow(name, {
        type: 'Allow',
        clusterSelector: { matchLabels: { name } },
        from: windowStart,
        until: windowEnd,
      });
    const waitForHold = (cluster: string, expected) =>
      environment.waitUntil(async () =>
        expect(await hub.getTarget(module.name, cluster)).toMatchObject({
          state: 'Healthy',
          upToDate: false,
          waitingFor: expected,
        }),
      );
    const [yesterday, tomorrow, nextWeek] = [-1, 1, 7].map((dayCount) => formatTime(dayCount * 86_400_000));
    await module.installStableRevision({ rollout: { ...AUTOMATIC_ROLLOUT, maxConcurrency: 1 } });
    await applyWindow('freeze', { type: 'Deny', from: yesterday, until: tomorrow });
    await environment.waitUntil(async () =>
      expect(await runCli('get windows')).toMatch(/freeze +Deny +Frozen .* UTC +4 /),
    );

    await module.applyModule('v2');
    await waitForHold('c1', { reason: 'Freeze', until: tomorrow });
    await module.applyModule('fix');
    await environment.restartService();
    await waitForHold('c4', { reason: 'Freeze', until: tomorrow });
    expect(await hub.service.getMetric('modfleet_held_targets{module="nightly",reason="Freeze"}')).toBe(4);
    expect(await module.getTags()).toBe('v1 v1 v1 v1');

    for (const cluster of CLUSTER_NAMES) await applyRegionWindow(cluster, tomorrow, nextWeek);
    await applyWindow('freeze', { type: 'Deny', from: yesterday, until: formatTime(300) });
    await waitForHold('c1', { reason: 'Window', until: tomorrow });
    const tagsByOpenedCluster = {
      c1: 'fix v1 v1 v1',
      c4: 'fix v1 v1 fix',
      c2: 'fix fix v1 fix',
      c3: 'fix fix fix fix',
    };
    for (const [cluster, expectedTags] of Object.entries(tagsByOpenedCluster)) {
      const windowStart = formatTime(700);
      await applyRegionWindow(cluster, windowStart, tomorrow);
      await module.waitForTags(expectedTags);
      const { annotations } = (await module.getWork(cluster)).metadata;
      expect(Date.parse(annotations[DELIVERED_AT_ANNOTATION])).toBeGreaterThanOrEqual(Date.parse(windowStart));
      await applyRegionWindow(cluster, windowStart, formatTime(0));
    }
    const { revision } = await module.waitForRollout({ phase: 'Complete' });

    await module.applyModule('urgent');
    await module.waitForRollout({ revision: expect.not.stringMatching(revision) });
    await runCli('rollout promote nightly --cluster c3');
    await module.waitForTags('fix fix urgent fix');
    expect(await runCli('rollout history nightly')).toMatch(/promote.*c3/);
  });

  test('rolls back a revision with full counts and a bad metric, and never changes a pinned cluster', async () => {
    const { hub } = environment;
    const module = new ModuleClient(environment, 'gated');
    const analysis = [{ name: 'xid-errors', query: 'sum(xid_errors{cluster="$CLUSTER"})', max: 0.5 }];
    const rollout = { ...AUTOMATIC_ROLLOUT, analysis, progressDeadline: '10m', onFailure: 'Rollback' as const };
    const pins = [{ selector: { matchLabels: { name: 'c4' } }, reason: 'certified on v1' }];
    const { lastGood } = await module.installStableRevision({ rollout, pins });
    const pinnedWork = await module.getWork('c4');

    prometheus.exposition = 'xid_errors{cluster="c1"} 7\n';
    await module.applyModule('v2');
    await module.waitForRollout({ analysis: { measurements: [{ cluster: 'c1', outcome: 'Failed', value: 7 }] } });
    await module.waitForTarget('c1', 'Healthy/Available');
    const message = 'Metric gate xid-errors measured 7, above max 0.5';
    expect((await runCliCommand('rollout', 'status', 'gated')).stdout).toMatch(new RegExp(`c1 +Failed +${message}`));
    await module.applyPolicy({ rollout: { ...rollout, progressDeadline: '1s' }, pins });
    await module.waitForRollout({ phase: 'RolledBack', failures: [{ cluster: 'c1', message }] });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');

    // c3 has no series, so it holds the rollout until it is skipped.
    prometheus.exposition = 'xid_errors{cluster="c1"} 0\nxid_errors{cluster="c2"} 0\n';
    await module.applyPolicy({ rollout, pins });
    await module.applyModule('v3');
    await module.waitForRollout({ phase: 'Progressing', analysis: { clusters: { Passed: 2, Unknown: 1 } } });
    expect((await runCliCommand('rollout', 'skip', 'gated', '--cluster', 'c3')).stdout).toContain('skip of cluster c3');
    await module.waitForRollout({ phase: 'Complete', pinnedClusters: 1, skippedClusters: ['c3'] });
    expect(await module.getTags()).toBe('v3 v3 v3 v1');
    const { uid, generation, annotations } = pinnedWork.metadata;
    expect(await module.getWork('c4')).toMatchObject({ metadata: { uid, generation, annotations } });
    expect(await hub.getTarget('gated', 'c4')).toMatchObject({
      state: 'Healthy',
      revision: lastGood,
      upToDate: false,
      waitingFor: { reason: 'Pin', message: 'Pinned by the policy: certified on v1', until: null },
    });
  });

  test("redelivers each cluster's revision after a restore with new UIDs and no works", async () => {
    const { api, hub } = environment;
    const module = new ModuleClient(environment, 'restored');
    await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2');
    const { revision } = await module.waitForRollout({ phase: 'AwaitingApproval' });
    await module.submitAction('pause');
    await environment.waitUntil(async () => {
      const { data } = await api.get(CONFIG_MAPS, { name: 'modfleet-inventory-restored', namespace: NAMESPACE });
      expect(data.inventory).toContain(revision);
    });

    await hub.service.stop();
    await runKubectl('delete', 'manifestworks', '--all-namespaces', '--field-selector=metadata.name=restored');
    for (const resource of [CONFIG_MAPS, CONTROLLER_REVISIONS, MODULES]) {
      const { items } = await api.list(resource, resource === MODULES ? {} : { labelSelector: BACKUP_LABEL });
      for (const { metadata, ...object } of items.filter((item) => item.metadata.name.includes('restored'))) {
        await hub.deleteObject(resource, metadata);
        await api.create(resource, {
          ...object,
          metadata: { ...metadata, resourceVersion: undefined, uid: undefined },
        });
      }
    }
    await hub.startLeader();
    await module.waitForTags('v2 v1 v1 v1');
    await module.submitAction('approve', { wave: 'others' });
    await module.waitForRollout({ phase: 'Paused', waves: [{}, { phase: 'Open' }] });
    expect(await module.getWorkGenerations()).toEqual([1, 1, 1, 1]);
  });

  test.concurrent.each(['rest', 'kubectl'])('is paused, approved, undone and retried through %s', async (client) => {
    const module = new ModuleClient(environment, client);
    const submitAction = (action: RolloutAction, body?: Partial<ActionBody>) =>
      client === 'rest' ? module.submitAction(action, body) : submitWithKubectl(module, action, body);
    const { revision: revisionV1 } = await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval', waves: [{ passed: 1 }, { phase: 'AwaitingApproval' }] });
    await submitAction('pause');
    await submitAction('approve', { wave: 'others' });
    await module.waitForRollout({ phase: 'Paused', waves: [{}, { phase: 'Open', waiting: 3 }] });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    await submitAction('resume');
    await module.waitForRollout({
      phase: 'Complete',
      revisions: [{ clusters: 4 }, { outcome: 'Good', clusters: 0 }],
      availableActions: ['undo'],
      rollbackRevision: revisionV1,
    });
    await runKubectl('wait', '--for=condition=Ready', `modulepolicy/${module.name}`);

    await submitAction('undo');
    await module.waitForTags('v1 v1 v1 v1');
    await module.waitForRollout({ phase: 'RolledBack', lastGood: revisionV1, availableActions: ['retry'] });
    await module.waitForTarget('c1', 'Healthy/Available');
    await submitAction('retry');
    const { actions } = await module.waitForRollout({ phase: 'AwaitingApproval' });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
    expect(actions.map(({ action }) => action)).toEqual(['retry', 'undo', 'resume', 'approve', 'pause']);
    expect(actions[0]?.by).toMatch(client === 'kubectl' ? /^unknown \(kubectl\)$/ : /./);
    expect(await environment.api.get(POLICIES, module)).toMatchObject({ metadata: { generation: 1 } });
  });

  test.concurrent('rollout undo --to-revision returns every cluster to an earlier stable revision', async () => {
    const module = new ModuleClient(environment, 'reverted');
    const { revision: revisionV1 } = await module.installStableRevision({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'Complete', lastGoodVersion: 'v2' });
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v3');
    const { revision: revisionV3 } = await module.waitForRollout({ phase: 'AwaitingApproval', rollbackVersion: 'v2' });
    expect(await module.getTags()).toBe('v3 v2 v2 v2');

    expect(await runCliCommand('rollout', 'undo', module.name, '--to-revision', revisionV1)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`undo to ${revisionV1} (v1) recorded for revision ${revisionV3} (v3)`),
    });
    await module.waitForRollout({
      phase: 'RolledBack',
      rollbackRevision: revisionV1,
      actions: [{ action: 'undo', version: 'v3', toVersion: 'v1' }],
    });
    expect(await module.getTags()).toBe('v1 v1 v1 v1');
    expect((await runCliCommand('rollout', 'history', module.name)).rows).toContainEqual([
      `undo to ${revisionV1} (v1)`,
      `${revisionV3} (v3)`,
      expect.any(String),
      expect.any(String),
    ]);
  });

  test.concurrent('rejects an action for another revision or wave', async () => {
    const module = new ModuleClient(environment, 'ssd');
    const { revision } = await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2');
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await expect(module.submitAction('approve', { revision, wave: 'others' })).rejects.toThrow(
      new RegExp(`409.*not ${revision}`),
    );
    await expect(module.submitAction('approve', { wave: 'canary' })).rejects.toThrow(/409.*cannot be approved/);
    await submitWithKubectl(module, 'approve', { revision, wave: 'others' });
    await module.waitForPolicyStatus({ phase: 'AwaitingApproval', refusal: expect.stringContaining(revision) });
    expect(await module.getTags()).toBe('v2 v1 v1 v1');
  });

  test.concurrent.each(['rest', 'kubectl'])(
    'holds the removals of a spokeNamespace change until %s approves',
    async (client) => {
      const module = new ModuleClient(environment, `moved-${client}`);
      await module.installStableRevision({ maxRemovals: 1, rollout: { soak: '0s' } });
      await module.applyModule('v2', { spokeNamespace: 'other', driverName: `other_${client}` });
      await module.waitForRollout({ phase: 'Progressing', heldRemovals: 4 });
      expect(await module.getTags()).toBe('v1 v1 v1 v1');
      await module.waitForTarget('c4', 'Blocked/ChangeHeld');
      const body = { removals: (await module.waitForPolicyStatus({ heldRemovals: 4 })).removalsId };
      await (client === 'rest' ? module.submitAction('approve', body) : submitWithKubectl(module, 'approve', body));
      await module.waitForRollout({ phase: 'Complete', heldRemovals: 0 });
      expect(await module.getTags()).toBe('v2 v2 v2 v2');
    },
  );

  test.concurrent('delivers to the clusters in the decisions of its Placement', async () => {
    const module = new ModuleClient(environment, 'dpu');
    await module.applyPolicy({ rollout: { soak: '0s' }, placementRef: { namespace: 'default', name: 'sites' } });
    await module.applyModule('v1');
    await applyPlacementDecision(environment.api, 'sites', 1, ['c1', 'c3']);
    await module.waitForRollout({ phase: 'Complete' });
    expect(await module.getTags()).toBe('v1 - v1 -');
  });

  test.concurrent('keeps the last 10 revisions, and an older one that is in use', async () => {
    const module = new ModuleClient(environment, 'tpu');
    const { revision: revisionV1 } = await module.installStableRevision({ rollout: MANUAL_ROLLOUT });
    for (let version = 2; version <= 13; version++) {
      await module.applyModule(`v${version}`);
      await module.waitForTags(`v${version} v1 v1 v1`);
    }
    const { items } = await environment.api.list<Manifest>(CONTROLLER_REVISIONS, {
      namespace: NAMESPACE,
      labelSelector: 'modfleet.io/module=tpu',
    });
    expect(items).toHaveLength(11);
    expect(items.map(({ metadata }) => metadata.name)).toContain(`modfleet-tpu-${revisionV1}`);
  });

  test.concurrent('reports a kernel as covered only if every assigned revision maps it', async () => {
    const module = new ModuleClient(environment, 'npu');
    const waitForCoverage = (kernel: string, expected: object) =>
      environment.waitUntil(async () => {
        const { items } = await environment.hub.service.get<{ items: Kernel[] }>(`/kernels?kernel=${kernel}`);
        const { covered, uncovered } = items[0]!;
        expect([...covered, ...uncovered].find((entry) => entry.module === 'npu')).toEqual({
          module: 'npu',
          ...expected,
        });
      });
    const waitUntilUncovered = (message: string) =>
      waitForCoverage(UBUNTU, { clusters: 4, message: expect.stringContaining(message) });
    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('v1', { regexp: 'el9' });
    await module.waitForRollout({ phase: 'Complete' });
    await module.applyPolicy({ rollout: MANUAL_ROLLOUT });
    await module.applyModule('v2', { regexp: '.' });
    await module.waitForRollout({ phase: 'AwaitingApproval' });
    await waitUntilUncovered('Some clusters have a revision');
    await waitForCoverage(EL9_NEXT, { image: 'acme:v2', otherImages: ['acme:v1'] });

    await module.submitAction('undo');
    await waitUntilUncovered('No mapping');
    await waitForCoverage(EL9_NEXT, { image: 'acme:v1' });

    await module.applyPolicy({ rollout: AUTOMATIC_ROLLOUT });
    await module.applyModule('v3', { regexp: '.' });
    await waitForCoverage(UBUNTU, { image: 'acme:v3' });
    await module.applyModule('v4', { regexp: '(' });
    await waitUntilUncovered('invalid');
  });
});
