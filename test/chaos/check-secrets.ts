import { gunzipSync } from 'node:zlib';
import { filesUnder, readBytes } from '../support/read-report.js';
import { allThatTemporalKeeps } from '../workers/service/support.js';
import { REPORTS_BUCKET, type World } from './world.js';

/** Promise 5. The errors of jobs are in their histories. */
export async function checkSecrets({ temporal, paths, secrets, findings }: World, clientErrors: string[]) {
  function search(place: string, text: string) {
    for (const [name, secret] of Object.entries(secrets))
      if (text.includes(secret)) findings.violate(5, `${place} holds ${name}.`);
  }
  search('A history or schedule', await allThatTemporalKeeps(temporal));
  search("A client's error", clientErrors.join('\n'));
  for (const root of [paths.logs, paths.reports, paths.lists, `s3://${REPORTS_BUCKET}`]) {
    for (const key of await filesUnder(root)) {
      const bytes = await readBytes(`${root}/${key}`);
      search(`${root}/${key}`, String(key.endsWith('.gz') ? gunzipSync(bytes) : bytes));
    }
  }
}
