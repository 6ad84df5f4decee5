import { MODULES, REVISION_ANNOTATION } from '#fleet/model/names.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { buildModule } from '#simulator/objects.js';
import { HUB_TOOLS, createLoadedReport, NAMESPACE, TestHub } from '#test/hub.js';
import { runSql } from '#test/postgres.js';
import type { Service } from '#test/service.js';
import { logElapsedTime } from '#test/staleness.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

const LEASE_REF = { name: 'modfleet', namespace: NAMESPACE };

describeWithTools(HUB_TOOLS, 'replica faults', () => {
  let hub: TestHub;
  let leader: Service;
  let standby: Service;
  let editCount = 0;

  beforeAll(async () => {
    hub = await TestHub.start();
    await hub.addCluster('edge', { labels: { ring: 'a' } });
    const replicas = await Promise.all([hub.startReplica(), hub.startReplica()]);
    await Promise.all(replicas.map((replica) => replica.waitUntilFresh()));
    [leader, standby] = (await replicas[0].getMetric('modfleet_leader')) ? replicas : replicas.toReversed();
  });
  afterAll(() => hub?.stop());

  const editModule = () => hub.apply(buildModule('gpu', { selector: { ring: 'a' }, image: `acme:v${++editCount}` }));
  const getLeaseHolder = async () => (await hub.api.get(LEASES, LEASE_REF)).spec.holderIdentity;

  /** Kills the leader, and sets `leaseDurationSeconds` to 1. The test of a suspended leader covers the full duration. */
  async function killLeader(): Promise<void> {
    await leader.stop('SIGKILL');
    await hub.api.patch(LEASES, LEASE_REF, { spec: { leaseDurationSeconds: 1 } });
  }

  /** Compares the revision too, because the previous leader's row has the same state. */
  async function waitUntilHealthy(replica: Service): Promise<void> {
    const revision = (await hub.waitForWork('gpu', 'edge')).metadata.annotations[REVISION_ANNOTATION];
    const expected = { state: 'Healthy', revision, upToDate: true };
    await waitUntil(async () => expect(await replica.get('/targets/gpu/edge')).toMatchObject(expected));
  }

  async function expectFailover(fault: string, faultTime: number): Promise<void> {
    await editModule();
    await hub.waitForWorkImage('gpu', 'edge', `acme:v${editCount}`);
    logElapsedTime(`${fault}: delivered`, faultTime);
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3));
    await waitUntilHealthy(standby);
    expect(await standby.getMetric('modfleet_leader')).toBe(1);
  }

  test('two replicas that start concurrently apply each migration once', async () => {
    const rows = await runSql(hub.databaseUrl, 'SELECT count(*)::int FROM _prisma_migrations GROUP BY migration_name');
    expect(new Set(rows.map(({ count }) => count))).toEqual(new Set([1]));
  });

  test('only the leader writes, and the standby is ready and serves REST and events', async () => {
    const eventStream = await fetch(`${standby.url}/api/v1/events`);
    await editModule();
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3));
    await Promise.all([waitUntilHealthy(leader), waitUntilHealthy(standby)]);
    let eventText = '';
    for await (const chunk of eventStream.body) if ((eventText += Buffer.from(chunk)).includes('"Healthy"')) break;

    expect(eventText).toContain('"cluster":"edge"');
    await waitUntil(async () => expect((await fetch(`${standby.url}/readyz`)).status).toBe(200));
    expect(await leader.getMetric('modfleet_writes_total')).toBe(1);
    expect(await standby.getMetric('modfleet_writes_total')).toBe(0);
    expect(await standby.getMetric('modfleet_leader')).toBe(0);
  });

  test('a graceful shutdown releases the Lease', async () => {
    const previousHolder = await getLeaseHolder();
    const stoppedAt = Date.now();
    expect(await leader.stop()).toBe(0);
    expect(await getLeaseHolder()).not.toBe(previousHolder);
    await expectFailover('graceful shutdown', stoppedAt);
    [leader, standby] = [standby, await hub.startReplica()];
  });

  test('the standby acquires the Lease of a killed leader', async () => {
    await killLeader();
    await expectFailover('SIGKILL with a 1 s Lease', Date.now());
    [leader, standby] = [standby, await hub.startReplica()];
  });

  test('a suspended leader that resumes after a failover writes to neither the hub nor the database', async () => {
    const writeCount = await leader.getMetric('modfleet_writes_total');
    const suspendedAt = Date.now();
    leader.sendSignal('SIGSTOP');
    // These watch events stay in the suspended leader's socket buffers, and each would cause a write.
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3, 3, 0));
    await hub.apply(buildModule('gpu', { selector: { ring: 'none' } }));
    await editModule();
    await expectFailover('SIGSTOP', suspendedAt);
    await waitUntil(async () =>
      expect(await hub.api.get(MODULES, { name: 'gpu' })).toHaveProperty('status.numberApplied', 1),
    );
    const takeSnapshot = () =>
      Promise.all([hub.getResourceVersions(), runSql(hub.databaseUrl, 'TABLE targets'), standby.get('/history')]);
    const snapshot = await takeSnapshot();

    leader.sendSignal('SIGCONT');
    await leader.waitUntilFresh(Date.now());
    expect(await takeSnapshot()).toEqual(snapshot);
    expect(await leader.getMetric('modfleet_writes_total')).toBe(writeCount);
    expect(await leader.getMetric('modfleet_leader')).toBe(0);
    [leader, standby] = [standby, leader];
  });

  test('with no standby, a killed leader acquires the Lease again after a restart', async () => {
    await standby.stop();
    await killLeader();
    const killedAt = Date.now();
    standby = await hub.startReplica();
    await expectFailover('SIGKILL and restart with a 1 s Lease', killedAt);
    [leader, standby] = [standby, await hub.startReplica()];
  });

  test('responses become stale when no replica can acquire the Lease', async () => {
    await hub.kube.runKubectl(['delete', 'rolebinding/modfleet', `--namespace=${NAMESPACE}`]);
    await leader.stop('SIGKILL');
    const killedAt = Date.now();
    await waitUntil(async () => expect((await standby.get('/summary')).stale).toBe(true), 40_000);
    logElapsedTime('no leader: stale', killedAt);
    expect(await standby.get('/targets/gpu/edge')).toMatchObject({ state: 'Healthy', stale: true });
    expect(await standby.getMetric('modfleet_stale')).toBe(1);
  });
});
