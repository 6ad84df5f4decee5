import { BACKUP_LABEL, MODULE_LABEL, POLICIES, WORKS } from '#fleet/model/names.js';
import { CONFIG_MAPS, CONTROLLER_REVISIONS } from '#kube/client/resources.js';
import { parseWorkContent } from '#fleet/plan/work-content.js';
import { CliProcess } from '#test/cli-process.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { describeWithTools } from '#test/tools.js';
import { readV1Fixture, readV1Objects, restoreV1Hub } from '#test/v1-fixtures.js';
import { waitUntil } from '#test/wait-until.js';

/** Applies the changelog's upgrade steps to a value of the release. */
function applyUpgradeSteps(_key, value) {
  if (value?.actions?.[0]?.action === 'undo') value.revisions[0].outcome = 'Undone';
  // `upToDate` needs evidence, which a target with unavailable nodes lacks. Every Degraded target here has some.
  if (value?.state === 'Degraded' && 'upToDate' in value)
    value.upToDate = value.states ? value.upToDate - value.states.Degraded : false;
  return value;
}

const REST_RESPONSES = JSON.parse(readV1Fixture('rest.json'), applyUpgradeSteps);
const CLI_OUTPUTS = JSON.parse(readV1Fixture('cli.json'), applyUpgradeSteps);

/** Fields whose text may change between releases, or with the clock. */
const VARIABLE_FIELDS = new Set(['message', 'summary', 'remedy', 'observedAt']);

function maskVariableFields(value) {
  if (Array.isArray(value)) return value.map(maskVariableFields);
  if (value === null || typeof value !== 'object') return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [
      key,
      VARIABLE_FIELDS.has(key) && typeof field === 'string' ? expect.any(String) : maskVariableFields(field),
    ]),
  );
}

describeWithTools(HUB_TOOLS, 'an upgrade from format version 1', () => {
  let hub: TestHub;
  let restoredDeliveries;

  const listWorks = async () => (await hub.api.list(WORKS, { labelSelector: MODULE_LABEL })).items;
  const getDeliveries = async () =>
    (await listWorks()).map(({ metadata: { namespace, name, uid, annotations }, spec }) => {
      const { module, companions } = parseWorkContent(spec);
      const [revision, deliveredAt, baseline] = ['revision', 'delivered-at', 'baseline'].map(
        (key) => annotations[`modfleet.io/${key}`],
      );
      return { namespace, name, uid, module, companions, revision, deliveredAt, baseline };
    });

  const getImageTags = (module) =>
    Promise.all(
      ['c1', 'c2', 'c3'].map(
        async (cluster) => Object.values(await hub.getWorkImages(module, cluster))[0].split(':')[1],
      ),
    );

  beforeAll(async () => {
    hub = await TestHub.start();
    await restoreV1Hub(hub);
    restoredDeliveries = await getDeliveries();
    await hub.startLeader({ MODFLEET_HISTORY_RETENTION: '36500d' });
  });
  afterAll(() => hub?.stop());

  test.each(Object.keys(REST_RESPONSES))('GET %s returns the fields and values of the release', (path) =>
    waitUntil(async () => expect(await hub.service.get(path)).toMatchObject(maskVariableFields(REST_RESPONSES[path]))),
  );

  test.each(Object.keys(CLI_OUTPUTS))('modfleet %s prints the JSON of the release', async (command) => {
    const { stdout } = await new CliProcess(hub.service.url, `${command} -o json`).exitPromise;
    expect(JSON.parse(stdout)).toMatchObject(maskVariableFields(CLI_OUTPUTS[command]));
  });

  test('keeps the history, messages included, and adds no transition', async () => {
    const path = '/history?limit=1000';
    expect(await hub.service.get(path)).toMatchObject(REST_RESPONSES[path]);
  });

  test('finds a target by its image from the upgrade on, and lists the stored revisions', async () => {
    const path = '/targets?image=awaiting:v2';
    const { total } = await hub.service.get(path);
    expect(total).toBeGreaterThan(0);
    expect(await hub.service.get(`${path}&at=${new Date().toISOString()}`)).toMatchObject({ total });
    expect((await hub.service.get('/modules/awaiting/revisions')).items).toContainEqual(
      expect.objectContaining({ version: expect.stringContaining('v1'), author: null }),
    );
  });

  test('exports every metric of the release, and the same value for each series of a module', async () => {
    const lines = (await (await fetch(`${hub.service.url}/metrics`)).text()).split('\n');
    const expectedLines = readV1Fixture('metrics.txt')
      .split('\n')
      .filter((line) => line.startsWith('# TYPE') || line.includes('module="'));
    expect(expectedLines.filter((line) => !lines.includes(line))).toEqual([]);
  });

  test('adds feedback rules to the works, and changes neither what they deliver nor any state', async () => {
    expect(restoredDeliveries).toHaveLength(readV1Objects().filter(({ kind }) => kind === WORKS.kind).length);
    await waitUntil(async () => {
      const contents = (await listWorks())
        .filter(({ metadata }) => metadata.name === 'awaiting')
        .map(({ spec }) => parseWorkContent(spec));
      expect(contents.filter(({ imageConfig }) => imageConfig)).toHaveLength(6);
    });
    expect(await getDeliveries()).toEqual(restoredDeliveries);
    const path = '/history?limit=1000';
    expect(await hub.service.get(path)).toMatchObject(REST_RESPONSES[path]);
  });

  test('labels the stored state for backups, and removes its owner under OwnerReferencesPermissionEnforcement', () =>
    waitUntil(async () => {
      for (const resource of [CONFIG_MAPS, CONTROLLER_REVISIONS]) {
        const { items } = await hub.api.list(resource, {
          labelSelector: 'modfleet.io/module,modfleet.io/module!=deleted',
        });
        const states = items.map(({ metadata }) => `${BACKUP_LABEL in metadata.labels} ${metadata.ownerReferences}`);
        expect(new Set(states)).toEqual(new Set(['true undefined']));
      }
    }));

  test('continues a rollout that awaits approval', async () => {
    const { revision } = REST_RESPONSES['/modules/awaiting/rollout'];
    await hub.service.post('/modules/awaiting/rollout/approve', { revision, wave: 'others' });
    await waitUntil(async () => expect(await getImageTags('awaiting')).toEqual(['v2', 'v2', 'v2']));
  });

  test('continues a rollout whose canary is soaking, and does not deliver to the canary again', async () => {
    const getCanaryDelivery = (deliveries) =>
      deliveries.find(({ name, namespace }) => name === 'soaking' && namespace === 'c1');
    expect(await getImageTags('soaking')).toEqual(['v2', 'v1', 'v1']);
    await hub.api.patch(POLICIES, { name: 'soaking' }, { spec: { rollout: { soak: '0s' } } });
    await waitUntil(async () => expect(await getImageTags('soaking')).toEqual(['v2', 'v2', 'v2']));
    expect(getCanaryDelivery(await getDeliveries())).toEqual(getCanaryDelivery(restoredDeliveries));
  });

  test('rolls back to a revision that the release stored', async () => {
    expect(await getImageTags('paused')).toEqual(['v2', 'v2', 'v1']);
    const { revision } = REST_RESPONSES['/modules/paused/rollout'];
    await hub.service.post('/modules/paused/rollout/undo', { revision });
    await waitUntil(async () => expect(await getImageTags('paused')).toEqual(['v1', 'v1', 'v1']));
  });
});
