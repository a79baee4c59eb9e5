import { expect, test } from 'vitest';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { changeWatchlist, listWatchlist } from '../../../src/counters/database/watchlist.js';
import { createCounters } from '../support.js';

test('a change whose commit fails changes neither list, and clients never send less than is watched', async () => {
  const counters = await createCounters();
  const published = [];
  const publish = async ({ users }) => void published.push(users);
  await changeWatchlist(counters, 'add', { users: ['ann'] }, publish);
  await counters.pool.query(`
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no commit'; END $$;
    CREATE CONSTRAINT TRIGGER refuse AFTER INSERT OR UPDATE OR DELETE ON stocktake.watchlist
      INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`);
  for (const change of [
    () => changeWatchlist(counters, 'remove', { users: ['ann'] }, publish),
    () => changeWatchlist(counters, 'add', { users: ['bob'] }, publish),
    () => forgetUser(counters, 'ann', publish),
  ]) {
    await expect(change()).rejects.toThrow('no commit');
    expect(published.at(-1)).toEqual(['ann']);
  }
  expect(published.filter((users) => !users.includes('ann'))).toEqual([]);

  await counters.pool.query('DROP FUNCTION refuse CASCADE');
  const unreachable = () => Promise.reject(new Error('no Temporal'));
  await expect(changeWatchlist(counters, 'remove', { users: ['ann'] }, unreachable)).rejects.toThrow(
    'Temporal',
  );
  expect(await listWatchlist(counters)).toMatchObject({ users: ['ann'] });
  await changeWatchlist(counters, 'remove', { users: ['ann'] }, publish);
  expect(published.at(-1)).toEqual([]);
});
