import { randomBytes } from 'node:crypto';
import { formatImageClusterCount } from '#contract/inventory-text.js';
import { SeededRandom } from '#simulator/random.js';
import { ConnectionPool } from '#store/database/connection-pool.js';
import { pruneInventory } from '#store/pruning/inventory-pruning.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { listAllItems, openLeaderStore, waitUntilRecorded, type TestStore } from '#test/stores.js';
import { url, useDatabasePerTest } from '#test/test-database.js';

useDatabasePerTest();

const NODE_NAMES = ['n1', 'n2', 'n3'];
const OFFLINE_FINDINGS = [createFinding('Unreachable', 'ClusterUnavailable')];

/** The fields of a target whose nodes run `nodeImages`, in the order of `NODE_NAMES`. */
function buildEvidence(appliedRevision: string, nodeImages: string[]) {
  const namesByImage = Map.groupBy(NODE_NAMES.slice(0, nodeImages.length), (_, index) => nodeImages[index]);
  const nodeGroups = [...namesByImage].map(([image, names]) => ({
    state: 'Loaded',
    image,
    count: names.length,
    names,
  }));
  const images = nodeGroups.map(({ image, count }) => ({ component: 'moduleLoader', image, nodes: count }));
  return { evidence: 'Nodes', appliedRevision, images, nodeGroups };
}

async function getLastWriteTime(store: TestStore): Promise<Date> {
  await waitUntilRecorded(store);
  return (await runSql(url, 'SELECT written_at FROM hubs'))[0].written_at;
}

/** The expected inventory of `fleet`, computed with no shared code. */
function computeInventory(fleet: ObservedFleet) {
  const targets = [...fleet.targets.values()];
  const imageUsages = targets.flatMap((target) => target.images.map((imageUsage) => ({ ...target, ...imageUsage })));
  const groups = Map.groupBy(
    imageUsages,
    ({ module, image, appliedRevision }) => `${module} ${image} ${appliedRevision}`,
  );
  const listKeys = (isMatch) =>
    targets
      .filter(isMatch)
      .map(({ module, cluster }) => `${module}/${cluster}`)
      .sort();
  return {
    images: [...groups]
      .map(([key, groupUsages]) => {
        const nodeCount = groupUsages.reduce((sum, { nodes }) => sum + nodes, 0);
        return `${key} ${groupUsages.length} ${groupUsages.filter(({ state }) => state === 'Unreachable').length} ${nodeCount}`;
      })
      .sort(),
    byImage: listKeys(({ images }) => images.some(({ image }) => image === 'acme:v1')),
    byRevision: listKeys(({ appliedRevision }) => appliedRevision === 'r2'),
    nodes: targets
      .flatMap(({ module, cluster, nodeGroups }) =>
        nodeGroups.filter(({ image }) => image === 'acme:v1').map(({ names }) => `${module}/${cluster} ${names}`),
      )
      .sort(),
  };
}

async function queryInventory({ repository }: TestStore, at?: Date) {
  const listRows = (method: string, query = {}) =>
    listAllItems((cursor) => repository[method]({ limit: 4, at, cursor, ...query }));
  const toKey = ({ module, cluster }) => `${module}/${cluster}`;
  return {
    images: (await listRows('listImages')).map((row) =>
      [row.module, row.image, row.revision, row.clusters, row.unreachableClusters, row.nodes].join(' '),
    ),
    byImage: (await listRows('listTargets', { image: 'ME:V1' })).map(toKey),
    byRevision: (await listRows('listTargets', { revision: 'r2' })).map(toKey),
    nodes: (await listRows('listImageNodes', { image: ':v1' })).flatMap((row) =>
      row.images.map(({ nodeNames }) => `${toKey(row)} ${nodeNames}`),
    ),
  };
}

test('the inventory equals a recount, now and at every earlier time, across restarts and pruning', async () => {
  const random = new SeededRandom(17);
  const pickItem = <T>(values: T[]): T => values[Math.floor(random.nextFloat() * values.length)];
  const fleet = new ObservedFleet();
  let store = await openLeaderStore(url, fleet);
  const snapshots = [];
  for (let stepIndex = 0; stepIndex < 16; stepIndex++) {
    for (let editIndex = 0; editIndex < 5; editIndex++) {
      const [module, cluster] = [pickItem(['gpu', 'nic']), pickItem(['c1', 'c2', 'c3', 'c4'])];
      const nodeImages = Array.from({ length: pickItem([0, 2, 3, 3]) }, () => pickItem(['acme:v1', 'acme:v2']));
      if (random.nextFloat() < 0.15) fleet.deleteEntry('targets', `${module}/${cluster}`);
      else
        fleet.setTarget(
          module,
          cluster,
          pickItem([[], [], OFFLINE_FINDINGS]),
          buildEvidence(pickItem(['r1', 'r2']), nodeImages),
        );
    }
    if (stepIndex % 6 === 5) store = await store.close().then(() => openLeaderStore(url, fleet));
    snapshots.push({ at: await getLastWriteTime(store), expected: computeInventory(fleet) });
  }
  expect(await queryInventory(store)).toEqual(computeInventory(fleet));
  for (const { at, expected } of snapshots) expect(await queryInventory(store, at)).toEqual(expected);

  const countRows = async () =>
    (
      await runSql(
        url,
        'SELECT (SELECT count(*)::int FROM past_images) AS images, (SELECT count(*)::int FROM past_nodes) AS nodes',
      )
    )[0];
  const initialCounts = await countRows();
  const pool = new ConnectionPool(url, { maxConnections: 1, statementTimeoutMs: 10_000 });
  await pruneInventory(pool, 'local', snapshots[10].at).finally(() => pool.close());
  for (const { at, expected } of snapshots.slice(10)) expect(await queryInventory(store, at)).toEqual(expected);
  const counts = await countRows();
  expect([counts.images < initialCounts.images, counts.nodes < initialCounts.nodes]).toEqual([true, true]);
});

