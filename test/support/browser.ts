import assert from 'node:assert/strict';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { waitUntil } from './wait-until.js';
import { requireTool } from './tools.js';

const VIEWPORT = { width: 1440, height: 900 };

/** Flags that cut the CPU time of a page load by about 30%. A benchmark must not use them. */
const LOW_CPU_FLAGS = [
  '--single-process',
  '--js-flags=--max-opt=1 --single-threaded',
  '--disable-features=BackForwardCache,RenderDocument,PaintHolding',
];

export function launchBrowser(extraFlags = LOW_CPU_FLAGS): Promise<Browser> {
  return chromium.launch({
    executablePath: requireTool('chromium-headless-shell'),
    args: ['--disable-gpu', '--disable-quic', ...extraFlags],
  });
}

export interface Tab {
  page: Page;
  /** Uncaught errors, console errors (including CSP violations), and cross-origin requests. */
  browserErrors: string[];
}

/** Opens a page in a new browser context, with `url` as its base URL. */
export async function openTab(browser: Browser, url: string, options: BrowserContextOptions = {}): Promise<Tab> {
  const page = await browser.newPage({ baseURL: url, viewport: VIEWPORT, ...options });
  const browserErrors: string[] = [];
  page.on('pageerror', (error) => browserErrors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && browserErrors.push(message.text()));
  page.on(
    'request',
    (request) => request.url().startsWith(url) || browserErrors.push(`Cross-origin request: ${request.url()}`),
  );
  return { page, browserErrors };
}

/** Clears the state of a previous test. Reusing a tab keeps the renderer process and its compiled scripts. */
export async function resetTab({ page, browserErrors }: Tab): Promise<void> {
  await page.unrouteAll();
  await page.goto('/logo.svg');
  await Promise.all([
    page.evaluate('localStorage.clear(); sessionStorage.clear()'),
    page.setExtraHTTPHeaders({}),
    page.setViewportSize(VIEWPORT),
    page.emulateMedia({ colorScheme: 'light' }),
  ]);
  browserErrors.length = 0;
}

/** Matches a dashboard page whose heading has rendered and whose queries have finished. */
export const LOADED_SELECTOR = 'main:has(h1):not(:has(.loading, [aria-busy=true]))';

export async function visitPage(page: Page, path: string): Promise<void> {
  await page.goto(path);
  await page.locator(LOADED_SELECTOR).waitFor();
}

export async function signIn(page: Page, token: string): Promise<void> {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

/** Waits until the text of the elements that match `selector` contains `expected`. */
export function expectText(page: Page, expected: string | RegExp, selector = 'main'): Promise<void> {
  return waitUntil(async () => {
    const actual = (await page.locator(selector).allInnerTexts()).join(' ').replace(/\s+/g, ' ');
    if (typeof expected === 'string' ? !actual.includes(expected) : !expected.test(actual))
      throw new Error(`Expected "${expected}", received: ${actual}`);
  });
}

/** Waits until the table rows within `selector` are exactly `expected`, which has the first `expected[0].length` cells of each. */
export function expectRows(page: Page, expected: string[][], selector = 'main'): Promise<void> {
  return waitUntil(async () => {
    const rowLocators = await page.locator(`${selector} tbody tr`).all();
    const rows = await Promise.all(rowLocators.map((row) => row.locator('td').allInnerTexts()));
    const actual = rows.map((cells) =>
      cells.slice(0, expected[0]?.length).map((text) => text.replace(/\s+/g, ' ').trim()),
    );
    assert.deepEqual(actual, expected);
  });
}

/** Waits until the texts of the elements that match `selector` are exactly `expected`. */
export function expectTexts(page: Page, expected: string[], selector: string): Promise<void> {
  return waitUntil(async () => {
    const texts = await page.locator(selector).allInnerTexts();
    assert.deepEqual(
      texts.map((text) => text.replace(/\s+/g, ' ').trim()),
      expected,
    );
  });
}

export const getCardSelector = (title: string): string => `.card:has(> header h2:text-is("${title}"))`;
