// The slow link is a stand-in: a proxy that passes on a real memcached's answers at a set rate.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import { serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import { expect, onTestFinished, test } from 'vitest';
import { openReporting } from '../../../src/client/reporting.js';
import { commitBatches } from '../../../src/counters/database/commit.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { withMemcached } from '../../../src/counters/ring/memcached.js';
import { sliceOf } from '../../../src/counters/slices.js';
import { addCounterRoutes } from '../../../src/server/routes/counters.js';
import { memcachedAddress, reservePort, stocktake } from '../../support/index.js';
import { batchOf, createCounters, putInRing } from '../support.js';

async function slowLink(bytesPerSecond: number) {
  const [host, port] = memcachedAddress().split(':');
  const server = createServer(async (near) => {
    const far = connect(Number(port), host);
    near.on('error', () => {}).on('close', () => far.destroy());
    near.pipe(far);
    far.on('data', async (bytes) => {
      far.pause();
      await sleep((1000 * bytes.length) / bytesPerSecond);
      near.write(bytes);
      far.resume();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test('an open slice that takes longer to read than a server may be silent is read whole', async () => {
  const counters = await createCounters();
  const batch = () =>
    batchOf(
      Array.from({ length: 100 }, () => ({
        user: randomBytes(600).toString('hex').slice(0, 1000),
        action: 'a',
      })),
    );
  await putInRing(counters, ...Array.from({ length: 16 }, () => [batch()]));
  counters.servers = [await slowLink(250_000)];
  expect(await queryCounts(counters)).toEqual([{ count: 1600, users: 1600 }]);
});

test('an answer that lacks an evicted batch is partial', async () => {
  const counters = await createCounters();
  const slices = [Date.now()];
  const ring = await putInRing(counters, ...['ann', 'bob'].map((user) => [batchOf([{ user, action: 'a' }])]));
  for (const time of [...slices, Date.now()])
    await withMemcached(ring.servers, (memcached) =>
      memcached.remove(`stocktake:${ring.id}:600:${sliceOf(time, 600) / 1000}:1`),
    );
  expect(await queryCounts(counters)).toEqual([{ count: 1, users: 1, partial: true }]);
});

test('with memcached down, the library, the API and the command say that the answer is partial', async () => {
  const counters = await createCounters();
  await commitBatches(counters.pool, [batchOf([{ user: 'ann', action: 'a' }])], 600);
  const memcached = `127.0.0.1:${await reservePort()}`;
  const reporting = await openReporting({ databaseUrl: counters.env.STOCKTAKE_DATABASE_URL, memcached });
  onTestFinished(reporting.close);
  const rows = [{ count: 1, users: 1, partial: true }];
  expect(await reporting.counts()).toEqual(rows);
  expect((await reporting.events()).partial).toBe(true);

  const app = Fastify().setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  addCounterRoutes(app, async () => reporting);
  expect((await app.inject('/v1/counts')).json()).toEqual(rows);
  expect((await app.inject('/v1/events')).headers['stocktake-partial']).toBe('true');

  const env = { ...counters.env, STOCKTAKE_MEMCACHED: memcached };
  const { stdout, stderr } = await stocktake(['counters', 'show', '--json'], { env });
  expect([JSON.parse(stdout), stderr]).toEqual([rows, expect.stringContaining('This answer is partial')]);
});