test('at= filters by image and revision when the names are too large for an index entry', async () => {
  const longImages = Array.from({ length: 3 }, () => `ACME/${randomBytes(600).toString('hex')}`);
  const fleet = new ObservedFleet().setTarget('gpu', 'c1', [], buildEvidence('r1', longImages));
  const store = await openLeaderStore(url, fleet.setTarget('gpu', 'c2', [], buildEvidence('r2', ['acme:v2'])));
  const at = await getLastWriteTime(store);
  fleet.setTarget('gpu', 'c1', [], buildEvidence('r2', ['acme:v2']));
  await waitUntilRecorded(store);
  const listClusters = async (query) =>
    (await store.repository.listTargets({ limit: 10, at, ...query })).items.map(({ cluster }) => cluster);
  for (const query of [{ image: longImages[2].slice(0, 20) }, { revision: 'r1' }])
    expect(await listClusters(query)).toEqual(['c1']);
  for (const query of [{ image: 'acme:v2' }, { revision: 'r2' }]) expect(await listClusters(query)).toEqual(['c2']);
});

test('an offline cluster stays on the image and revision that it applied, even after a restart', async () => {
  const images = [{ component: 'moduleLoader', image: 'acme:v1' }];
  const fleet = new ObservedFleet().setTarget('gpu', 'c1', [], { images });
  await (await openLeaderStore(url, fleet)).close();
  fleet.setTarget('gpu', 'c1', OFFLINE_FINDINGS, { revision: 'r2', applied: false, appliedRevision: null });
  const { repository } = await openLeaderStore(url, fleet);
  expect((await repository.listImages({ limit: 10 })).items).toMatchObject([
    { image: 'acme:v1', revision: 'r1', clusters: 1, unreachableClusters: 1, nodes: 0, unreportedClusters: 1 },
  ]);
  expect((await repository.listTargets({ limit: 10, revision: 'r2' })).total).toBe(0);
});

test('an image that nodes may not run is marked as unconfirmed', async () => {
  const image = { component: 'moduleLoader', image: 'acme:v1' };
  const fleet = new ObservedFleet()
    .setTarget('gpu', 'c1', [], { images: [{ ...image, unconfirmed: true }] })
    .setTarget('gpu', 'c2', [], { images: [image] });
  const { repository } = await openLeaderStore(url, fleet);
  const { items } = await repository.listImages({ limit: 10 });
  expect(items.map((item) => formatImageClusterCount(item))).toEqual(['2 (1 unconfirmed)']);
  const targets = await repository.listTargets({ limit: 10, image: 'acme:v1' });
  expect(targets.items.map(({ images }) => images[0].unconfirmed)).toEqual([true, undefined]);
});

test('the node inventory lists an unconfirmed image beside the reported ones, now and earlier', async () => {
  const evidence = buildEvidence('r2', ['acme:v1']);
  const images = [...evidence.images, { component: 'moduleLoader', image: 'acme:v2', unconfirmed: true }];
  const store = await openLeaderStore(url, new ObservedFleet().setTarget('gpu', 'c1', [], { ...evidence, images }));
  for (const at of [undefined, await getLastWriteTime(store)]) {
    const { items } = await store.repository.listImageNodes({ limit: 10, at });
    expect(items[0].images).toMatchObject([
      { image: 'acme:v1', nodeNames: ['n1'] },
      { image: 'acme:v2', nodeNames: [], unconfirmed: true },
    ]);
  }
});

test('a new image on a healthy target is a transition, and a change of node state stores no node names', async () => {
  const fleet = new ObservedFleet().setTarget('gpu', 'c1', [], buildEvidence('r1', ['acme:v1']));
  const store = await openLeaderStore(url, fleet);
  const evidence = buildEvidence('r1', ['acme:v2']);
  for (const state of ['Loaded', 'NotReady']) {
    fleet.setTarget('gpu', 'c1', [], { ...evidence, nodeGroups: [{ ...evidence.nodeGroups[0], state }] });
    await waitUntilRecorded(store);
  }
  expect((await store.repository.listTransitions({ limit: 10 })).items).toMatchObject([
    { addedImages: ['acme:v2'], removedImages: ['acme:v1'] },
    { addedImages: ['acme:v1'], removedImages: [] },
  ]);
  expect(await runSql(url, 'SELECT FROM past_nodes')).toHaveLength(2);
});

test('a time before an upgraded hub recorded images is rejected instead of returning an empty list', async () => {
  const store = await openLeaderStore(url, new ObservedFleet().setTarget('gpu', 'c1'));
  const query = { limit: 10, at: await getLastWriteTime(store) };
  await runSql(url, `UPDATE hubs SET images_from = now() + interval '1 s'`);
  for (const method of ['listImages', 'listImageNodes'])
    await expect(store.repository[method](query)).rejects.toThrow('Images are recorded from');
  await expect(store.repository.listTargets({ ...query, image: 'acme' })).rejects.toThrow('Images are recorded from');
  expect((await store.repository.listTargets(query)).total).toBe(1);
});
