import type { OutcomeDependencies } from '../activities/inventory.js';
import { onDemand } from '../base/on-demand.js';
import type { Pool } from '../database/pool.js';
import { callWebhook } from '../inventory/outcomes/webhook.js';
import type { Settings } from '../settings/settings.js';
import type { InventoryInput } from '../workflows/job/protocol.js';

/** Where ended jobs are made known: the reporting database and the webhook, each only if it is set. */
export interface Outcomes extends OutcomeDependencies {
  /** What a job must be told, so that it schedules no step for what is not set. */
  input: Pick<InventoryInput, 'recordsUsage' | 'callsWebhook' | 'announces'>;
  database(): Promise<Pool | undefined>;
  close(): Promise<void>;
}

/** Loads and opens the database only when it is first needed, and again if that failed. */
export function openOutcomes({ databaseUrl, webhookUrl, announce }: Settings): Outcomes {
  const opened = databaseUrl
    ? onDemand(
        async () => (await import('../database/database.js')).openDatabase(databaseUrl),
        (pool) => pool.end(),
      )
    : undefined;
  const database = async (): Promise<Pool | undefined> => opened?.get();
  return {
    input: { recordsUsage: Boolean(databaseUrl), callsWebhook: Boolean(webhookUrl), announces: announce },
    database,
    async recordUsage(runs) {
      const pool = await database();
      if (pool) await (await import('../inventory/outcomes/usage.js')).recordUsage(pool, runs);
    },
    async callWebhook(summary, event) {
      if (!webhookUrl)
        throw new Error('This worker has no STOCKTAKE_WEBHOOK_URL. Give all the same settings.');
      await callWebhook(webhookUrl, summary, event);
    },
    close: async () => opened?.close(),
  };
}
