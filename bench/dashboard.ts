import type { Page } from 'playwright-core';
import type { Target } from '#contract/fleet.js';
import { launchBrowser, LOADED_SELECTOR, openTab, visitPage } from '#test/browser.js';
import { getQuantile, runSequentially, type Measurement } from './measurement.js';

const LIST_PAGES = [
  'problems',
  'map',
  'modules',
  'clusters',
  'targets',
  'rollouts',
  'kernels',
  'history',
  'silences',
  'windows',
  'images',
  'images/nodes',
  'plan',
];
const FRAME_COUNT = 240;
/** Pixels per frame: two rows, as with a fast mouse wheel. */
const SCROLL_STEP_PIXELS = 56;
/** The duration of two frames at 60 Hz. */
const MAX_FRAME_MS = 34;

/** Page script. Records the time from the start of navigation to the first frame with content. */
const RENDER_TIME_SCRIPT = `globalThis.renderTime = new Promise((resolve) => {
  const poll = () => document.querySelector(${JSON.stringify(LOADED_SELECTOR)}) ? resolve(performance.now()) : requestAnimationFrame(poll);
  poll();
})`;

/** Page script. Scrolls the map, reversing at each end, and returns the intervals between frames. */
const SCROLL_SCRIPT = `(async () => {
  const grid = document.querySelector('[role=grid]');
  const times = [];
  for (let step = ${SCROLL_STEP_PIXELS}; times.length <= ${FRAME_COUNT}; ) {
    const nextScrollTop = grid.scrollTop + step;
    if (nextScrollTop < 0 || nextScrollTop > grid.scrollHeight - grid.clientHeight) step = -step;
    grid.scrollTop += step;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, index) => time - times[index]);
})()`;

/** Measures the load time of each page at `url`, and the map's frame time. `token` is sent as a proxy's forwarded header. */
export async function benchmarkDashboard(
  url: string,
  options: { token?: string; repeatCount: number },
): Promise<Measurement[]> {
  const { token, repeatCount } = options;
  const browser = await launchBrowser([]);
  try {
    const { page } = await openTab(browser, url, {
      extraHTTPHeaders: token ? { 'x-forwarded-access-token': token } : {},
    });
    await page.addInitScript(RENDER_TIME_SCRIPT);
    const measurements: Measurement[] = [];
    // Warms the browser's cache.
    await visitPage(page, '/');
    for (const [name, path] of await listPages(page)) {
      const product = await runSequentially(repeatCount, () => measureLoadTime(page, path));
      measurements.push({ name: `Dashboard: ${name}, until rendered`, unit: 'ms', product });
    }
    return [...measurements, ...(await measureMapFrames(page, repeatCount))];
  } finally {
    await browser.close();
  }
}

async function listPages(page: Page): Promise<[name: string, path: string][]> {
  const response = await page.request.get('/api/v1/targets?limit=1', { failOnStatusCode: true });
  const [target] = ((await response.json()) as { items: Target[] }).items;
  if (!target) throw new Error('The fleet has no target');
  const { module, cluster } = target;
  return [
    ['overview', '/'],
    ...LIST_PAGES.map((name): [string, string] => [name, `/${name}`]),
    ['a module', `/modules/${module}`],
    ["a module's revisions", `/modules/${module}/revisions`],
    ['a cluster', `/clusters/${cluster}`],
    ['a target', `/targets/${module}/${cluster}`],
    ['targets at a past time', `/targets?at=${new Date().toISOString()}`],
  ];
}

async function measureLoadTime(page: Page, path: string): Promise<number> {
  await visitPage(page, path);
  const [errorText] = await page.locator('.error-state').allInnerTexts();
  if (errorText) throw new Error(`${path} shows an error: ${errorText}`);
  return page.evaluate<number>('renderTime');
}

async function measureMapFrames(page: Page, repeatCount: number): Promise<Measurement[]> {
  const runs = await runSequentially(repeatCount, () =>
    visitPage(page, '/map').then(() => page.evaluate<number[]>(SCROLL_SCRIPT)),
  );
  return Object.entries({ median: 0.5, p95: 0.95 }).map(([name, fraction]) => ({
    name: `Dashboard: a frame of the scrolling map, ${name}`,
    unit: 'ms',
    product: runs.map((frameTimesMs) => getQuantile(frameTimesMs, fraction)),
    goal: { max: MAX_FRAME_MS },
  }));
}
