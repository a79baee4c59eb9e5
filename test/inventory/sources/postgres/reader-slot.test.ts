import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { takeReaderSlot } from '../../../../src/inventory/sources/postgres/reader-slot.js';
import { createDatabase, eventually } from '../../../support/index.js';

test('a worker that freezes while it waits for a slot is cut off, and one that has a slot keeps its own limit', async () => {
  const url = await createDatabase();
  async function begin() {
    const client = new pg.Client(url).on('error', () => {});
    await client.connect();
    onTestFinished(() => client.end());
    await client.query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1h'");
    return client;
  }
  const frozen = await begin();
  const freezeAfterOneQuery = { query: (text) => frozen.query(text).then(() => Promise.reject('frozen')) };
  await expect(takeReaderSlot(freezeAfterOneQuery, 1, 0)).rejects.toBe('frozen');
  const other = await begin();
  expect(await takeReaderSlot(other, 1, 0)).toBe(false);

  const admitted = await eventually(async () => {
    const client = await begin();
    expect(await takeReaderSlot(client, 1, 0)).toBe(true);
    return client;
  }, 2000);
  const { rows } = await admitted.query('SHOW idle_in_transaction_session_timeout');
  expect(rows).toEqual([{ idle_in_transaction_session_timeout: '1h' }]);
});
