import { createSocket } from 'node:dgram';
import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { StatsdReader } from '../../src/server/statsd/reader.js';
import { listenForStatsd } from '../../src/server/statsd/statsd.js';

function read(packet: string | Buffer) {
  const counts = {};
  const reader = new StatsdReader((_now, user, action, options) => {
    counts[`${user} ${action}`] = (counts[`${user} ${action}`] ?? 0) + (options?.count ?? 1);
  });
  reader.read(Buffer.from(packet));
  return { counts, skipped: reader.takeSkipped() };
}

test.each([
  ['login:1|c|#user:ann', { 'ann login': 1 }],
  ['login:1|c|#user:ann\r\nlogin:2|c|#user:ann\n\n', { 'ann login': 3 }],
  ['login:1|c|@0.1|#env:prod,superuser:no,user:urn:zoë,region:eu', { 'urn:zoë login': 10 }],
  ['login:1|c|#user:ann|@0.5|c:container', { 'ann login': 2 }],
  ['login:1:2:3|c|#user:ann', { 'ann login': 6 }],
  ['login,env=prod,user=ann:2|c|@0.25', { 'ann login': 8 }],
  [
    'login:1|c|@0.3|#user:ann\nlogin:1|c|@0.3|#user:bob\n'.repeat(300),
    { 'ann login': 1000, 'bob login': 1000 },
  ],
])('%# reads counters', (packet, counts) => {
  expect(read(packet).counts).toEqual(counts);
});

test('a line that cannot be counted harms no other', () => {
  const bad = [
    'a:-1|c',
    'a:x|c',
    'a:|c',
    'a:1|c|@0',
    'a:1|c|@2',
    'a:1e30|c',
    'a',
    'é:1|c',
    'a:1|g',
    'a:3|ms',
  ];
  const lines = [...bad.map((line) => `${line}|#user:ann`), 'a:1|c|#username:ann', 'a:1|c|#user:ann'];
  expect(read(Buffer.from(lines.join('\n'), 'latin1'))).toEqual({
    counts: { 'ann a': 1 },
    skipped: { malformed: 8, notCounters: 2, withoutUser: 1, fromOtherSenders: 0 },
  });
});

test("a timestamp from a wrong clock becomes the server's time", () => {
  const count = vi.fn();
  const seconds = Math.floor(Date.now() / 1000);
  const given = [-3600, 30 * 3600, 365 * 86_400, 100 - seconds].map((ahead) => seconds + ahead);
  new StatsdReader(count).read(Buffer.from(given.map((time) => `a:1|c|#user:ann|T${time}`).join('\n')));
  expect(count.mock.calls.map(([, , , { time }]) => time)).toEqual([
    given[0] * 1000,
    undefined,
    undefined,
    undefined,
  ]);
});

test('users who are each sampled once add up fairly', () => {
  const { counts } = read(Array.from({ length: 3000 }, (_, user) => `a:1|c|@0.3|#user:${user}`).join('\n'));
  // Rounding each would give 9,000. The standard deviation is 26.
  expect(Math.abs(Object.values<number>(counts).reduce((sum, count) => sum + count) - 10_000)).toBeLessThan(
    300,
  );
});

test('it stays on loopback unless senders are named, and then hears only those', async () => {
  const log = pino({ enabled: false });
  const count = vi.fn();
  const unnamed = await listenForStatsd({ host: '0.0.0.0', port: 0 }, count, log);
  expect(unnamed.address).toMatch(/^127\.0\.0\.1:/);
  await unnamed.close();

  for (const [network, heard] of [
    ['127.0.0.0/8', 1],
    ['192.0.2.0/24', 0],
  ] as const) {
    const warn = vi.spyOn(log, 'warn').mockClear();
    const { address, close } = await listenForStatsd(
      { host: '127.0.0.1', port: 0, allow: [network] },
      count.mockClear(),
      log,
    );
    const socket = createSocket('udp4');
    await new Promise((resolve) =>
      socket.send('a:1|c|#user:ann', Number(address.split(':')[1]), '127.0.0.1', resolve),
    );
    // On loopback a packet has arrived once it is sent, and the next turn of the event loop reads it.
    await new Promise((resolve) => socket.close(() => setTimeout(() => setImmediate(resolve))));
    await close();
    expect(count).toHaveBeenCalledTimes(heard);
    expect(warn).toHaveBeenCalledTimes(1 - heard);
  }
});
