import { readFile } from 'node:fs/promises';
import { dump } from 'js-yaml';
import type { TargetNodes } from '#contract/nodes.js';
import { buildGpuModule } from '#simulator/demo/modules.js';
import {
  launchBrowser,
  LOADED_SELECTOR,
  openTab,
  resetTab,
  expectRows,
  expectText,
  expectTexts,
  getCardSelector,
  visitPage,
} from '#test/browser.js';
import { waitUntil } from '#test/wait-until.js';
import { startDemo, type Service } from '#test/service.js';
import { describeWithTools } from '#test/tools.js';

const TEXT_BY_PATH = {
  '/': /Problems.*The Module is missing.*Modules.*Unhealthy targets over time/,
  '/problems': /No mapping covers kernel 6\.8\.0-31-generic/,
  '/map': /50 clusters by \d+ modules.*ai-007/,
  '/modules': /gpu Failed/,
  '/modules/gpu': /Healthy on \d+ of \d+ clusters.*Device plugin.*Timeline/,
  '/clusters': /ai-007 Failed/,
  '/clusters/ai-005': /6\.8\.0-31-generic.*site-type=ai.*Timeline/,
  '/targets': /fec \/ edge-001/,
  '/targets/nic/edge-003': /namespaces "drivers" not found/,
  '/rollouts': /gpu.*Revision/,
  '/kernels': /6\.8\.0-31-generic.*Blocked by 2 modules/,
  '/images': /Image.*gpu/i,
  '/images/nodes?module=gpu': /Clusters and nodes.*ai-00/,
  '/modules/gpu/revisions': /Revisions of gpu.*Release 2\.4\.1/,
  '/history': /Transitions.*\d+ transitions/,
  '/silences': /nic on edge-007 .*no ARM driver/,
  '/plan': /Paste a module/,
  '/unknown': /There is no page at this URL/,
};

