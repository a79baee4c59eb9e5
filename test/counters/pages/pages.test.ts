import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { commitBatches } from '../../../src/counters/database/commit.js';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { applyRetention } from '../../../src/counters/database/retention.js';
import { importFiles } from '../../../src/counters/import/import.js';
import { undoImports } from '../../../src/counters/import/undo.js';
import { ACTION_PAGES } from '../../../src/counters/pages/action-pages.js';
import { toCount } from '../../../src/counters/pages/facts.js';
import { ByteReader, packCounts } from '../../../src/counters/pages/numbers.js';
import { USER_PAGES } from '../../../src/counters/pages/user-pages.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { batchOf, createCounters, writeTempFile } from '../support.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = Date.parse('2024-03-01');

test('packed numbers of every width read the same in JavaScript and in SQL', async () => {
  const { pool } = await createCounters();
  const number = fc
    .tuple(fc.bigInt({ min: 0n, max: 2n ** 80n }), fc.nat(80))
    .map(([value, shift]) => value >> BigInt(shift));
  const list = fc.oneof(
    fc.array(number, { maxLength: 3 }),
    number.map((value) => [value, value]),
  );
  await fc.assert(
    fc.asyncProperty(list, async (values) => {
      const packed = packCounts(values.map(toCount));
      expect(Array.from(new ByteReader(packed).counts(), BigInt)).toEqual(values);
      const { rows } = await pool.query('SELECT stocktake.unpack($1) AS numbers', [packed]);
      expect(rows[0].numbers).toEqual(values.map((value) => `${value < 2n ** 63n ? value : 2n ** 63n - 1n}`));
    }),
    { seed: 1, numRuns: 300 },
  );
});

/** Sorted lines of "key count users", by brute force. */
function sumsOf(events, keyOf) {
  const groups = new Map();
  for (const event of events) {
    const group = groups.get(keyOf(event)) ?? { count: 0n, users: new Set() };
    groups.set(keyOf(event), {
      count: group.count + BigInt(event.count),
      users: group.users.add(event.user),
    });
  }
  return [...groups].map(([key, { count, users }]) => `${key} ${count} ${users.size}`).sort();
}

async function expectStored(counters, events) {
  const lines = async (select) =>
    (await counters.pool.query({ text: select, rowMode: 'array' })).rows.map((row) => row.join(' ')).sort();
  const asked = async (query) =>
    (await queryCounts(counters, query))
      .map(({ time, user, action, count, exactCount = count, users }) =>
        [time && Date.parse(time), user, action, exactCount, users]
          .filter((value) => value !== undefined)
          .join(' '),
      )
      .sort();
  const time = `date_part('epoch', time) * 1000`;
  const facts = sumsOf(events, ({ slice, user, action }) => `${slice} ${user} ${action}`);
  expect(await lines(`SELECT ${time}, user_name, action, count, 1 FROM stocktake.counts`)).toEqual(facts);
  expect(
    await lines(`SELECT ${time}, name, action, count, 1 FROM stocktake.users, stocktake.counts_of(name)`),
  ).toEqual(facts);
  expect(await asked({ by: ['user', 'action'], every: 'slice' })).toEqual(facts);
  for (const [every, length] of [
    ['hour', HOUR],
    ['day', DAY],
  ]) {
    const totals = sumsOf(events, ({ slice, action }) => `${slice - (slice % length)} ${action}`);
    expect(
      await lines(
        `SELECT ${time}, action, count, users FROM stocktake.action_totals WHERE seconds = ${length / 1000}`,
      ),
    ).toEqual(totals);
    expect(await asked({ by: 'action', every })).toEqual(totals);
  }
  expect(await asked({ by: 'user' })).toEqual(sumsOf(events, ({ user }) => user));
  expect(await asked({ by: 'action', action: 'a1' })).toEqual(
    sumsOf(
      events.filter(({ action }) => action === 'a1'),
      () => 'a1',
    ),
  );
  expect(await asked({ user: 'u0', every: 'slice' })).toEqual(
    sumsOf(
      events.filter(({ user }) => user === 'u0'),
      ({ slice }) => slice,
    ),
  );
}

test.each([1, 2])(
  'commits, imports, undoing, forgetting and retention leave exact counts (seed %i)',
  async (seed) => {
    // Small pages, so that few events make many of them.
    for (const [table, small] of [
      [ACTION_PAGES, 70],
      [USER_PAGES, 4],
    ]) {
      const { maxFacts } = table;
      table.maxFacts = small;
      onTestFinished(() => void Object.assign(table, { maxFacts }));
    }
    const counters = await createCounters();
    const skewed = (prefix, max) => fc.oneof(fc.nat(1), fc.nat(max), fc.nat(max)).map((n) => prefix + n);
    const event = fc.record({
      time: fc.oneof(fc.nat(HOUR), fc.nat(3 * DAY)).map((offset) => START + DAY - HOUR / 2 + offset),
      user: skewed('u', 600),
      action: skewed('a', 3),
      count: fc.oneof(
        { weight: 300, arbitrary: fc.integer({ min: 1, max: 300 }) },
        { weight: 1, arbitrary: fc.constant(2 ** 53 - 1) },
      ),
    });
    const fresh = fc.sample(event, { seed, numRuns: 3000, unbiased: true });
    let events = [];
    const take = (count, sliceSeconds, file?) => {
      const some = fresh
        .splice(0, count)
        .map((one) => ({ ...one, file, slice: one.time - (one.time % (sliceSeconds * 1000)) }));
      events.push(...some.filter(({ user }) => !forgotten.includes(user)));
      return some;
    };
    const forgotten = [];
    const commit = (count, sliceSeconds) =>
      commitBatches(counters.pool, [batchOf(take(count, sliceSeconds))], sliceSeconds);
    const load = async (name, sliceSeconds) => {
      const rows = take(600, sliceSeconds, name).map(
        ({ time, user, action, count }) => `${time},${user},${action},${count}\n`,
      );
      const path = writeTempFile(name, `time,user,action,count\n${rows.join('')}`);
      await importFiles({ ...counters, sliceSeconds }, [path], { tz: 'UTC', encoding: 'utf-8' });
      return async () => {
        await undoImports(counters, [path]);
        events = events.filter(({ file }) => file !== name);
      };
    };

    await commit(800, 600);
    const undoFirst = await load('first.csv', 600);
    for (const count of [1, 5, 50]) await commit(count, 7);
    const undoSecond = await load('second.csv', 5400);
    await expectStored(counters, events);

    await forgetUser(counters, 'u1', async () => {});
    forgotten.push('u1');
    events = events.filter(({ user }) => user !== 'u1');
    await commit(800, 600);
    await undoFirst();
    await expectStored(counters, events);

    await applyRetention(counters.pool, 1, START + 2 * DAY);
    events = events.filter(({ slice }) => slice >= START + DAY);
    await undoSecond();
    await expectStored(counters, events);
    const { rows } = await counters.pool.query('SELECT name FROM stocktake.users');
    expect(new Set(rows.map(({ name }) => name))).toEqual(new Set(events.map(({ user }) => user)));
  },
);
