import fc from 'fast-check';
import { expect, test } from 'vitest';
import { commitBatches } from '../../../src/counters/database/commit.js';
import { findRing, openCounters } from '../../../src/counters/database/counters.js';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { applyRetention } from '../../../src/counters/database/retention.js';
import { changeWatchlist } from '../../../src/counters/database/watchlist.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { queryEvents } from '../../../src/counters/query/events.js';
import { clearSlice } from '../../../src/counters/ring/ring.js';
import { sliceOf } from '../../../src/counters/slices.js';
import { openDatabase } from '../../../src/database/database.js';
import { transact } from '../../../src/database/pool.js';
import { createDatabase, stocktake } from '../../support/index.js';
import { batchOf, createCounters, putInRing, type TestEvent } from '../support.js';

const MINUTE = 60_000;
const DAY = 86_400_000;
const unpublished = async () => {};

function everyMinute(from: string, minutes: number) {
  return Array.from({ length: minutes }, (_, n) => ({
    user: 'u',
    action: 'a',
    time: Date.parse(from) + n * MINUTE,
  }));
}

/** The same answer by brute force, with the calendar from Intl. Periods are named by their local start. */
function oracle(events: TestEvent[], { by, every, tz, user, action, actionPrefix, since, until, top }) {
  const clock = new Intl.DateTimeFormat('sv', { timeZone: tz, dateStyle: 'short', timeStyle: 'long' });
  const periods = new Map();
  const periodOf = (slice: number) => {
    const local = clock.format(slice);
    const monday =
      Date.parse(local.slice(0, 10)) - ((new Date(local.slice(0, 10)).getUTCDay() + 6) % 7) * DAY;
    return {
      slice,
      hour: slice - Number(local.slice(14, 16)) * MINUTE,
      day: local.slice(0, 10),
      week: new Date(monday).toISOString().slice(0, 10),
      month: `${local.slice(0, 7)}-01`,
    }[every];
  };
  const groups = new Map();
  for (const event of events) {
    const slice = event.time - (event.time % (10 * MINUTE));
    if (slice < since || slice >= until || (user ?? event.user) !== event.user) continue;
    if ((action ?? event.action) !== event.action || !event.action.startsWith(actionPrefix ?? '')) continue;
    if (every && !periods.has(slice)) periods.set(slice, periodOf(slice));
    const key = { time: periods.get(slice), ...Object.fromEntries(by.map((name) => [name, event[name]])) };
    const group = groups.get(JSON.stringify(key)) ?? { ...key, count: 0, users: new Set() };
    groups.set(JSON.stringify(key), group);
    group.count += event.count;
    group.users.add(event.user);
  }
  const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
  const rows = [...groups.values()]
    .map((group) => ({ ...group, users: group.users.size }))
    .sort(
      (a, b) =>
        order(a.time, b.time) || b.count - a.count || order(a.user, b.user) || order(a.action, b.action),
    );
  if (!every && by.length === 0 && rows.length === 0) return [{ count: 0, users: 0 }];
  return top ? rows.filter((row, index) => rows[index - top]?.time !== row.time || index < top) : rows;
}

test('every query agrees with brute force, over stored, live and forgotten counts', async () => {
  const start = Date.parse('2022-10-29');
  const moment = fc.integer({ min: 0, max: 10 * 24 * 60 }).map((minute) => start + minute * MINUTE);
  const user = fc.nat(2500).map((n) => `user${n}`);
  const action = fc.constantFrom('a', 'a%', 'ab');
  const events = fc.sample(fc.record({ time: moment, user, action, count: fc.integer({ min: 1, max: 3 }) }), {
    seed: 1,
    numRuns: 6000,
  });
  const counters = await createCounters();
  const [first, second, live] = [0, 1, 2].map((part) =>
    batchOf(events.slice(part * 2000, (part + 1) * 2000)),
  );
  await commitBatches(counters.pool, [first], 600);
  await commitBatches(counters.pool, [second], 600);
  await putInRing(counters, [second, live, live]);
  await forgetUser(counters, 'user2', unpublished);
  const remaining = events.filter((event) => event.user !== 'user2');
  expect(remaining.length).toBeLessThan(events.length);

  const maybe = (value) => fc.oneof(fc.constant(undefined), fc.constant(undefined), value);
  const query = fc.record({
    by: fc.subarray(['user', 'action']),
    every: fc.constantFrom(undefined, 'slice', 'hour', 'day', 'week', 'month'),
    tz: fc.constantFrom('UTC', 'America/Chicago', 'Asia/Kathmandu', 'Asia/Kolkata', 'Europe/Berlin'),
    user: maybe(fc.constantFrom('user1', 'user2', 'user2499', 'nobody')),
    action: maybe(action),
    actionPrefix: maybe(fc.constantFrom('a', 'a%', 'a_', 'b')),
    top: maybe(fc.integer({ min: 1, max: 4 })),
    range: fc.tuple(moment, moment).map((ends) => ends.sort()),
  });
  await fc.assert(
    fc.asyncProperty(query, async ({ range: [since, until], top, ...rest }) => {
      const asked = { ...rest, since, until, top: rest.by.length > 0 ? top : undefined };
      const name = (time) => (['slice', 'hour'].includes(rest.every) ? Date.parse(time) : time?.slice(0, 10));
      const rows = await queryCounts(counters, asked);
      expect(rows.map((row) => ({ ...row, time: name(row.time) }))).toEqual(oracle(remaining, asked));
    }),
    { seed: 1, numRuns: 70, endOnFailure: true },
  );
});

