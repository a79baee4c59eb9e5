import { type Browser, chromium } from 'playwright-core';
import { ensureTool } from './tools.js';

/** The system's Chromium, kept off the network. */
export async function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    // Homebrew has no Chromium, so a Mac uses its Google Chrome.
    ...(process.platform === 'darwin'
      ? { channel: 'chrome' }
      : { executablePath: await ensureTool('chromium') }),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
    ],
  });
}