describeWithTools(['chromium-headless-shell'], 'the dashboard on the demo', () => {
  let demo: Service, browser, page, browserErrors;
  beforeAll(async () => {
    [demo, browser] = await Promise.all([startDemo('--clusters', '50'), launchBrowser()]);
    ({ page, browserErrors } = await openTab(browser, demo.url));
    await waitUntil(async () => expect(await demo.get('/targets/gpu/ai-005')).toMatchObject({ state: 'Degraded' }));
  });
  afterAll(() => Promise.all([browser?.close(), demo?.stop()]));
  beforeEach(() => resetTab({ page, browserErrors }));

  const getLink = (name) => page.getByRole('link', { name, exact: true }).first();
  const getButton = (name) => page.getByRole('button', { name, exact: true });
  const getPath = () => decodeURIComponent(page.url().slice(demo.url.length));
  const expectPath = (expected) => waitUntil(() => expect(getPath()).toBe(expected));

  test('two clicks list the nodes that run an image', async () => {
    const [{ image, revision }] = (await demo.get('/images?module=nic')).items;
    await visitPage(page, '/');
    await getLink('Images').click();
    await getLink(image).click();
    // The demo's incidents change the list, so each attempt fetches the expected rows again.
    await waitUntil(async () => {
      const { items } = await demo.get(`/images/nodes?image=${image}&revision=${revision}`);
      expect(await page.locator('tbody td:first-child').allInnerTexts()).toEqual(items.map(({ cluster }) => cluster));
      expect(await page.locator('tbody').innerText()).toContain(items.flatMap(({ images }) => images[0].nodeNames)[0]);
    });
  });

  test('every page renders with no console error, CSP violation or cross-origin request, and fits a 360 px viewport', async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    for (const [path, text] of Object.entries(TEXT_BY_PATH)) {
      await visitPage(page, path);
      await expectText(page, text);
      const width = await page.evaluate('document.documentElement.scrollWidth');
      expect({ path, width, browserErrors }).toEqual({ path, width: 360, browserErrors: [] });
    }
  });

  test('a silence is added on a target page, and removed with a record', async () => {
    await visitPage(page, '/targets/gpu/ai-008');
    await getButton('Silence').click();
    await page.getByLabel('Comment').fill('<b>RMA</b>');
    await page.getByLabel('Duration').fill('soon');
    await getButton('Add silence').click();
    await expectText(page, 'duration: "soon" is not a duration', 'dialog');
    await page.getByLabel('Duration').fill('2h');
    await getButton('Add silence').click();
    await expectText(page, /Silenced.*gpu on ai-008 <b>RMA<\/b> anonymous/);
    await getButton('Remove').click();
    await getButton('Remove silence').click();
    await getButton('Remove').waitFor({ state: 'detached' });
    await visitPage(page, '/silences?status=Expired,Removed');
    await expectText(page, /gpu on ai-008 .*Removed by anonymous/);
  });

  test("a silence's confirmation stays open if its row is removed", async () => {
    const { id } = await demo.post('/silences', { cluster: 'ai-010', comment: 'Moving', duration: '1h' });
    await visitPage(page, '/silences?cluster=ai-010');
    await getButton('Remove').click();
    await demo.post(`/silences/${id}/remove`, {});
    await expectText(page, 'No silence matches');
    await expectText(page, 'Alerts apply to every module on ai-010 again', 'dialog[open]');
  });

  test('a revision has its version in a confirmation, a diff, a filter and a list of targets', async () => {
    const { revision, lastGood } = await waitUntil(async () => {
      const rollout = await demo.get('/modules/lustre/rollout');
      expect(rollout.phase).toBe('AwaitingApproval');
      return rollout;
    }, 60_000);
    const [version, lastGoodVersion] = ['2.16.1-realtime, 2.16.1', '2.15.6-realtime, 2.15.6'];
    await visitPage(page, '/modules/lustre');
    await getButton('Undo').click();
    await expectText(page, `revision ${revision} ${version}`, 'dialog');
    await expectText(page, `revision ${lastGood} (${lastGoodVersion})`, 'dialog');

    await visitPage(page, '/modules/lustre/revisions');
    await expectText(page, `--- ${lastGood} (${lastGoodVersion}) +++ ${revision} (${version})`, '.diff');
    await expectTexts(page, ['to', 'from'], '[aria-pressed=true]');

    await visitPage(page, `/targets?module=lustre&revision=${revision}`);
    await expectTexts(page, [`revision ${revision} ${version}`], '.filter-chip');
    await expectTexts(page, [version, version], 'td[data-title=Applied]');
  });

  test('a 360 px viewport shows whole diff lines, and a 1280 px viewport keeps the columns of a kernel that no module maps', async () => {
    await page.setViewportSize({ width: 1280, height: 740 });
    await visitPage(page, '/kernels?kernel=6.12.0-55.el10.x86_64');
    expect(await page.locator('[data-stacked]').count()).toBe(0);
    await page.setViewportSize({ width: 360, height: 740 });
    await visitPage(page, '/modules/lustre/revisions');
    expect(await page.locator('.diff').evaluate((diff) => diff.scrollWidth - diff.clientWidth)).toBe(0);
  });

  test('the content security policy blocks an inline script', async () => {
    await visitPage(page, '/');
    await page.evaluate(() =>
      document.head.append(Object.assign(document.createElement('script'), { text: 'ran = 1' })),
    );
    await waitUntil(() => expect(browserErrors).toEqual([expect.stringContaining('Content Security Policy')]));
    expect(await page.evaluate('globalThis.ran')).toBeUndefined();
  });

  describe('within two clicks of the overview, it shows', () => {
    beforeEach(() => visitPage(page, '/'));

    test('the health of a module, and the cause on one cluster', async () => {
      await getLink('gpu').click();
      await expectText(page, /gpu Failed.*Healthy on \d+ of \d+ clusters/, '.page-header');
      await getLink('ai-005').click();
      await expectText(
        page,
        /has no driver \(ai-005-worker-1\): no mapping covers kernel 6\.8\.0-31-generic Add a kernel mapping/,
      );
    });

    test('the unhealthy targets of an hour ago', async () => {
      await getButton('1 hour ago').click();
      await expectText(page, /historical state at.*fec \/ edge-010 Degraded.*nic \/ edge-003 Failed/);
      expect(await page.locator('tbody').innerText()).not.toContain('Healthy');
    });

    test('the plan for a UTF-16 file', async () => {
      const listYaml = dump({ kind: 'List', items: [buildGpuModule('9.9.9')] });
      const buffer = Buffer.from(
        `\uFEFF# As PowerShell saves it\n---\n${listYaml}---\n`.replaceAll('\n', '\r\n'),
        'utf16le',
      );
      await getLink('Plan').click();
      const fileChooser = page.waitForEvent('filechooser');
      await getButton('Open a file').click();
      await (await fileChooser).setFiles({ name: 'gpu.yaml', mimeType: 'text/yaml', buffer });
      await expectText(page, /Effect of gpu.*nodes would unload or reload the driver.*Gained 0 Changed [1-9]/);
      await expectText(page, 'gpu:9.9.9', '.diff .added');
      await expectText(page, /Immediately after the edit.*Update to \w{8} \(9\.9\.9.*?\) [1-9]/);
      const changedRow = page.getByRole('row', { name: /^Changed/ });
      const changedCount = Number(await changedRow.locator('.numeric').innerText());
      await changedRow.getByRole('button').click();
      expect(await changedRow.getByRole('link').count()).toBe(changedCount);

      await changedRow.getByRole('link').first().click();
      await expectText(page, 'Nodes by module');
      await page.goBack();
      await expectText(page, /Effect of gpu.*Previewed just now/);
      expect(browserErrors).toEqual([]);
    });

    test('the modules that do not cover a new kernel', async () => {
      await getLink('Kernels').click();
      await page.getByLabel('Check any kernel').fill('6.12.0-55.el10.x86_64');
      await page.keyboard.press('Enter');
      await expectText(page, /No cluster yet Blocked by \d+ modules.*gpu Not covered No mapping covers it/);
      await expectText(page, /ptp Not covered The module is invalid or blocked/);
    });
  });

  test('a kernel requires the image of every active revision', async () => {
    // The lustre rollout waits for approval after its canary wave.
    await waitUntil(async () => {
      await visitPage(page, '/kernels?kernel=5.14.0-999.el9.x86_64');
      expect(await page.locator('main').innerText()).toMatch(/lustre:2\.16\.1-5\S+\s+\S+lustre:2\.15\.6-5/);
    }, 60_000);
  });

  test('a time before the history starts is shown as having no data', async () => {
    await visitPage(page, '/');
    await getButton('1 day ago').click();
    await expectText(page, 'No data for that time');
  });

  test('a problem links to its targets, including those with a more severe finding', async () => {
    const getProblemClusters = async (summary) => {
      await visitPage(page, '/problems?module=gpu');
      await page.locator('.item', { hasText: summary }).locator('.item-counts a').click();
      return page.locator('main:has(h1:text-is("Targets")) tbody').innerText();
    };
    // A cluster is temporarily Progressing during a rollout.
    await waitUntil(async () =>
      expect(await getProblemClusters('The device plugin is not running')).toMatch(/ai-003[^]*ai-005/),
    );
    expect(await getProblemClusters('The driver is not running')).not.toContain('ai-003');
  });

  test("a target's page lists its nodes, with the unhealthy ones first", async () => {
    await visitPage(page, '/targets/gpu/ai-005');
    const { items } = await demo.get<TargetNodes>('/targets/gpu/ai-005/nodes');
    await expectRows(
      page,
      items.map(({ name, state, kernel }) => [name, state, kernel ?? '']),
      getCardSelector('Node status'),
    );
    expect([items[0]!.kernel, items.at(-1)!.state]).toEqual(['6.8.0-31-generic', 'Ready']);
  });

  test("a target's page diagnoses its pods", async () => {
    await visitPage(page, '/targets/gpu/ai-003');
    await getButton('Diagnose').click();
    await expectText(page, /SMTAlignmentError.*ai-003-worker-1.*1,200 pods 3 nodes/);
  });

  test('a draft persists across navigation, and invalid YAML is rejected with its line', async () => {
    await visitPage(page, '/plan');
    await page.getByLabel('YAML').fill('kind: [');
    await getLink('Map').click();
    await getLink('Plan').click();
    await page.getByLabel('YAML').press('Control+Enter');
    await expectText(page, 'input:1: not valid YAML or JSON', '[role=alert]');
  });

  test('filters are stored in the URL, and restored by reload and Back', async () => {
    await visitPage(page, '/map');
    await getButton('Failed').click();
    await page.getByLabel('Labels').fill('site-type=ai');
    await page.keyboard.press('Enter');
    await getButton('By name').click();
    await expectPath('/map?state=Failed&labelSelector=site-type=ai&order=name');

    await page.reload();
    await expectTexts(page, ['ai-007'], '[role=rowheader]');
    await expectTexts(page, ['By name', 'Failed'], '[aria-pressed=true]');
    expect(await page.getByLabel('Labels').inputValue()).toBe('site-type=ai');

    await page.goBack();
    await page.goBack();
    await expectText(page, 'edge-003', '[role=rowheader]');
    expect(await page.getByLabel('Labels').inputValue()).toBe('');
  });

  test('a list is paginated, and the CSV export has all pages', async () => {
    await visitPage(page, '/targets');
    const firstCell = page.locator('tbody td').first();
    const firstCellText = await firstCell.innerText();
    await getButton('Next').click();
    await waitUntil(async () => expect(await firstCell.innerText()).not.toBe(firstCellText));

    const download = page.waitForEvent('download');
    await getButton('Export CSV').click();
    const csv = await readFile(await (await download).path(), 'utf8');
    expect(csv).toMatch(/fec,edge-001[^]*vgpu,ai-013/);

    await getButton('Previous').click();
    await expectPath('/targets');
  });

  test('keyboard navigation covers the skip link, the cluster search and the map', async () => {
    const pressKeys = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await visitPage(page, '/');
    await pressKeys('Tab', 'Enter', 'Tab');
    await expectTexts(page, ['5 min ago'], ':focus');

    await pressKeys('/');
    await page.keyboard.type('ai-007');
    await pressKeys('Enter');
    await expectPath('/clusters/ai-007');

    await visitPage(page, '/map?order=name&search=ai-');
    const { modules } = await demo.get<{ modules: string[] }>('/map');
    await page.getByRole('button', { name: 'Healthy' }).focus();
    await pressKeys(
      'Tab',
      'End',
      'Home',
      'ArrowDown',
      ...Array(modules.indexOf('gpu') + 1).fill('ArrowRight'),
      'Enter',
    );
    await expectPath('/targets/gpu/ai-002');
    await page.locator('main:focus').waitFor();
  });

  test('the theme follows the system until the user toggles it', async () => {
    const isDark = async () =>
      (await page.evaluate('getComputedStyle(document.body).backgroundColor')) === 'rgb(14, 17, 23)';
    await visitPage(page, '/plan');
    expect(await isDark()).toBe(false);
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await isDark()).toBe(true);
    await getButton('Switch between light and dark').click();
    await visitPage(page, '/plan');
    expect(await isDark()).toBe(false);
  });

  test('a page renders its loading, error and empty states', async () => {
    const interceptedRoute = new Promise((resolve) => void page.route('**/api/v1/clusters?*', resolve, { times: 1 }));
    // With the event stream blocked, only the button triggers a refetch.
    await page.route('**/api/v1/events', (route) => route.abort());
    await page.goto('/clusters?search=none');
    await page.locator('main').getByRole('status', { name: 'Loading' }).waitFor();
    await (await interceptedRoute).fulfill({ status: 502, body: '<h1>Bad gateway</h1>' });
    await expectText(page, 'The service returned HTTP 502');
    await expectText(page, 'Live updates are interrupted', '.banner');
    await getButton('Try again').click();
    await expectText(page, 'No cluster matches', LOADED_SELECTOR);

    await visitPage(page, '/clusters?labelSelector=a+in+(');
    await expectText(page, /selector/i, '.error-state');
  });
});
