import { readFile } from 'node:fs/promises';
import { MODULES, POLICIES, REVISION_ANNOTATION } from '#fleet/model/names.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import {
  launchBrowser,
  openTab,
  resetTab,
  expectRows,
  expectText,
  expectTexts,
  getCardSelector,
  signIn,
  visitPage,
} from '#test/browser.js';
import { CliProcess } from '#test/cli-process.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, TestHub } from '#test/hub.js';
import { createFinding, ObservedFleet } from '#test/observed-fleet.js';
import { runSql } from '#test/postgres.js';
import { closeStores, openLeaderStore, waitUntilRecorded } from '#test/stores.js';
import { describeWithTools } from '#test/tools.js';

const READ_RULE = { apiGroups: [MODULES.group], resources: [MODULES.plural], verbs: ['list'] };
const OPERATE_RULE = { apiGroups: [POLICIES.group], resources: [POLICIES.plural], verbs: ['operate'] };
const SETTINGS = { MODFLEET_AUTH: 'kubernetes', MODFLEET_SHOW_ALL_HUBS: 'true' };

describeWithTools([...HUB_TOOLS, 'chromium-headless-shell'], 'the dashboard on a real hub', () => {
  let hub: TestHub, browser, page, browserErrors;
  const tokens: Record<string, string> = {};

  beforeAll(async () => {
    [hub, browser] = await Promise.all([TestHub.start(), launchBrowser()]);
    for (const [name, rules] of Object.entries({
      viewer: [READ_RULE],
      'on-call': [READ_RULE, OPERATE_RULE],
      unprivileged: [],
    })) {
      tokens[name] = await hub.kube.createServiceAccountToken(name);
      await hub.kube.grantRules(name, rules);
    }
    await hub.startReplica(SETTINGS);
    ({ page, browserErrors } = await openTab(browser, hub.service.url));
  });
  afterAll(() => Promise.all([browser?.close(), hub?.stop()]));
  beforeEach(() => resetTab({ page, browserErrors }));

  async function signInAs(user, path = '/') {
    await page.goto(path);
    await signIn(page, tokens[user]);
    await expectText(page, 'Live', '.connection-status');
    // The browser logs the 401 that opened the sign-in page.
    browserErrors.length = 0;
  }
  const createModule = (name, annotations?) => buildModule(name, { selector: { test: name }, annotations });
  async function deliverModule(name) {
    await hub.addCluster(name, { labels: { test: name } });
    await hub.apply(createModule(name));
  }
  const getButton = (name) => page.getByRole('button', { name, exact: true });
  const getColor = (selector) =>
    page
      .locator(selector)
      .first()
      .evaluate((element) => getComputedStyle(element).color);
  const isGreen = async (scope) => (await getColor(`${scope} .state-icon[data-tone=Healthy]`)) === 'rgb(31, 157, 107)';
  const confirmAction = (name) => page.getByRole('dialog').getByRole('button', { name }).click();

  test('an empty hub shows the empty states', async () => {
    await signInAs('viewer');
    await expectText(page, /No problems.*There is no module yet/);
    await visitPage(page, '/map');
    await expectText(page, 'No cluster has joined the hub yet');
    await visitPage(page, '/modules/gpu');
    await expectText(page, 'No module is named "gpu"');
  });

  test('sign-in opens the requested page; the token survives a reload and is deleted at sign-out', async () => {
    await page.goto('/kernels?kernel=6.1.0');
    await signIn(page, 'no-token');
    await expectText(page, 'The hub does not accept this token');
    await signIn(page, tokens.unprivileged);
    await expectText(page, 'User "system:serviceaccount:default:unprivileged" may not list');
    await signIn(page, tokens.viewer);
    await expectText(page, '6.1.0', 'tbody');

    await page.reload();
    await expectText(page, '6.1.0', 'tbody');
    expect(page.url()).toBe(`${hub.service.url}/kernels?kernel=6.1.0`);
    expect(JSON.stringify(await page.context().storageState())).not.toContain(tokens.viewer);

    await getButton('Sign out').click();
    await page.reload();
    await expectText(page, 'Sign in to modfleet');
    expect(await page.getByRole('alert').count()).toBe(0);
  });

  test('a token that the hub no longer accepts is explained, and signing in returns to the page', async () => {
    await page.evaluate("sessionStorage.setItem('modfleet.token', 'expired')");
    await page.goto('/kernels?kernel=6.1.0');
    await expectText(page, 'the token expired or was revoked', '[role=alert]');
    await signIn(page, tokens.viewer);
    await expectRows(page, [['6.1.0', 'No cluster yet', 'No driver']]);
  });

  test('behind a proxy that forwards a token, there is no sign-in', async () => {
    await page.setExtraHTTPHeaders({ 'x-forwarded-access-token': tokens.viewer });
    await visitPage(page, '/');
    await expectText(page, 'Live', '.connection-status');
    expect(await getButton('Sign out').count()).toBe(0);
  });

  test("a spoke's report reaches the open page through the event stream", async () => {
    await deliverModule('live');
    await hub.reportWorkStatus('live', 'live', createLoadedReport(3));
    // Without `setInterval`, the page cannot poll.
    await page.addInitScript(() => location.pathname === '/targets/live/live' && (globalThis.setInterval = () => 0));
    await signInAs('viewer', '/targets/live/live');
    await expectText(page, 'Healthy', '.page-header');

    await hub.reportWorkStatus('live', 'live', createLoadedReport(3, 3, 1));
    await expectText(page, 'Degraded', '.page-header');
    await expectText(page, /2 of 3 nodes.*Driver 3 3 1.*Timeline.*Healthy Degraded/);
    expect(browserErrors).toEqual([]);
  });

  test('markup from a spoke is rendered as text', async () => {
    const markup = '<img src=x onerror=alert(1)><marquee>';
    await deliverModule('markup');
    await hub.updateClusterStatus('markup', { kernels: ['5.14.0'], kubernetesVersion: '<marquee>v1' });
    await hub.reportWorkStatus('markup', 'markup', { applyError: markup });
    await signInAs('viewer');
    for (const path of ['/targets/markup/markup', '/targets', '/modules/markup', '/clusters/markup', '/history']) {
      await visitPage(page, path);
      await expectText(page, markup);
      expect(await page.locator('main :is(img, marquee)').count()).toBe(0);
    }
    expect(browserErrors).toEqual([]);
  });

  test('without a cluster-proxy, a diagnosis shows the command to run', async () => {
    await deliverModule('pods');
    await hub.reportWorkStatus('pods', 'pods', createLoadedReport(3, 3, 2));
    await signInAs('viewer', '/targets/pods/pods');
    await getButton('Diagnose').click();
    await expectText(page, /kubectl.* get pods.*modfleet diagnose -f -/, '.command');
  });

  test('a diagnosis that read no pod does not report the absence of failures', async () => {
    await deliverModule('no-pods');
    await hub.reportWorkStatus('no-pods', 'no-pods', createLoadedReport(3, 3, 2));
    await signInAs('viewer', '/targets/no-pods/no-pods');
    const diagnosis = { pods: 0, started: 0, running: 0, truncated: false, findings: [] };
    await page.route('**/diagnosis*', (route) => route.fulfill({ json: { diagnosis, command: '' } }), { times: 1 });
    await getButton('Diagnose').click();
    await expectText(page, 'No pod was found');
    expect(await page.getByText('No failures found').count()).toBe(0);
  });

  test('a rollout shows its pending wave and its failure, and actions require the operate verb', async () => {
    const canaryWave = { name: 'canary', selector: { matchLabels: { ring: 'canary' } } };
    const waves = [
      canaryWave,
      { name: 'main', selector: { matchLabels: { ring: 'main' } }, approval: 'Manual' },
      { name: 'last' },
    ];
    await hub.addCluster('first', { labels: { test: 'waves', ring: 'canary' } });
    await hub.addCluster('second', { labels: { test: 'waves', ring: 'main' } });
    await hub.addCluster('third', { labels: { test: 'waves' } });
    await hub.apply(buildPolicy('waves', { rollout: { waves, soak: '0s' } }));
    await hub.apply(createModule('waves', { 'modfleet.io/policy': 'required' }));
    await hub.reportWorkStatus('waves', 'first', createLoadedReport(2));

    await signInAs('viewer', '/modules/waves');
    await expectText(page, /canary.*Done.*1 passed.*main.*Awaiting approval.*1 waiting/, '.waves');
    await getButton('Approve main').click();
    await expectText(
      page,
      'to 1 cluster in wave main. If that wave passes, it continues to another 1 cluster (last)',
      'dialog',
    );
    await confirmAction('Approve main');
    await expectText(page, 'may not operate', 'dialog');
    expect(await hub.findWork('waves', 'second')).toBeUndefined();

    await page.keyboard.press('Escape');
    await getButton('Sign out').click();
    await signIn(page, tokens['on-call']);
    await getButton('Approve main').click();
    const heldRequests = [];
    await page.route('**/rollout/approve*', (route) => heldRequests.push(route));
    await page.getByRole('dialog').getByRole('button', { name: 'Approve main' }).dblclick();
    await page.keyboard.press('Escape');
    await page.keyboard.press('Escape');
    await expectText(page, 'The request was sent, and cannot be canceled', 'dialog[open]');
    await expectTexts(page, [], 'dialog button:enabled');
    expect(heldRequests).toHaveLength(1);
    await heldRequests[0].continue();
    await hub.reportWorkStatus('waves', 'second', { applyError: 'no such namespace' });
    await expectText(page, /Halted.*second.*no such namespace/, '.rollout');
    await page.locator('.rollout-history summary').click();
    await expectText(page, 'approve main system:serviceaccount:default:on-call', '.rollout');
    await waitUntil(async () => expect(await getButton('Retry').count()).toBe(1));
    // The dialog fetches the rollout again, and must still offer the action then.
    await Promise.all([page.waitForResponse('**/waves/rollout?*'), getButton('Skip second').click()]);
    await page.waitForTimeout(200);
    await confirmAction('Skip second');
    await expectText(page, /skip.*second.*system:serviceaccount:default:on-call/, '.rollout');
  });

  test('a confirmation names the clusters that lose the driver, as does the log', async () => {
    const clusters = ['lose-1', 'lose-2'];
    for (const cluster of clusters) await hub.addCluster(cluster, { labels: { test: 'lose' } });
    await hub.apply(createModule('lose'));
    for (const cluster of clusters) await hub.reportWorkStatus('lose', cluster, createLoadedReport(1));
    await hub.apply(buildModule('lose', { selector: { test: 'mistyped' } }));
    await signInAs('on-call', '/modules/lose');
    await expectText(page, 'Removal from 2 clusters', '.rollout');
    await getButton('Approve removals').click();
    await expectTexts(
      page,
      clusters.map((cluster) => `${cluster} The module no longer selects it`),
      'dialog li',
    );
    await confirmAction('Approve removals');
    await page.locator('.rollout-history summary').click();
    await expectRows(
      page,
      [['approve removal from 2 clusters (lose-1, lose-2)', 'system:serviceaccount:default:on-call']],
      '.rollout-history .table:last-child',
    );
  });

  describe('undo', () => {
    /** Applies `version` of the module, reports `report` for it, and waits until its rollout is in `phase`. */
    async function rollOutVersion(name, version, report, phase) {
      const image = `registry.example.com/${name}:${version}`;
      const annotations = { 'modfleet.io/policy': 'required' };
      await hub.apply(buildModule(name, { selector: { test: name }, annotations, image }));
      await waitForImage(name, version);
      await hub.reportWorkStatus(name, name, report);
      const { metadata } = await hub.waitForWork(name, name);
      const revision = metadata.annotations[REVISION_ANNOTATION];
      await waitUntil(async () => expect(await fetchRollout(name)).toMatchObject({ revision, phase }));
      return revision;
    }
    const fetchJson = async (path) => {
      const headers = { authorization: `Bearer ${tokens.viewer}` };
      return (await fetch(`${hub.service.url}/api/v1${path}`, { headers })).json();
    };
    const fetchRollout = (name) => fetchJson(`/modules/${name}/rollout`);
    const applyPolicy = (name, soak) =>
      hub.apply(buildPolicy(name, { rollout: { waves: [{ name: 'all', size: '100%' }], soak, onFailure: 'Halt' } }));
    const waitForImage = (name, version) =>
      waitUntil(async () => expect(JSON.stringify(await hub.getWorkImages(name, name))).toContain(`:${version}`));
    async function createStableModule(name) {
      await hub.addCluster(name, { labels: { test: name } });
      await applyPolicy(name, '0s');
      return rollOutVersion(name, 'v1', createLoadedReport(1), 'Complete');
    }

    test('the dashboard offers it after a rollout completes, and it restores the previous revision', async () => {
      const previousRevision = await createStableModule('undo');
      await signInAs('on-call', '/modules/undo');
      await expectText(page, 'Complete', '.rollout');
      expect(await getButton('Undo').count()).toBe(0);

      const undoneRevision = await rollOutVersion('undo', 'v2', createLoadedReport(1), 'Complete');
      await expectText(page, /Complete.*2 revisions/, '.rollout');
      await getButton('Undo').click();
      await expectText(page, `roll back to revision ${previousRevision}`, 'dialog');
      await confirmAction('Undo');
      await waitForImage('undo', 'v1');
      await expectText(page, 'Rolling back', '.rollout .badge');
      await expectText(page, /0 of 1 cluster returned.*Not rolled back: /, '.rollout');
      expect(await getButton('Undo').count()).toBe(0);

      await hub.reportWorkStatus('undo', 'undo', createLoadedReport(1));
      await expectTexts(page, ['all 1 cluster Rolled back 1 returned'], '.waves li');
      await page.locator('.rollout-history summary').click();
      await expectRows(
        page,
        [
          [`${undoneRevision} v2`, 'Undone', '0'],
          [`${previousRevision} v1`, 'Good', '1'],
        ],
        '.rollout-history summary + .table',
      );
    });

    test('a completed module with no policy offers it', async () => {
      await deliverModule('plain');
      await hub.reportWorkStatus('plain', 'plain', createLoadedReport(1));
      await hub.apply(buildModule('plain', { selector: { test: 'plain' }, image: 'registry.example.com/plain:v2' }));
      await waitForImage('plain', 'v2');
      const { revision } = await waitUntil(async () => {
        const rollout = await fetchRollout('plain');
        expect(rollout).toMatchObject({ phase: 'Complete', availableActions: ['undo'] });
        return rollout;
      });
      await signInAs('on-call', '/modules/plain');
      await getButton('Undo').click();
      await confirmAction('Undo');
      await waitUntil(async () =>
        expect(await fetchRollout('plain')).toMatchObject({ revision, phase: 'RollingBack' }),
      );
    });

    test('an open confirmation keeps its position when its rollout completes, and reports that it is outdated', async () => {
      await hub.addCluster('open', { labels: { test: 'open' } });
      await applyPolicy('open', '0s');
      await hub.apply(createModule('open', { 'modfleet.io/policy': 'required' }));
      await hub.waitForWork('open', 'open');
      await signInAs('on-call', '/modules/open');
      await getButton('Pause').click();
      const confirmButton = page.getByRole('dialog').getByRole('button', { name: 'Pause' });
      const boundingBox = await confirmButton.boundingBox();
      await hub.reportWorkStatus('open', 'open', createLoadedReport(1));
      await expectText(page, 'this action no longer applies', 'dialog[open]');
      await expectText(page, 'Complete', '.rollout .badge');
      expect([await confirmButton.boundingBox(), await confirmButton.isDisabled()]).toEqual([boundingBox, true]);
    });

    test('the CLI suggests it only if the service accepts it', async () => {
      const runCli = (args) => new CliProcess(hub.service.url, args, { MODFLEET_TOKEN: tokens['on-call'] }).exitPromise;
      const listSuggestions = async () =>
        (await runCli('rollout status cli')).stdout.match(/(?<=modfleet )rollout .*/g);
      const stableRevision = await createStableModule('cli');
      await applyPolicy('cli', '1h');
      const newRevision = await rollOutVersion('cli', 'v2', createLoadedReport(1), 'Progressing');
      await waitUntil(async () =>
        expect(await fetchJson('/targets/cli/cli')).toMatchObject({ state: 'Healthy', revision: newRevision }),
      );
      expect(await listSuggestions()).toEqual([
        `rollout pause cli --revision ${newRevision}`,
        `rollout undo cli --revision ${newRevision}`,
      ]);

      // The last good revision is now the one that failed, so there is no rollback target.
      await rollOutVersion('cli', 'v1', { applyError: 'denied' }, 'Halted');
      expect(await fetchRollout('cli')).toMatchObject({ lastGood: stableRevision });
      const suggestions = await listSuggestions();
      expect(suggestions).toEqual([
        `rollout retry cli --revision ${stableRevision}`,
        `rollout skip cli --cluster cli --revision ${stableRevision}`,
      ]);
      expect(await runCli('rollout undo cli')).toMatchObject({ code: 1, stderr: expect.stringContaining('revision') });
      expect(await runCli(suggestions[0])).toMatchObject({ code: 0 });
    });
  });

  test('a database or service outage shows a banner and grays out Healthy, and the page recovers without a reload', async () => {
    await deliverModule('outage');
    await hub.reportWorkStatus('outage', 'outage', createLoadedReport(1));
    await signInAs('viewer', '/modules/outage');
    await expectText(page, 'Healthy', '.page-header');
    const getGreenFlags = () => Promise.all(['.page-header', '.tiles', 'tbody'].map(isGreen));
    async function expectRecovery() {
      await expectText(page, 'Live', '.connection-status');
      await waitUntil(async () => expect(await getGreenFlags()).toEqual([true, true, true]));
      expect(await page.getByRole('alert').count()).toBe(0);
    }
    await expectRecovery();

    await hub.postgres.stop();
    await expectText(page, /The database is unavailable.*last synced/, '.banner.error');
    expect(await getGreenFlags()).toEqual([false, false, false]);
    await hub.postgres.start();
    await expectRecovery();

    await hub.service.stop();
    await expectText(page, 'Disconnected. The service is not responding', '.banner.error');
    expect(await getGreenFlags()).toEqual([false, false, false]);
    await hub.startReplica({ ...SETTINGS, MODFLEET_PORT: new URL(hub.service.url).port });
    await expectRecovery();
  });

  describe('on a recorded fleet', () => {
    const [OLD_KERNEL, NEW_KERNEL] = ['5.14.0', '6.1.0'];
    const LONG_NAME = `edge-${'long-'.repeat(10)}name`;
    const FAILED_FINDING = createFinding('Failed', 'ApplyFailed');
    const clusters = Array.from({ length: 60 }, (_, index) => `edge-${String(index + 1).padStart(3, '0')}`);
    const fleet = new ObservedFleet();
    let store;
    const mapKernel = (literal) => ({
      selector: {},
      moduleLoader: { container: { kernelMappings: [{ literal, containerImage: `image:${literal}` }] } },
    });
    const visitNorthHubPage = (path) => visitPage(page, `${path}${path.includes('?') ? '&' : '?'}hub=north`);
    const getPath = () => new URL(page.url()).pathname;
    const submitFilter = async (label, value) => {
      await page.getByLabel(label, { exact: true }).fill(value);
      await page.keyboard.press('Enter');
    };

    beforeAll(async () => {
      for (let index = 0; index < 21; index++) fleet.setModule(`app-${index}`);
      fleet
        .setModule('fec', { moduleSpec: mapKernel(OLD_KERNEL) })
        .setModule('nic', { moduleSpec: mapKernel(NEW_KERNEL) });
      for (const name of clusters) fleet.setCluster(name, { kernels: [OLD_KERNEL] }).setTarget('fec', name);
      fleet.setCluster(LONG_NAME, { kernels: [NEW_KERNEL] }).setTarget('nic', LONG_NAME, [FAILED_FINDING]);
      fleet.setTarget('app-0', 'edge-001').setCluster('spare');
      store = await openLeaderStore(hub.databaseUrl, fleet, { hub: 'north' });
    });
    afterAll(async () => {
      await closeStores();
      await runSql(hub.databaseUrl, `DELETE FROM hubs WHERE name = 'north'`);
    });
    // The store has no scheduled heartbeat. A stale hub shows a banner, which the next commit would remove mid-test.
    beforeEach(() => waitUntilRecorded(store));
    beforeEach(() => page.evaluate((token) => sessionStorage.setItem('modfleet.token', token), tokens.viewer));

    test('a checked kernel shows only its own rows, and agrees with the list', async () => {
      await visitNorthHubPage('/kernels');
      await expectRows(page, [
        [OLD_KERNEL, '60 clusters', 'Mapped', '', 'fec'],
        [NEW_KERNEL, '1 cluster', 'Mapped', '', 'nic'],
      ]);
      await submitFilter('Check any kernel, as uname -r prints it', '7.0.0');
      await expectRows(page, [
        ['7.0.0', 'No cluster yet'],
        ['fec', 'Not covered'],
        ['nic', 'Not covered'],
      ]);
      await submitFilter('Check any kernel, as uname -r prints it', NEW_KERNEL);
      await expectRows(page, [
        [NEW_KERNEL, '1 cluster', 'Mapped'],
        [
          'fec',
          'Not covered',
          'No mapping covers it. None of its clusters runs this kernel now, so it blocks only an upgrade of its 60 clusters.',
        ],
        ['nic', 'Mapped', `image:${NEW_KERNEL}`],
      ]);
    });

    test('the overview shows a failed module past the 20th, and the search finds a cluster with no module', async () => {
      await visitNorthHubPage('/');
      await expectTexts(page, ['nic'], `${getCardSelector('Modules')} tr:has(.badge[data-tone=Failed]) .name`);
      await expectText(page, '20 of 23 modules');
      await submitFilter('Find a cluster', 'SPA');
      await expectTexts(page, ['spare'], 'h1');
      await submitFilter('Find a cluster', 'edge-001');
      await expectRows(
        page,
        [
          ['app-0', 'Driver', '', '3', '3', '3'],
          ['fec', 'Driver', '', '3', '3', '3'],
        ],
        getCardSelector('Nodes by module'),
      );
    });

    test('targets and the map are filtered by module and reason, and an export applies a filter being typed', async () => {
      await visitNorthHubPage('/map');
      await page.getByLabel('Reason').selectOption('ApplyFailed');
      await expectTexts(page, [LONG_NAME], '[role=rowheader]');
      await page.getByLabel('Module', { exact: true }).selectOption('nic');
      await expectTexts(page, ['Cluster', 'nic'], '[role=columnheader]');

      await page.getByRole('link', { name: 'Targets' }).click();
      await page.getByLabel('Module', { exact: true }).selectOption('app-0');
      await expectRows(page, [['edge-001', 'Healthy']]);
      await page.getByLabel('Module', { exact: true }).selectOption('');
      await expectText(page, '62 targets');
      await page.getByLabel('Kernel', { exact: true }).fill(NEW_KERNEL);
      const download = page.waitForEvent('download');
      await getButton('Export CSV').click({ delay: 300 });
      const csv = await readFile(await (await download).path(), 'utf8');
      expect(csv.trim().split('\n').slice(1)).toEqual([expect.stringContaining(`nic,${LONG_NAME},Failed`)]);
    });

    test('history explains a partial name, ignores case, takes a period, and shows every column at 768 px', async () => {
      await page.setViewportSize({ width: 768, height: 900 });
      await visitNorthHubPage('/history?module=FEC&cluster=edge-06');
      await expectText(page, 'No current cluster is named "edge-06"');
      await page.getByRole('link', { name: 'edge-060' }).click();
      await expectTexts(page, ['New Healthy'], '.change');
      await page.getByLabel('To', { exact: true }).fill('2020-01-01T00:00');
      await expectText(page, 'No transition matches these filters');

      await visitNorthHubPage('/history?module=nic');
      await expectText(page, `${LONG_NAME} New Failed It is ApplyFailed ApplyFailed r1`, 'tbody');
      expect(await page.locator('.table').evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
    });

    test("a live update moves neither the focused link of history nor the map's cursor, and Back restores the map", async () => {
      await visitNorthHubPage('/history?cluster=edge-001');
      const focusedLink = page.locator('tbody').getByRole('link', { name: 'app-0' });
      await focusedLink.focus();
      const boundingBox = await focusedLink.boundingBox();
      fleet.setTarget('fec', 'edge-001', [FAILED_FINDING]);
      await getButton('Show new transitions').waitFor();
      expect(await page.locator(':focus').boundingBox()).toEqual(boundingBox);
      await page.keyboard.press('Enter');
      await expectTexts(page, ['app-0 on edge-001'], 'h1');

      await visitNorthHubPage('/map?module=fec');
      const grid = page.getByRole('grid');
      await grid.focus();
      for (const key of ['End', 'ArrowUp', 'ArrowRight']) await page.keyboard.press(key);
      fleet.setTarget('fec', 'edge-060', [FAILED_FINDING]);
      await page.getByTitle('fec on edge-060: Failed').waitFor();
      await page.keyboard.press('Enter');
      await expectTexts(page, ['fec on edge-059'], 'h1');
      await page.goBack();
      await page.locator('.grid:focus #map-cursor [title^="fec on edge-059"]').waitFor();
      await page.keyboard.press('Enter');
      await waitUntil(() => expect(getPath()).toBe('/targets/fec/edge-059'));
    });

    test('tiles follow the filters, and a past row is gray in a gap and announces its link', async () => {
      const expectTiles = (expected) => expectTexts(page, expected, '.tiles a:not([data-count="0"])');
      await visitNorthHubPage('/modules/fec?search=edge-02');
      await expectTiles(['Healthy 10']);

      const pastTime = new Date().toISOString();
      await waitUntilRecorded(store);
      fleet.setTarget('fec', 'edge-030', [FAILED_FINDING]);
      await waitUntilRecorded(store);
      await runSql(
        hub.databaseUrl,
        `INSERT INTO gaps (hub, began, ended) VALUES ('north', '${pastTime}'::timestamptz - interval '1 s', now())`,
      );
      await visitNorthHubPage(`/targets?at=${pastTime}&search=edge-030`);
      await expectRows(page, [['fec / edge-030', 'Healthy']]);
      await expectTiles(['Healthy 1']);
      expect(await isGreen('tbody')).toBe(false);
      await page.locator('tbody a').click();
      await expectText(page, /edge-030 Failed.*This page shows the current state.*it was Healthy/);
    });

    test('excused clusters are listed with their cause', async () => {
      const wave = {
        name: 'all',
        phase: 'Done',
        clusters: 1,
        waiting: 0,
        inFlight: 0,
        passed: 0,
        failed: 0,
        excused: 1,
      };
      const excusedClusters = [{ cluster: 'edge-001', message: 'It is pinned' }];
      const status = {
        phase: 'Complete',
        revision: 'r1',
        startedAt: new Date().toISOString(),
        heldRemovals: 0,
        removalsId: null,
      };
      fleet.setModule('app-0', {
        rollout: { ...status, waves: [wave], excusedClusters, failures: [], revisions: [], actions: [] },
      });
      await visitNorthHubPage('/rollouts');
      await page.getByText('1 excused cluster: neither passed nor failed').click();
      await expectRows(page, [['edge-001', 'It is pinned']], '.excused');
    });
  });

  describe('with a second hub that has the same resource names', () => {
    const getRowSelector = (name) => `tbody tr:has(.hub:text-is("${name}"))`;
    beforeAll(async () => {
      await deliverModule('shared');
      await hub.reportWorkStatus('shared', 'shared', createLoadedReport(1));
    });
    afterEach(closeStores);
    const recordWestHub = (findings) =>
      openLeaderStore(
        hub.databaseUrl,
        new ObservedFleet().setModule('shared').setCluster('shared').setTarget('shared', 'shared', findings),
        { hub: 'west' },
      );

    test('lists show one hub or all, and a detail page shows exactly one', async () => {
      await recordWestHub([createFinding('Failed', 'ApplyFailed', { message: 'Only in the west' })]);
      await signInAs('viewer', '/targets?module=shared');
      await expectText(page, /shared Healthy.*local shared Failed Only in the west.*west/, 'tbody');

      await page.locator(getRowSelector('west')).getByRole('link').click();
      await expectText(page, 'Only in the west');
      expect(page.url()).toMatch(/\/targets\/shared\/shared\?hub=west$/);

      await visitPage(page, '/modules/shared');
      await expectText(page, /Healthy on 1 of 1 cluster.*No problems.*1 target/);
      expect(page.url()).toMatch(/\?hub=local$/);
      expect(await page.locator('main').innerText()).not.toContain('west');

      await page.getByLabel('Hub').selectOption('west');
      await expectText(page, /^shared Failed/, 'tbody');
      await page.getByRole('link', { name: 'Overview' }).click();
      await expectText(page, '1 module · 1 cluster · 1 target');
    });

    test('only the hub that stopped reporting is stale', async () => {
      await recordWestHub([]);
      await signInAs('viewer', '/targets?module=shared');
      await waitUntil(async () => expect(await isGreen(getRowSelector('west'))).toBe(true));

      await closeStores();
      await runSql(hub.databaseUrl, `UPDATE hubs SET observed_at = now() - interval '2 minutes' WHERE name = 'west'`);
      await expectText(page, /Stale\. modfleet is not receiving updates from hub west.*2m ago/, '.banner.warning');
      expect([await isGreen(getRowSelector('local')), await isGreen(getRowSelector('west'))]).toEqual([true, false]);

      await visitPage(page, '/problems?hub=west');
      await expectText(page, 'No problems at the last sync');
      await page.getByLabel('Hub').selectOption('local');
      await expectText(page, 'Live', '.connection-status');
      expect(await page.getByRole('alert').count()).toBe(0);
    });
  });
});