test('a process that keeps asking follows the ring through arrivals, commits and a lost register', async () => {
  const counters = await createCounters();
  const odd = `it's \\ "NULL", {\n\0\ud83d`;
  const [a, b, c, d, e] = [1, 2, 4, 8, 16].map((count) =>
    batchOf([{ user: odd, action: `${odd}${count}`, count }]),
  );
  const expectCount = async (count: number) => {
    const answers = await Promise.all(
      [{}, { user: odd }, {}].map((query) => queryCounts(counters, { by: 'user', ...query })),
    );
    expect(answers).toEqual(Array(3).fill([{ user: odd, count, users: 1 }]));
  };
  await putInRing(counters, [a]);
  await expectCount(1);
  await putInRing(counters, [a, b]);
  await expectCount(3);
  await commitBatches(counters.pool, [b, c], 600);
  await expectCount(7);
  await putInRing(counters, [b, c]);
  await expectCount(7);

  const ring = await transact(counters.pool, 'read', (transaction) => findRing(counters, transaction));
  await clearSlice(ring, sliceOf(Date.now(), 600));
  for (const batch of [d, d, d, e]) await putInRing(counters, [batch]);
  await expectCount(31);
  await commitBatches(counters.pool, [a, d, e], 600);
  await expectCount(31);
  expect(await queryCounts(counters, { top: 1 })).toEqual([{ action: `${odd}16`, count: 16, users: 1 }]);
  await forgetUser(counters, odd, unpublished);
  expect(await queryCounts(counters)).toEqual([{ count: 0, users: 0 }]);
});

test('hours and days follow the zone, whatever the zone of the database', async () => {
  const url = await createDatabase();
  const { pool: setUp } = await openCounters({ databaseUrl: url, sliceSeconds: 600 });
  await setUp.query(`ALTER DATABASE ${new URL(url).pathname.slice(1)} SET timezone = 'Pacific/Auckland'`);
  await setUp.end();
  const counters = { pool: await openDatabase(url), servers: [], sliceSeconds: 600 };
  await commitBatches(counters.pool, [batchOf(everyMinute('2022-11-06T00:00-05:00', 1500))], 600);
  const series = async (every, tz) =>
    (await queryCounts(counters, { every, tz })).map(({ time, count }) => [time, count]);

  const hours = await series('hour', 'America/Chicago');
  expect(hours.map(([, count]) => count)).toEqual(Array(25).fill(60));
  expect(hours.slice(1, 3).map(([time]) => time)).toEqual([
    '2022-11-06T01:00:00-05:00',
    '2022-11-06T01:00:00-06:00',
  ]);
  expect(await series('day', 'America/Chicago')).toEqual([['2022-11-06T00:00:00-05:00', 1500]]);
  const india = [
    ['2022-11-06T00:00:00+05:30', 810],
    ['2022-11-07T00:00:00+05:30', 690],
  ];
  expect(await series('day', 'Asia/Calcutta')).toEqual(india);
  expect(await series('day', 'Asia/Kolkata')).toEqual(india);
  // Midnight is 18:15 UTC, and the slice from 18:10 belongs to the day in which it starts.
  expect(await series('day', 'Asia/Kathmandu')).toEqual([
    ['2022-11-06T00:00:00+05:45', 800],
    ['2022-11-07T00:00:00+05:45', 700],
  ]);
  expect(
    await queryCounts(counters, { since: '2022-11-06', until: '2022-11-06 02:00', tz: 'America/Chicago' }),
  ).toEqual([{ count: 180, users: 1 }]);
  await counters.pool.end();
});

