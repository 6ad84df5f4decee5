import { MODULES, WORKS } from '#fleet/model/names.js';
import { buildModule } from '#simulator/objects.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools(HUB_TOOLS, 'hubs that share a database', () => {
  let eastHub: TestHub;
  let westHub: TestHub;
  let restoredWestHub: TestHub;
  const getWestEnv = () => ({ DATABASE_URL: eastHub.databaseUrl, MODFLEET_HUB: 'west' });
  const LIST_ROUTES = ['/modules', '/clusters', '/targets', '/problems', '/kernels', '/history'];
  const listHubNames = async (hub: TestHub, path: string) =>
    [...new Set((await hub.service.get(path)).items.map((item) => item.hub))].sort();

  /** Both hubs have a module `gpu` on a cluster `edge`, which is Degraded with a different reason on each. */
  beforeAll(async () => {
    [eastHub, westHub] = await Promise.all([TestHub.start(), TestHub.start()]);
    for (const hub of [eastHub, westHub]) await Promise.all([hub.addCluster('edge'), hub.apply(buildModule('gpu'))]);
    await eastHub.startLeader({ MODFLEET_HUB: 'east', MODFLEET_SHOW_ALL_HUBS: 'true' });
    await eastHub.reportWorkStatus('gpu', 'edge', createLoadedReport(3, 3, 1));
    await eastHub.waitForTargetStatus('gpu', 'edge', 'Degraded/NodesUnavailable');
  });
  afterAll(() => Promise.all([eastHub, westHub, restoredWestHub].map((hub) => hub?.stop())));

  test('a different hub with the same name is rejected, and reads and writes nothing', async () => {
    const history = await eastHub.service.get('/history');
    const duplicateReplica = await westHub.startReplica({ ...getWestEnv(), MODFLEET_HUB: 'east' });
    await expect(duplicateReplica.get('/targets')).rejects.toThrow(/503.*another hub's|fetch failed/);
    expect(await duplicateReplica.exitPromise).toBe(1);
    expect(duplicateReplica.output.at(-1)).toMatch(
      'Another hub is writing to this database as "east": give each its own MODFLEET_HUB',
    );
    expect(await eastHub.service.get('/history')).toEqual(history);
  });

  test('objects with the same name on different hubs stay separate', async () => {
    await westHub.startLeader(getWestEnv());
    await westHub.reportWorkStatus('gpu', 'edge', createLoadedReport(5, 4));
    await westHub.waitForTargetStatus('gpu', 'edge', 'Degraded/NodesNotConfigured');
    expect((await eastHub.service.get('/targets')).items).toMatchObject([
      { hub: 'east', reason: 'NodesUnavailable' },
      { hub: 'west', reason: 'NodesNotConfigured' },
    ]);
    expect(await eastHub.service.get('/summary')).toMatchObject({
      targets: 2,
      components: { moduleLoader: { matching: 8 } },
    });
    expect(await eastHub.service.get('/targets/gpu/edge')).toMatchObject({ hub: 'east' });
    expect(await eastHub.service.get('/targets/gpu/edge?hub=west')).toMatchObject({ reason: 'NodesNotConfigured' });
    for (const path of LIST_ROUTES) {
      expect(await listHubNames(eastHub, path)).toEqual(['east', 'west']);
      expect(await listHubNames(eastHub, `${path}?hub=west`)).toEqual(['west']);
    }
  });

  test('the CLI lists all hubs, or filters by --hub', async () => {
    const getTargets = (...flags) => new CliProcess(eastHub.service.url, ['get', 'targets', ...flags]).exitPromise;
    const [allHubsResult, westHubResult] = await Promise.all([getTargets(), getTargets('--hub', 'west')]);
    expect([allHubsResult.code, westHubResult.code]).toEqual([0, 0]);
    expect(allHubsResult.stdout).toMatch(/east.*NodesUnavailable.*\n.*west.*NodesNotConfigured/);
    expect(westHubResult.stdout.match(/Nodes[A-Z]\w+/g)).toEqual(['NodesNotConfigured']);
  });

  test('other hubs are visible only with MODFLEET_SHOW_ALL_HUBS', async () => {
    for (const path of LIST_ROUTES) expect(await listHubNames(westHub, path)).toEqual(['west']);
    expect(await westHub.service.get('/summary')).toMatchObject({ targets: 1, hubs: [{ name: 'west' }] });
    for (const path of [...LIST_ROUTES, '/summary', '/targets/gpu/edge']) {
      await expect(westHub.service.get(`${path}?hub=east`)).rejects.toThrow(/^404.*MODFLEET_SHOW_ALL_HUBS/);
    }
  });

  test('only a failed hub is stale, and its history continues after a restore with new UIDs', async () => {
    const [module, work] = [await westHub.api.get(MODULES, { name: 'gpu' }), await westHub.waitForWork('gpu', 'edge')];
    const { items: history } = await westHub.service.get('/history');
    await Promise.all([westHub.kube.stop(), westHub.service.stop('SIGKILL')]);

    restoredWestHub = await TestHub.start();
    const stripIdentity = (object) => ({
      ...object,
      metadata: { ...object.metadata, uid: undefined, resourceVersion: undefined },
    });
    await restoredWestHub.addCluster('edge');
    const { metadata } = await restoredWestHub.api.create(MODULES, stripIdentity(module));
    await restoredWestHub.api.create(WORKS, stripIdentity(work));
    await restoredWestHub.reportWorkStatus('gpu', 'edge', createLoadedReport(5, 4));

    await waitUntil(
      async () => expect(await eastHub.service.get('/summary?hub=west')).toMatchObject({ stale: true, targets: 1 }),
      60_000,
    );
    expect(await eastHub.service.get('/targets?hub=east')).toMatchObject({ stale: false });
    expect(await eastHub.service.get('/summary')).toMatchObject({
      stale: true,
      hubs: [{ stale: false }, { stale: true }],
    });

    await restoredWestHub.startLeader(getWestEnv());
    expect(await eastHub.service.get('/modules/gpu?hub=west')).toMatchObject({ uid: metadata.uid, stale: false });
    expect((await restoredWestHub.service.get('/history')).items).toEqual(history);
    const adoptedWork = { metadata: { generation: 1, ownerReferences: [{ uid: metadata.uid }] }, spec: work.spec };
    await waitUntil(async () => expect(await restoredWestHub.waitForWork('gpu', 'edge')).toMatchObject(adoptedWork));
  });
});
