import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { PATIENCE_MS } from '../support/eventually.js';
import { TOKENS } from './support.js';

export const MARKUP = '<img src=x onerror=alert(1)> & "co"?#';
export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 390, height: 780 };

/** The test fails if the page throws, breaks its own security policy, opens a dialog or asks another host. */
export async function openPage(
  browser: Browser,
  url: string,
  options: BrowserContextOptions = {},
): Promise<Page> {
  const httpCredentials = { username: 'anyone', password: TOKENS.readToken };
  const page = await browser.newPage({
    httpCredentials,
    timezoneId: 'Europe/Berlin',
    viewport: DESKTOP,
    ...options,
  });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', () => faults.push('a dialog'));
  page.on(
    'console',
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    'request',
    (request) => new URL(request.url()).host === new URL(url).host || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const figure = (page: Page, name: string) => page.locator(`dt:text-is("${name}") + dd`).textContent();
export const figureNote = (page: Page, name: string) =>
  page.locator(`dt:text-is("${name}") + dd + dd`).textContent();
export const title = (page: Page) => page.getByRole('heading', { level: 1 }).textContent();
export const names = (page: Page, name: string) => card(page, name).locator('.bar .name').allTextContents();
export const column = (page: Page, cardName: string, name: string) =>
  card(page, cardName).locator(`td[data-name="${name}"]`).allTextContents();
export const alerts = async (page: Page) => (await page.getByRole('alert').allTextContents()).join('\n');
export const shows = (read: () => Promise<unknown>) =>
  expect.poll(read, { timeout: PATIENCE_MS, interval: 100 });

/** At both widths nothing reaches beyond the window, no name outside a treemap is cut off, and no row fills a screen. */
export async function expectReadable(page: Page): Promise<void> {
  await shows(() => page.locator('[aria-busy]').count()).toBe(0);
  for (const size of [PHONE, DESKTOP]) {
    await page.setViewportSize(size);
    await shows(() =>
      page.evaluate(() => ({
        overflow: document.documentElement.scrollWidth - innerWidth,
        cutNames: [...document.querySelectorAll('main :is(.bar, td, h1)')].filter(
          ({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1,
        ).length,
        tallRows: [...document.querySelectorAll('tr, li')].filter(
          ({ clientHeight }) => clientHeight > innerHeight,
        ).length,
      })),
    ).toEqual({ overflow: 0, cutNames: 0, tallRows: 0 });
  }
}
