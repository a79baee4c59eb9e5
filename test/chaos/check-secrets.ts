// Promise 5.
import { gunzipSync } from 'node:zlib';
import { filesUnder, readBytes } from '../support/read-report.js';
import { allThatTemporalKeeps } from '../workers/service/support.js';
import type { World } from './world.js';

export function searchForSecrets({ secrets, findings }: World, place: string, text: string) {
  for (const [name, secret] of Object.entries(secrets))
    if (text.includes(secret)) findings.violate(5, `${place} holds ${name}.`);
}

/** The errors of jobs are in their histories. Reports that have been pruned were searched when they were read. */
export async function checkSecrets(world: World, destinations: string[]) {
  searchForSecrets(world, 'A history or schedule', await allThatTemporalKeeps(world.temporal));
  for (const root of [world.paths.logs, world.paths.lists, ...destinations]) {
    for (const key of await filesUnder(root)) {
      const bytes = await readBytes(`${root}/${key}`);
      searchForSecrets(world, `${root}/${key}`, String(key.endsWith('.gz') ? gunzipSync(bytes) : bytes));
    }
  }
}
