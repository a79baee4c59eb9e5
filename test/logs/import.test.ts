import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { queryCounts } from '../../src/counters/query/counts.js';
import { createCounters, writeTempFile } from '../counters/support.js';
import { stocktake } from '../support/index.js';

test('an access log on standard input is imported once, with a word on the lines that gave nothing', async () => {
  const counters = await createCounters();
  const line = (request: string) => `192.0.2.1 - - [01/Dec/2026:10:00:00 +0000] "${request}" 200 5\n`;
  const log = `${line('GET /a%20b?c HTTP/1.1')}${line('\\x16\\x03')}a stray line\n`;
  const run = (file: string, input?: Buffer) =>
    stocktake(['counters', 'import', file, '--skip-bad', '--json'], { env: counters.env, input });

  const piped = await run('-', gzipSync(log));
  expect(JSON.parse(piped.stdout)).toMatchObject([{ rows: 1, passedOver: { noRequest: 1, bad: 1 } }]);
  expect(piped.stderr).toMatch(/passed over 1 line with no request.*skipped 1 bad row.\n {2}line 3: /s);
  const grown = await run(writeTempFile('access.log', log + line('GET /a%20b HTTP/1.1')));
  expect(JSON.parse(grown.stdout)).toMatchObject([{ rows: 1, skipped: 1 }]);
  expect(await queryCounts(counters, { by: ['user', 'action'] })).toMatchObject([
    { user: '192.0.2.1', action: '/a b', count: 2 },
  ]);
});
