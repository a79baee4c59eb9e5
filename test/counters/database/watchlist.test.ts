import { expect, test } from 'vitest';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { changeWatchlist, readWatchlist } from '../../../src/counters/database/watchlist.js';
import { transact } from '../../../src/database/pool.js';
import { createStore } from '../support.js';

test('a change whose commit fails changes neither list, and clients never send less than is watched', async () => {
  const store = await createStore();
  const published = [];
  const publish = async ({ users }) => void published.push(users);
  await changeWatchlist(store, 'add', { users: ['ann'] }, publish);
  await store.pool.query(`
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no commit'; END $$;
    CREATE CONSTRAINT TRIGGER refuse AFTER INSERT OR UPDATE OR DELETE ON stocktake.watchlist
      INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`);
  for (const change of [
    () => changeWatchlist(store, 'remove', { users: ['ann'] }, publish),
    () => changeWatchlist(store, 'add', { users: ['bob'] }, publish),
    () => forgetUser(store, 'ann', publish),
  ]) {
    await expect(change()).rejects.toThrow('no commit');
    expect(published.at(-1)).toEqual(['ann']);
  }
  expect(published.filter((users) => !users.includes('ann'))).toEqual([]);

  await store.pool.query('DROP FUNCTION refuse CASCADE');
  const unreachable = () => Promise.reject(new Error('no Temporal'));
  await expect(changeWatchlist(store, 'remove', { users: ['ann'] }, unreachable)).rejects.toThrow('Temporal');
  expect(await transact(store.pool, 'read', readWatchlist)).toMatchObject({ users: ['ann'] });
  await changeWatchlist(store, 'remove', { users: ['ann'] }, publish);
  expect(published.at(-1)).toEqual([]);
});
