import { expect, test } from 'vitest';
import { readEvents } from '../../src/counters/import/events.js';

const MIB = 2 ** 20;
const CHUNK = 2 ** 16;
const CSV = 'time,user,action\n1704164645,ann,a\n';
const JSON_LINE = '{"time":1704164645,"user":"ann","action":"a"}\n';

/** Reads `start`, then `filler` over and over for `bytes`, then `end`. */
async function read(start: string, filler: string, bytes: number, end = '\n') {
  const seen = { bytes: 0, events: 0, error: '' };
  async function* file() {
    yield Buffer.from(start);
    const chunk = Buffer.from(filler.repeat(CHUNK / filler.length));
    for (; seen.bytes < bytes; seen.bytes += chunk.length) yield chunk;
    yield Buffer.from(end);
  }
  try {
    for await (const events of readEvents(file(), { tz: 'UTC', encoding: 'utf-8' }))
      seen.events += events.length;
  } catch (error) {
    seen.error = error.message;
  }
  return seen;
}

test.each([
  ['commas', CSV, ',', 3],
  ['empty quoted fields', CSV, '"",', 3],
  ['padding', CSV, ' ', 3],
  ['an open quote', `${CSV}"`, 'a\n', 3],
  ['a header', 'Title\ntime,user,action', ',', 2],
  ['JSON', `${JSON_LINE}{"a":[`, '0,', 2],
])('a row of 200 MB is refused within its first few: %s', async (_, start, filler, line) => {
  const { error, bytes } = await read(start, filler, 200 * MIB);
  expect(error).toContain(`line ${line}: The row passes 1 MiB`);
  expect(bytes).toBeLessThan(3 * MIB);
});

test('separators count towards the limit, which is on a row and not on the file', async () => {
  expect((await read(`${CSV}1704164645,ann,a`, ',', MIB)).error).toContain('line 3: The row passes 1 MiB');
  expect(await read(`${CSV}1704164645,ann,a`, ',', MIB - CHUNK)).toMatchObject({ events: 2, error: '' });
  const row = `1704164645,ann,a${' '.repeat(1007)}\n`;
  expect(await read(CSV, row, 3 * MIB)).toMatchObject({ events: 1 + 3 * 1024, error: '' });
});
