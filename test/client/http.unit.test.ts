// The server is a stand-in, to give a partial answer and none at all.
import { createServer } from 'node:http';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createClient } from '../../src/client/http.js';
import { listen } from '../support/ports.js';

async function clientOf(answer) {
  const server = createServer(answer);
  const client = createClient({ url: `http://${await listen(server)}` });
  onTestFinished(() => client.close().finally(() => server.close()));
  return client;
}

test.each([true, undefined])('an answer with no rows has partial: %s', async (partial) => {
  const client = await clientOf((_, response) =>
    response.writeHead(200, partial && { 'Stocktake-Partial': 'true' }).end('[]'),
  );
  const rows = await client.counts({ by: 'user' });
  expect([rows.length, rows.partial]).toEqual([0, partial]);
});

test('a server that does not answer is said not to', async () => {
  const client = await clientOf(() => {});
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  const asking = client.counts();
  vi.advanceTimersByTime(30_000).useRealTimers();
  await expect(asking).rejects.toThrow('no answer within 30 seconds');
});
