import { type Browser, chromium } from 'playwright-core';
import { ensureProgram } from '../../src/local/index.js';

/** The system's Chromium, kept off the network. */
export async function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: await ensureProgram('chromium'),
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