test('a batch counts once, however it is repeated, and the ledger stays one row a producer', async () => {
  const counters = await createCounters();
  const batches = [0, 1, 2, 3].map((n) => batchOf([{ user: 'ann', action: 'a' }], 'producer', n));
  const added = await Promise.all(
    [batches.slice(2), [...batches, ...batches], batches.slice(0, 3)].map((some) =>
      commitBatches(counters.pool, some, 600),
    ),
  );
  expect(added.reduce((sum, count) => sum + count)).toBe(4);
  expect(await queryCounts(counters)).toEqual([{ count: 4, users: 1 }]);
  expect((await counters.pool.query('SELECT sequences FROM stocktake.ledger')).rows).toEqual([
    { sequences: '{[0,4)}' },
  ]);
});

test('counts have 64 bits, and one that passes even those harms no other', async () => {
  const counters = await createCounters();
  const most = (user, times) => Array(times).fill({ user, action: 'a', count: Number.MAX_SAFE_INTEGER });
  await commitBatches(counters.pool, [batchOf([...most('big', 3), ...most('absurd', 1100)])], 600);
  await commitBatches(counters.pool, [batchOf([...most('absurd', 1), { user: 'small', action: 'a' }])], 600);
  expect((await queryCounts(counters, { by: 'user' })).map((row) => row.exactCount ?? row.count)).toEqual([
    `${2n ** 63n - 1n}`,
    `${3n * (2n ** 53n - 1n)}`,
    1,
  ]);
  await forgetUser(counters, 'absurd', unpublished);
  await forgetUser(counters, 'big', unpublished);
  for (const query of [{}, { by: 'action' }, { every: 'hour' }, { every: 'slice' }])
    expect(await queryCounts(counters, query)).toMatchObject([{ count: 1, users: 1 }]);
});

test('empty periods are filled with zeros on request', async () => {
  const counters = await createCounters();
  const at = (time, action) => ({ user: 'ann', action, time: Date.parse(time) });
  await commitBatches(
    counters.pool,
    [batchOf([at('2024-03-30T12:00Z', 'a'), at('2024-04-01T12:00Z', 'b')])],
    600,
  );
  const series = async (query) =>
    (await queryCounts(counters, { every: 'day', fill: true, ...query })).map(
      ({ time, action = '', count, users }) => `${time.slice(5, 16)} ${action}${count}/${users}`,
    );
  expect(await series({})).toEqual(['03-30T00:00 1/1', '03-31T00:00 0/0', '04-01T00:00 1/1']);
  expect(await series({ by: 'action', since: '2024-03-30', until: '2024-04-02', actionPrefix: 'b' })).toEqual(
    ['03-30T00:00 b0/0', '03-31T00:00 b0/0', '04-01T00:00 b1/1'],
  );
  expect(await series({ every: 'slice', since: '2024-03-30T11:41Z', until: '2024-03-30T12:11Z' })).toEqual([
    '03-30T11:50 0/0',
    '03-30T12:00 1/1',
    '03-30T12:10 0/0',
  ]);
  expect(
    await series({ every: 'hour', since: '2024-03-31', until: '2024-04-01', tz: 'Europe/Berlin' }),
  ).toHaveLength(23);
  expect(await series({ user: 'nobody' })).toEqual([]);
  expect((await series({ user: 'nobody', since: '48h' })).length).toBeGreaterThanOrEqual(3);
  await expect(series({ every: 'slice', since: '1980-01-01' })).rejects.toThrow('more than 1000000 rows');
  await expect(series({ every: undefined })).rejects.toThrow('"every"');
  await expect(series({ top: 1 })).rejects.toThrow('"top"');
});

