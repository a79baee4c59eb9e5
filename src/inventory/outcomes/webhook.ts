import { PermanentError } from '../../base/errors.js';
import { type JobSummary, LISTS, type ReconcileTotals, reportsFolder } from '../job/summary.js';

const TIMEOUT_MS = 15_000;
const PASSING_STATUSES = [408, 425, 429];

/** `shrank` is sent as soon as the loss is found, and one of the others when the job ends. */
export type JobEvent = 'failed' | 'shrank' | 'warning' | 'faults' | 'finished';

/** Posts what happened to a job. A job of 0.1.0 names no event, since it calls only when it has failed. */
export async function callWebhook(
  webhookUrl: string,
  summary: JobSummary,
  event: JobEvent = 'failed',
): Promise<void> {
  const text = `${summary.with ? 'Reconciliation' : 'Inventory'} "${summary.id}" of ${summary.bucket} ${await describeEvent(summary, event)}`;
  await postToWebhook(webhookUrl, text, { event, ...summary });
}

async function describeEvent(summary: JobSummary, event: JobEvent): Promise<string> {
  if (event === 'failed') return `failed: ${summary.error}`;
  if (summary.reconciled) return describeTotals(summary.reconciled);
  const { describeAmount, describeHold } = await import('../../reports/prune/hold.js');
  const { objects, objectBytes, manifest, warning, hold } = summary;
  const held = hold && describeHold(hold, reportsFolder(summary));
  if (event === 'shrank') return `found a sudden loss. ${held}`;
  const done = `is done: ${describeAmount({ objects, bytes: objectBytes })}, in ${manifest}`;
  return [done, warning, held].filter(Boolean).join('\n');
}

function describeTotals(totals: ReconcileTotals): string {
  const found = LISTS.filter((list) => totals[list].objects > 0);
  const lines = found.map((list) => `${totals[list].objects} ${list}, in ${totals[list].list}`);
  return [`is done: ${totals.matched} objects match.`, ...lines].join('\n');
}

/** Posts `text` and `facts` as one JSON object. The URL is a secret, so no error repeats any of it. */
export async function postToWebhook(webhookUrl: string, text: string, facts: object): Promise<void> {
  const url = new URL(webhookUrl);
  const headers = new Headers({ 'Content-Type': 'application/json' });
  if (url.username || url.password) {
    const credentials = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`));
    headers.set('Authorization', `Basic ${credentials.toString('base64')}`);
    Object.assign(url, { username: '', password: '' });
  }
  // Chat services show `text`, and take what stands in angle brackets for a link or a mention.
  const escaped = text.replace(
    /[&<>]/g,
    (character) => ({ '&': '&amp;', '<': '&lt;', '>': '&gt;' })[character] as string,
  );
  const response = await fetch(url, {
    method: 'POST',
    headers,
    body: JSON.stringify({ text: escaped, ...facts }),
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error) => {
    throw new Error(`Cannot reach the webhook (${error.cause?.code ?? error.name}).`);
  });
  await response.body?.cancel();
  if (response.ok) return;
  const passing = response.status >= 500 || PASSING_STATUSES.includes(response.status);
  throw new (passing ? Error : PermanentError)(
    `The webhook answered ${response.status}. Check STOCKTAKE_WEBHOOK_URL.`,
  );
}
