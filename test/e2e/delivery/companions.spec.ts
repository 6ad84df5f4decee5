import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import type { ManagedClusterModule } from '#fleet/model/module.js';
import { POLICIES, WORKS } from '#fleet/model/names.js';
import type { Manifest } from '#fleet/model/object.js';
import type { ModulePolicy } from '#fleet/model/policy.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { buildWorkStatus } from '#simulator/work-status.js';
import { buildConfigMap, buildWorkload } from '#test/companions.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

const loadExample = () =>
  loadAll(readFileSync('examples/companions.yaml', 'utf8')) as [ManagedClusterModule, ModulePolicy];

describeWithTools(HUB_TOOLS, 'companions', () => {
  let hub: TestHub;
  beforeAll(async () => {
    hub = await TestHub.start();
    await Promise.all([
      hub.startLeader({ MODFLEET_WEBHOOK_CERT_DIR: hub.kube.certificates.directory, MODFLEET_WEBHOOK_PORT: '0' }),
      hub.addCluster('first', { labels: { fpga: 'true', ring: 'canary' } }),
      hub.addCluster('second', { labels: { fpga: 'true' } }),
      hub.kube.createNamespace('drivers'),
    ]);
  });
  afterAll(() => hub?.stop());

  const getCompanions = async (cluster: string, module = 'fpga') =>
    (await hub.waitForWork(module, cluster)).spec.workload.manifests
      .slice(1)
      .filter(({ kind }) => kind !== 'ModuleImagesConfig');
  const getSeatCount = async (cluster: string) => (await getCompanions(cluster))[0].data.SEATS;

  test('are delivered in the work, in the namespace of the Module, and apply on a real API server', async () => {
    for (const object of loadExample()) await hub.apply(object);
    const items = await getCompanions('first');
    const listJson = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await hub.kube.runKubectl(['create', '--filename=-'], listJson);
    expect(await hub.kube.runKubectl(['get', 'configmap,service,statefulset', '-n', 'drivers', '-o', 'name'])).toBe(
      'configmap/fpga-licences\nservice/fpga-licences\nstatefulset.apps/fpga-licences\n',
    );
  });

  /** Reads each JSON path of the work's feedback rules from the real StatefulSet, as the work agent does. */
  async function reportStatefulSet(status: object): Promise<void> {
    const work = await hub.waitForWork('fpga', 'first');
    const { resourceIdentifier: id, feedbackRules } = work.spec.manifestConfigs[1];
    await hub.api.patch(
      { group: id.group, version: 'v1', plural: id.resource },
      id,
      { status },
      { subresource: 'status' },
    );
    const paths = feedbackRules.flatMap(({ jsonPaths }) => jsonPaths);
    const template = paths.map(({ path }) => `{${path}}`).join();
    const output = await hub.kube.runKubectl([
      'get',
      id.resource,
      id.name,
      '-n',
      id.namespace,
      `-o=jsonpath=${template}`,
    ]);
    const values = output
      .split(',')
      .flatMap((text, index) =>
        text ? { name: paths[index].name, fieldValue: { type: 'Integer', integer: +text } } : [],
      );
    const workStatus = buildWorkStatus(work, createLoadedReport(2));
    workStatus.resourceStatus.manifests[3].statusFeedback = { values };
    await hub.api.patch(WORKS, work.metadata, { status: workStatus }, { subresource: 'status' });
  }

  test('unready replicas are a finding of the target', async () => {
    await reportStatefulSet({ observedGeneration: 1, replicas: 1, updatedReplicas: 1 });
    const { message } = await hub.waitForTargetStatus('fpga', 'first', 'Degraded/CompanionUnready');
    expect(message).toBe('StatefulSet/fpga-licences has 0 of 1 pod available');
    await reportStatefulSet({ readyReplicas: 1, availableReplicas: 1 });
    await hub.waitForTargetStatus('fpga', 'first', 'Healthy/Available');
  });

  test("a failed apply is a finding of the target, with the spoke's error message", async () => {
    const work = await hub.waitForWork('fpga', 'second');
    const status = buildWorkStatus(work, createLoadedReport(2));
    const message = 'Failed to apply manifest: statefulsets.apps "fpga-licences" is forbidden';
    status.conditions[0].status = 'False';
    Object.assign(status.resourceStatus.manifests[3].conditions[0], { status: 'False', message });
    await hub.api.patch(WORKS, work.metadata, { status }, { subresource: 'status' });
    expect(await hub.waitForTargetStatus('fpga', 'second', 'Failed/ApplyFailed')).toMatchObject({ message });
    await hub.reportWorkStatus('fpga', 'second', createLoadedReport(2));
    await hub.waitForTargetStatus('fpga', 'second', 'Healthy/Available');
  });

  test('a change creates a revision, whose rollout waits for the companion pods', async () => {
    const { revision } = await hub.getTarget('fpga', 'first');
    const [, policy] = loadExample();
    policy.spec.companions[0].data.SEATS = '32';
    policy.spec.rollout = { soak: '0s', waves: [{ name: 'canary', selector: { matchLabels: { ring: 'canary' } } }] };
    await hub.apply(policy);
    await waitUntil(async () => expect(await getSeatCount('first')).toBe('32'));
    await hub.reportWorkStatus('fpga', 'first', { ...createLoadedReport(2), unavailableCompanionPodCount: 1 });
    expect((await hub.waitForTargetStatus('fpga', 'first', 'Degraded/CompanionUnready')).revision).not.toBe(revision);
    await waitUntil(async () =>
      expect((await hub.service.get('/modules/fpga/rollout')).message).toContain(
        'StatefulSet/fpga-licences has 0 of 1',
      ),
    );
    expect(await getSeatCount('second')).toBe('16');
    await hub.reportWorkStatus('fpga', 'first', createLoadedReport(2));
    await waitUntil(async () => expect(await getSeatCount('second')).toBe('32'));
  });

  test('a work just under the size limit is delivered, and an edit above it leaves the work unchanged', async () => {
    const buildPolicyOfSize = (sizeKiB: number) =>
      buildPolicy('big', { companions: [buildConfigMap({ a: 'x'.repeat(sizeKiB * 1024) })] });
    await hub.apply(buildPolicyOfSize(490));
    await hub.apply(buildModule('big', { annotations: { 'modfleet.io/policy': 'required' } }));
    const work = await hub.reportWorkStatus('big', 'first', createLoadedReport(2));
    await hub.apply(buildPolicyOfSize(500));
    expect((await hub.waitForTargetStatus('big', 'first', 'Blocked/InvalidSpec')).message).toContain(
      'OCM allows 500 KB',
    );
    expect((await hub.waitForWork('big', 'first')).spec).toEqual(work.spec);
  });

  describe('in the webhook', () => {
    const applyDryRun = (policy: ModulePolicy) =>
      hub.kube.runKubectl(
        ['apply', '--server-side', '--force-conflicts', '--dry-run=server', '-f-'],
        JSON.stringify(policy),
      );
    const applyCompanionDryRun = (companion: Manifest) =>
      applyDryRun(buildPolicy('other', { companions: [companion] }));

    beforeAll(async () => {
      const webhook = {
        name: 'validate.modfleet.io',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        rules: [{ apiGroups: [POLICIES.group], apiVersions: ['*'], resources: [POLICIES.plural], operations: ['*'] }],
        clientConfig: {
          url: `https://127.0.0.1:${hub.service.webhookPort}/admission/validate`,
          caBundle: btoa(hub.kube.certificates.ca),
        },
      };
      await hub.api.create(
        { group: 'admissionregistration.k8s.io', version: 'v1', plural: 'validatingwebhookconfigurations' },
        { metadata: { name: 'modfleet' }, webhooks: [webhook] },
      );
      await waitUntil(() =>
        expect(applyCompanionDryRun(buildWorkload('StatefulSet', { replicas: -1 }))).rejects.toThrow('replicas'),
      );
    });

    test('a StatefulSet may be scaled, but its claim templates cannot change', async () => {
      const [, policy] = loadExample();
      const { spec } = policy.spec.companions[2];
      spec.replicas = 3;
      await applyDryRun(policy);
      spec.volumeClaimTemplates[0].spec.resources.requests.storage = '2Gi';
      await expect(applyDryRun(policy)).rejects.toThrow(
        'volumeClaimTemplates: is immutable in an existing StatefulSet',
      );
    });

    test.each([
      ['is not an allowed kind', { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' } }],
      ['hostPath', buildWorkload('DaemonSet', {}, { volumes: [{ name: 'etc', hostPath: { path: '/var/../etc' } }] })],
      ['OCM allows 500 KB', buildConfigMap({ a: 'x'.repeat(500 * 1024) })],
    ])('rejects with "%s"', (cause, companion) => expect(applyCompanionDryRun(companion)).rejects.toThrow(cause));
  });
});