test('forget leaves the name in no table, and batches on their way do not bring it back', async () => {
  const counters = await createCounters();
  await changeWatchlist(counters, 'add', { users: ['mallory'], actions: ['pay'] }, unpublished);
  const events = ['mallory', 'ann'].map((user) => ({ user, action: 'pay', detail: `${user}'s card` }));
  await commitBatches(counters.pool, [batchOf([...events, { user: 'mallory', action: 'own' }])], 600);
  const onTheirWay = batchOf([...events, { user: 'mallory', action: 'pay', time: Date.now() + 4 * MINUTE }]);
  await putInRing(counters, [onTheirWay]);

  const published = [];
  const forgotten = await forgetUser(counters, 'mallory', async (policy) => void published.push(policy));
  expect(forgotten).toEqual({ user: 'mallory', count: 2, events: 2 });
  expect(published.at(-1)).toEqual({ users: [], actions: ['pay'], sliceSeconds: 600 });
  for (const step of [async () => {}, () => commitBatches(counters.pool, [onTheirWay], 600)]) {
    await step();
    expect(await queryCounts(counters, { by: 'action' })).toEqual([{ action: 'pay', count: 2, users: 1 }]);
    expect(await queryCounts(counters, { by: 'user' })).toEqual([{ user: 'ann', count: 2, users: 1 }]);
    expect((await queryEvents(counters)).map(({ detail }) => detail)).toEqual(["ann's card", "ann's card"]);
  }
  const { rows } = await counters.pool.query(
    `SELECT schema_to_xml('stocktake', true, false, '')::text AS dump`,
  );
  expect(rows[0].dump).toContain('ann');
  expect(rows[0].dump).not.toContain('mallory');
});

test('retention drops whole old days and their names, and an old batch still counts only once', async () => {
  const counters = await createCounters();
  await changeWatchlist(counters, 'add', { actions: ['old', 'new'] }, unpublished);
  const now = Date.now();
  const old = batchOf([40, 32].map((days) => ({ user: 'gone', action: 'old', time: now - days * DAY })));
  await commitBatches(
    counters.pool,
    [old, batchOf([{ user: 'ann', action: 'new', time: now - 30 * DAY }])],
    600,
  );
  await applyRetention(counters.pool, 30, now);
  expect(await commitBatches(counters.pool, [old], 600)).toBe(0);
  for (const by of [['user'], ['action'], ['user', 'action']])
    expect(await queryCounts(counters, { by })).toMatchObject([{ count: 1 }]);
  expect(await queryEvents(counters)).toMatchObject([{ user: 'ann' }]);
  const names = 'SELECT name FROM stocktake.users UNION SELECT name FROM stocktake.actions ORDER BY 1';
  expect((await counters.pool.query(names)).rows).toEqual([{ name: 'ann' }, { name: 'new' }]);
});

test('several processes may migrate at once, and a newer database is refused', async () => {
  const url = await createDatabase();
  const pools = await Promise.all(
    [1, 2, 3, 4].map(async () => (await openCounters({ databaseUrl: url, sliceSeconds: 600 })).pool),
  );
  await pools[0].query('INSERT INTO stocktake.migrations (version) VALUES (999)');
  await Promise.all(pools.map((pool) => pool.end()));
  await expect(openDatabase(url)).rejects.toThrow(/version 999.*Upgrade Stocktake/);
});

test('show prints a table with bars, JSON or CSV, and names stay text', async () => {
  const counters = await createCounters();
  const time = Date.parse('2024-01-02T03:04:05Z');
  const events = [
    { user: '=1+1', action: 'a\x1b[2J', count: 2000, time },
    { user: 'ann', action: 'b', count: 1000, time },
  ];
  await commitBatches(counters.pool, [batchOf(events)], 600);
  const show = (...args) => stocktake(['counters', 'show', ...args], { env: counters.env });
  const [table, json, csv, ...wrong] = await Promise.all([
    show('--top', '5'),
    show('--every', 'day', '--since', '2024-01-02', '--json'),
    show('--by', 'user', '--csv'),
    show('--tz', 'Mars/Olympus'),
    show('--since', '01/02/2024'),
  ]);
  expect(table.stdout.split('\n').slice(1)).toEqual([
    `a\\u001b[2J  2,000      1  ${'█'.repeat(30)}`,
    `b           1,000      1  ${'█'.repeat(15)}`,
  ]);
  expect(JSON.parse(json.stdout)).toEqual([{ time: '2024-01-02T00:00:00Z', count: 3000, users: 2 }]);
  expect(csv.stdout).toBe("user,count,users\n'=1+1,2000,1\nann,1000,1");
  expect(wrong).toMatchObject([
    { exitCode: 2, stderr: expect.stringContaining('no time zone "Mars/Olympus"') },
    { exitCode: 2, stderr: expect.stringContaining('is not a time') },
  ]);
});
