import { KMM_HUB_LEASE, POLICIES } from '#fleet/model/names.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { buildPolicy } from '#simulator/objects.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { KMM_HUB_KERNELS } from '#test/fleet.js';
import { buildKmmHubWork, createKmmHubTarget } from '#test/kmm-hub-works.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools(HUB_TOOLS, 'taking over from KMM-Hub', () => {
  let hub: TestHub;
  let initialVersions;

  beforeAll(async () => {
    hub = await TestHub.start();
    await Promise.all([
      hub.addCluster('spoke-1', { labels: { acme: 'true' }, kernels: KMM_HUB_KERNELS }),
      hub.kube.createNamespace('kmm'),
    ]);
    await Promise.all([
      createKmmHubTarget(hub.api, buildKmmHubWork('acme')),
      createKmmHubTarget(hub.api, buildKmmHubWork('pinned', { useDigests: true })),
    ]);
    // An expired Lease also forces observe mode, because KMM-Hub may be restarting.
    const spec = { holderIdentity: 'kmm-hub', leaseDurationSeconds: 15, renewTime: '2020-01-01T00:00:00.000000Z' };
    await hub.api.create(LEASES, { metadata: { name: KMM_HUB_LEASE, namespace: 'kmm' }, spec });
    initialVersions = await hub.getResourceVersions();
  });
  afterAll(() => hub?.stop());

  const getReasons = async (name) => (await hub.getTarget(name, 'spoke-1')).findings.map(({ reason }) => reason);

  test('observe mode reports health, lists what adoption would change, and writes nothing', async () => {
    await hub.startLeader({ MODFLEET_MODE: 'observe' });
    expect(await hub.waitForTargetStatus('acme', 'spoke-1', 'Degraded/NodesUnavailable')).toMatchObject({
      upToDate: false,
      components: { dra: { desired: 3, available: 0 } },
    });
    expect(await getReasons('acme')).not.toContain('ChangeHeld');
    const { items } = await hub.service.get('/problems?state=Blocked');
    expect(items.map(({ module, reason }) => `${module} ${reason}`).sort()).toEqual(['pinned ChangeHeld']);
    await hub.service.stop();
    expect(await hub.getResourceVersions()).toEqual(initialVersions);
  });

  test("manage mode only observes while KMM-Hub's Lease exists, and reports the takeover command", async () => {
    const service = await hub.startLeader();
    const command = `kubectl delete lease ${KMM_HUB_LEASE} -n kmm`;
    expect((await service.get('/summary')).hubs).toMatchObject([
      { mode: 'observe', notice: expect.stringContaining(command) },
    ]);
    expect(service.output.join()).toContain(command);
    expect(await hub.getResourceVersions()).toEqual(initialVersions);
  });

  test('`modfleet wait` succeeds in observe mode, and fails immediately for a module with a policy', async () => {
    const runWaitCommand = () => new CliProcess(hub.service.url, 'wait acme --for=applied --timeout 1h').exitPromise;
    expect(await runWaitCommand()).toMatchObject({ code: 0, stdout: 'acme is applied. Applied on 1 of 1 cluster\n' });
    const { metadata } = await hub.apply(buildPolicy('acme', { maxRemovals: 1 }));
    expect(await runWaitCommand()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('acme cannot be confirmed applied. modfleet only observes'),
    });
    await hub.api.delete(POLICIES, metadata, { uid: metadata.uid });
    expect((await runWaitCommand()).code).toBe(0);
  });

  test('once the Lease is deleted, a work is adopted in place with an equivalent Module', async () => {
    const originalWork = await hub.waitForWork('acme', 'spoke-1');
    await hub.deleteObject(LEASES, { name: KMM_HUB_LEASE, namespace: 'kmm' });
    const adoptedWork = await waitUntil(async () => {
      const work = await hub.waitForWork('acme', 'spoke-1');
      expect(work.metadata.annotations).toHaveProperty(['modfleet.io/revision']);
      return work;
    }, 15_000);
    expect(adoptedWork.metadata).toMatchObject({
      uid: originalWork.metadata.uid,
      generation: 2,
      finalizers: originalWork.metadata.finalizers,
    });
    expect(Date.parse(adoptedWork.metadata.annotations['modfleet.io/delivered-at'])).toBe(
      Date.parse(originalWork.metadata.creationTimestamp),
    );
    expect(parseWorkContent(adoptedWork.spec)).toMatchObject({
      manifestsHash: parseWorkContent(originalWork.spec).manifestsHash,
      images: parseWorkContent(originalWork.spec).images,
      hasFinalizerFeedback: true,
    });
    await waitUntil(async () =>
      expect((await hub.service.get('/summary')).hubs).toMatchObject([{ mode: 'manage', notice: null }]),
    );
    expect((await hub.getResourceVersions())['spoke-1/pinned']).toBe(initialVersions['spoke-1/pinned']);
  });
});
